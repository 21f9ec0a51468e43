import type { Page } from '@playwright/test';
import { mcpStatus } from '../rig/agent.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { Sandbox, postgres, serve } from '../rig/purser.ts';
import { BINARY } from '../rig/paths.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { addAuthenticator, expect, post, press, signUp, test } from '../rig/test.ts';

async function isSignedIn(page: Page): Promise<boolean> {
  await page.goto(new URL('/settings', page.url()).href);
  return !page.url().includes('/sign-in');
}

for (const engine of ['SQLite', 'PostgreSQL']) {
  test(`the operator invites a second holder, and recovers a lost passkey, on ${engine}`, async ({
    stage,
    page,
    device,
  }) => {
    const env: Record<string, string> = engine === 'SQLite' ? {} : { PURSER_DATABASE_URL: await postgres() };
    const server = await Deployment.start(stage, page, NO_CHAIN, env);
    const token = await server.scriptToken();
    const link = async (...args: string[]) =>
      /http\S+/.exec(await server.command('holder', ...args))?.[0] ?? '';

    const [invitation, second] = [await link('invite'), await device()];
    await second.goto(invitation);
    if (engine === 'SQLite') await inspectOnEveryScreen(second, 'welcome');
    await signUp(second, 'Second holder');
    await second.goto(`${server.url}/agents`);
    await expect(second.getByText('No agents yet')).toBeVisible();
    expect((await fetch(invitation)).status).toBe(403);
    expect(await server.command('holder', 'list')).toMatch(/\tHolder\t\n.*\tSecond holder\t\n$/);
    expect(await server.command('holder', 'recover', 'nobody')).toContain('no account answers to');

    const [replaced, recovery] = [await link('recover', 'holder'), await link('recover', ' HOLDER ')];
    for (const wrong of [
      replaced,
      recovery.replace('recover', 'welcome'),
      (await link('invite')).replace('welcome', 'recover'),
    ])
      expect((await fetch(wrong)).status).toBe(403);
    expect(await isSignedIn(page)).toBe(true);
    const newPhone = await device();
    await newPhone.goto(replaced);
    if (engine === 'SQLite') await inspectOnEveryScreen(newPhone, 'error');
    await newPhone.goto(recovery);
    if (engine === 'SQLite') await inspectOnEveryScreen(newPhone, 'recover');
    await press(newPhone, 'Create my new passkey');
    await expect(newPhone.getByRole('link', { name: /Script/ })).toBeVisible();
    expect([await isSignedIn(page), await isSignedIn(second), (await fetch(recovery)).status]).toEqual([
      false,
      true,
      403,
    ]);
    await press(page, 'Sign in with a passkey');
    await expect(page.getByRole('alert')).toContainText('not known here');
    expect(await mcpStatus(`${server.url}/mcp`, token)).toBe(200);
    expect(await server.command('audit', 'verify')).toContain('The audit trail is sound.');
  });
}

test('a stolen session cannot lock the holder out, and the holder can end it', async ({
  stage,
  page,
  device,
}) => {
  const server = await Deployment.start(stage, page, NO_CHAIN);
  const thief = await device();
  const steal = async () => {
    await thief.context().addCookies(await page.context().cookies());
    await page.context().clearCookies();
    await page.goto(`${server.url}/settings/sign-in`);
    await press(page, 'Sign in with a passkey');
    await expect(page.getByText('This one')).toBeVisible();
    await thief.goto(`${server.url}/settings/sign-in`);
  };
  await page.goto(`${server.url}/settings/sign-in`);
  await expect(page.getByRole('button', { name: 'Remove' })).toHaveCount(0);
  // One virtual authenticator plays two devices, so it must not see that it has this account's passkey.
  await page.route('**/passkeys', async (route) => {
    const response = await route.fetch();
    const json = (await response.json()) as { passkey?: { create?: { options: { publicKey: object } } } };
    Object.assign(json.passkey?.create?.options.publicKey ?? {}, {
      excludeCredentials: [],
      user: { id: 'AA', name: '2', displayName: '2' },
    });
    await route.fulfill({ response, json });
  });
  await press(page, 'Add a passkey');
  await expect(page.getByRole('button', { name: 'Remove' })).toHaveCount(2);

  await steal();
  await page.screenshot({ path: test.info().outputPath('sign-in.png'), fullPage: true });
  const removals = await thief
    .locator('form[action$="/remove"]')
    .evaluateAll((forms) => forms.map((form) => form.getAttribute('action') ?? ''));
  const ending = (await thief.locator('form[action$="/end"]').getAttribute('action')) ?? '';
  for (const path of [
    ...removals,
    ending,
    '/sign-out-everywhere',
    '/passkeys',
    '/unfreeze',
    '/backup/phrase',
  ]) {
    await post(thief, '/freeze', {});
    expect(await (await post(thief, path, {})).json(), path).toHaveProperty('passkey.get');
  }
  await press(page, 'End');
  await expect.poll(() => isSignedIn(thief)).toBe(false);

  await steal();
  await press(page, 'Sign out everywhere');
  await page.waitForURL(`${server.url}/sign-in`);
  expect([await isSignedIn(thief), await isSignedIn(page)]).toEqual([false, false]);
  await press(page, 'Sign in with a passkey');
  await expect(page.getByRole('heading', { name: 'Settings' })).toBeVisible();

  await steal();
  await page.getByRole('button', { name: 'Remove' }).first().click();
  await expect(page.getByRole('button', { name: 'Remove' })).toHaveCount(0);
  expect(await isSignedIn(thief)).toBe(false);
  expect((await post(page, removals[1] ?? '', {})).status()).toBe(409);
});

test('behind https, cookies are secure and pages cannot be framed', async ({ stage }) => {
  const { info } = await Sandbox.start(stage, ['--public-url', 'https://purser.test']);
  const local = (url: string) =>
    fetch(new URL(new URL(url).pathname, info.sellerUrl), { redirect: 'manual' });
  expect((await local(info.signInUrl)).headers.get('set-cookie')).toMatch(
    /^__Host-purser-session=\w+; HttpOnly; SameSite=Lax; Secure; Path=\//,
  );
  const { headers } = await local(`${info.url}/sign-in`);
  expect(headers.get('x-frame-options')).toBe('DENY');
  expect(headers.get('content-security-policy')).toMatch(/^default-src 'self';.*frame-ancestors 'none'$/);
  expect(headers.get('content-security-policy')).not.toMatch(/'unsafe-/);
});

test('the link in the log dies with the first account, however that is made', async ({ stage, page }) => {
  const folder = stage.folder();
  const logged = await serve(stage, NO_CHAIN, {}, folder).prints(/(http\S+\/welcome\/\S+)\n/);
  const invite = stage.run(BINARY, ['holder', 'invite', '--config', `${folder}/purser.toml`], {
    PURSER_PUBLIC_URL: new URL(logged).origin,
    PURSER_OPENID__CLIENT_ID: '0123',
    PURSER_OPENID__CLIENT_SECRET: '456',
  });
  await addAuthenticator(page);
  await page.goto(await invite.prints(/(http\S+)\n/));
  await signUp(page, 'Invited');
  expect((await fetch(logged)).status).toBe(403);
});

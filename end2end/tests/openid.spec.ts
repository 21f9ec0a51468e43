import type { Page } from '@playwright/test';
import { mcpStatus } from '../rig/agent.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import type { Stage } from '../rig/processes.ts';
import { OpenIdProvider } from '../rig/provider.ts';
import { expect, post, press, signUp, test } from '../rig/test.ts';

const [FIRST, SECOND] = ['first@example.test', 'second@example.test'];

async function start(
  stage: Stage,
  page: Page,
  device: () => Promise<Page>,
  addressIn: 'id_token' | 'userinfo',
) {
  const provider = await OpenIdProvider.start(stage);
  const config = (...emails: string[]) =>
    `allowed_emails = ${JSON.stringify(emails)}\n${provider.config}${NO_CHAIN}`;
  const server = await Deployment.start(stage, page, config(` ${FIRST.toUpperCase()}`, SECOND));
  provider.register(server.url, addressIn);
  /** In a browser that has never been here. */
  const signIn = async (account: string) => {
    const fresh = await device();
    await fresh.goto(`${server.url}/wallets`);
    await fresh.getByRole('link', { name: 'Sign in with Example ID' }).click();
    await provider.signIn(fresh, account);
    return fresh;
  };
  return { provider, server, config, signIn };
}

test('an allowed address makes an account, and taking it off the list stops its agents', async ({
  stage,
  page,
  device,
}) => {
  const { provider, server, config, signIn } = await start(stage, page, device, 'userinfo');
  await expect((await signIn('stranger@example.test')).getByText('is not on this server')).toBeVisible();
  provider.addresses.set('unverified', { email: SECOND, email_verified: false });
  await expect((await signIn('unverified')).getByText('has not verified')).toBeVisible();

  const newcomer = await signIn(SECOND);
  await signUp(newcomer, 'Second holder');
  const [theirs, firsts] = [await server.scriptToken(newcomer), await server.scriptToken()];
  const returning = await signIn(SECOND);
  await expect(returning).toHaveURL(`${server.url}/wallets`);
  provider.addresses.set('given the same address', { email: SECOND, email_verified: true });
  await expect((await signIn('given the same address')).getByText('does not sign in this way')).toBeVisible();

  const statuses = () => Promise.all([theirs, firsts].map((token) => mcpStatus(`${server.url}/mcp`, token)));
  expect(await statuses()).toEqual([200, 200]);
  // Unlinking is no way round the list.
  await post(newcomer, '/openid/unlink', {});
  await server.killAndRestart(config(FIRST));
  expect(await statuses()).toEqual([401, 200]);
  await newcomer.goto(server.url);
  await press(newcomer, 'Sign in with a passkey');
  await expect(newcomer.getByRole('alert')).toContainText('no longer on this server');
  await server.killAndRestart(config(SECOND));
  expect(await statuses()).toEqual([200, 200]);
});

test('a linked provider account can look, and can neither widen nor lock the holder out', async ({
  stage,
  page,
  device,
}) => {
  const { provider, server, signIn } = await start(stage, page, device, 'id_token');
  await page.goto(`${server.url}/settings/sign-in`);
  await press(page, 'Link my Example ID account');
  await provider.signIn(page, FIRST);
  await expect(page.getByText(`${FIRST} can sign in`)).toBeVisible();

  const thief = await signIn(FIRST);
  await expect(thief.getByRole('heading', { name: 'Wallets' })).toBeVisible();
  for (const path of ['/passkeys', '/openid/link', '/backup/phrase'])
    expect(await (await post(thief, path, {})).json(), path).toHaveProperty('passkey.get');
  await page.reload();
  await expect(page.getByText('Signed in with Example ID')).toBeVisible();
  await page.screenshot({ path: test.info().outputPath('linked.png'), fullPage: true });

  // The address changes at the provider, and the account follows it.
  provider.addresses.set(FIRST, { email: SECOND, email_verified: true });
  await expect((await signIn(FIRST)).getByRole('heading', { name: 'Wallets' })).toBeVisible();
  expect(await server.command('holder', 'list')).toContain(SECOND);

  await press(page, 'Stop signing in with Example ID');
  await expect(page.getByRole('button', { name: 'Link my Example ID account' })).toBeVisible();
  await thief.reload();
  await expect(thief.getByRole('heading', { name: 'Sign in' })).toBeVisible();
  await thief.screenshot({ path: test.info().outputPath('sign-in.png') });
  await expect((await signIn(FIRST)).getByText('does not sign in this way')).toBeVisible();
});

test('an answer is good only in the browser that asked, under its own nonce and verifier', async ({
  stage,
  page,
  device,
}) => {
  const { provider, server } = await start(stage, page, device, 'userinfo');
  /** Begins a sign-in, and returns where the browser would be sent. */
  const begin = async (browser: Page) =>
    new URL(
      (await browser.request.get(`${server.url}/sign-in/openid`, { maxRedirects: 0 })).headers().location ??
        '',
    );
  for (const [parameter, words] of [
    ['state', 'did not begin in this browser'],
    ['nonce', 'its ID token could not be used'],
    ['code_challenge', 'its answer could not be used'],
  ] as const) {
    const [browser, elsewhere] = [await device(), await device()];
    const url = await begin(browser);
    url.searchParams.set(parameter, (await begin(elsewhere)).searchParams.get(parameter) ?? '');
    await browser.goto(url.href);
    await provider.signIn(browser, SECOND);
    await expect(browser.getByText(words)).toBeVisible();
  }
});

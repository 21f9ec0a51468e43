import type { Page } from '@playwright/test';
import { BINARY } from '../rig/paths.ts';
import { ASKS, serve } from '../rig/purser.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { addAuthenticator, enrol, expect, post, press, signUp, test } from '../rig/test.ts';

/** Presses a button, and returns the passkey answer that the page tried to send. The server never gets it. */
async function captureAnswer(page: Page, button: string): Promise<string> {
  let answer: string | null = null;
  await page.route('**', (route) => {
    answer ??= new URLSearchParams(route.request().postData() ?? '').get('passkey');
    return answer ? route.abort() : route.continue();
  });
  await press(page, button);
  await expect(page.getByRole('alert')).toBeVisible();
  await page.unroute('**');
  return answer ?? '';
}

test('an assertion approves only the request that it was made for, and only once', async ({
  sandbox,
  holder: page,
}) => {
  await enrol(page);
  const agent = await sandbox.agent(ASKS);
  const [shown, other] = [
    await agent.pay(sandbox.info.sellerUrl),
    await agent.pay(sandbox.info.sellerUrl, { repeat: true }),
  ];
  const digestOf = async (url: string) => (
    await page.goto(`${url}?alone`),
    page.locator('[name=digest]').first().inputValue()
  );
  const [otherDigest, shownDigest] = [await digestOf(other.approvalUrl), await digestOf(shown.approvalUrl)];
  const approve = async (url: string, fields: Record<string, string>) =>
    (await post(page, `${url}/approve`, fields)).status();

  const misused = await captureAnswer(page, 'Approve $0.01');
  expect(await approve(other.approvalUrl, { digest: shownDigest, passkey: misused })).toBe(409);
  expect(await approve(other.approvalUrl, { digest: otherDigest, passkey: misused })).toBe(403);
  // Its nonce is now spent, even for the right request.
  expect(await approve(shown.approvalUrl, { digest: shownDigest, passkey: misused })).toBe(403);
  // A session alone gets a prompt, and nothing more.
  expect(
    await (await post(page, `${other.approvalUrl}/approve`, { digest: otherDigest })).json(),
  ).toHaveProperty('passkey.get');
  expect([(await agent.status(shown)).status, (await agent.status(other)).status]).toEqual([
    'PENDING_APPROVAL',
    'PENDING_APPROVAL',
  ]);

  expect(
    await approve(shown.approvalUrl, {
      digest: shownDigest,
      passkey: await captureAnswer(page, 'Approve $0.01'),
    }),
  ).toBe(200);
  await agent.reaches(shown, 'SETTLED');
  expect((await agent.status(other)).status).toBe('PENDING_APPROVAL');
});

test('widening needs an assertion over that very policy, and tightening needs none', async ({
  sandbox,
  holder: page,
}) => {
  const uses = await enrol(page);
  const agent = await sandbox.agent(ASKS);
  await page.goto(`${sandbox.info.url}/agents/${agent.id}`);
  await page.getByLabel('Per payment').fill('1');
  await press(page, 'Save policy');
  await expect(page.getByText('Policy saved.')).toBeVisible();
  expect(uses()).toBe(1);

  await page.getByLabel('Per payment').fill('2');
  await page.route('**/agents/*', (route) => {
    const postData = route.request().postData() ?? '';
    return route.continue(
      postData.includes('passkey=') ? { postData: postData.replace('per_payment=2', 'per_payment=20') } : {},
    );
  });
  await press(page, 'Save policy');
  await expect(page.getByRole('alert')).toContainText('not accepted');
  expect(await agent.call('get_agent_policy')).toMatchObject({ policy: { perPayment: '1' } });
});

test('a session cannot add a passkey by itself, be used from another site, or outlive signing out', async ({
  sandbox,
  holder: page,
}) => {
  await enrol(page);
  expect(await (await post(page, '/passkeys', {})).json()).toHaveProperty('passkey.get');
  expect((await post(page, '/wallets', { name: 'Forged' }, 'http://127.0.0.1:1')).status()).toBe(403);

  const cookies = await page.context().cookies();
  await page.goto(`${sandbox.info.url}/settings`);
  await press(page, 'Sign out');
  await page.waitForURL(/sign-in/);
  await page.context().addCookies(cookies);
  await page.goto(`${sandbox.info.url}/wallets`);
  await expect(page.getByRole('heading', { name: 'Sign in' })).toBeVisible();

  await page.goto(`${sandbox.info.url}/sign-in?next=${encodeURIComponent('/\\127.0.0.1:1/')}`);
  await press(page, 'Sign in with a passkey');
  await expect(page).toHaveURL(`${sandbox.info.url}/`);
});

test('the phrase needs a passkey and is throttled, and real money has no address until it is backed up', async ({
  stage,
  page,
}) => {
  const folder = stage.folder();
  const link = await serve(stage, '[networks.base]\nrpc_url = "http://127.0.0.1:1"', {}, folder).prints(
    /(http\S+\/welcome\/\S+)\n/,
  );
  await addAuthenticator(page);
  await page.goto(link);
  await signUp(page, 'Holder');
  expect(await page.content()).not.toMatch(/0x[0-9a-fA-F]{40}\b/);
  await page.getByRole('link', { name: 'Wallets' }).click();
  await page.getByText('Add money').click();
  expect(await page.content()).not.toMatch(/0x[0-9a-fA-F]{40}\b/);

  await page.getByRole('link', { name: 'Back up your phrase' }).click();
  expect(await (await post(page, '/backup/phrase', {})).json()).toHaveProperty('passkey.get');
  expect((await post(page, '/backup', { first: 'a', second: 'b', third: 'c' })).status()).toBe(400);
  await press(page, 'Show my phrase');
  await expect(page.locator('output')).toContainText('24.');
  await expect(page.getByRole('button', { name: 'Show my phrase' })).toBeHidden();
  await inspectOnEveryScreen(page, 'backup');
  await page.reload();
  await press(page, 'Show my phrase');
  await expect(page.getByRole('alert')).toContainText('Try again in five minutes');
  await stage.run(BINARY, ['audit', 'export', '--config', `${folder}/purser.toml`]).prints(/phrase_shown/);
});

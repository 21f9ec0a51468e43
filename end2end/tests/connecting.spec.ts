import { Agent, mcpStatus } from '../rig/agent.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { Flow } from '../rig/flow.ts';
import { AUTONOMOUS } from '../rig/purser.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { enrol, enterCode, expect, press, test } from '../rig/test.ts';

const IPHONE =
  'Mozilla/5.0 (iPhone; CPU iPhone OS 18_4 like Mac OS X) AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.4 Mobile/15E148 Safari/604.1';

test('the holder is told where a connection began', async ({ stage, page }) => {
  const server = await Deployment.start(stage, page, `trusted_proxies = ["127.0.0.1"]\n${NO_CHAIN}`);
  await page.setExtraHTTPHeaders({ 'x-forwarded-for': '2001:db8::1' });
  for (const [forwarded, place] of [
    ['2001:db8::2', 'This network, in another browser'],
    ['2001:db8::1, 192.0.2.7', 'Another network'],
    ['', 'Purser cannot tell'],
  ] as const) {
    const flow = Object.assign(new Flow(server.url), {
      headers: { 'user-agent': IPHONE, 'x-forwarded-for': forwarded },
    });
    await flow.register();
    await enterCode(page, ` ${(await flow.authorize()).userCode.toLowerCase().replace('-', ' ')} `);
    for (const text of [place, 'Safari on iPhone', 'just now'])
      await expect(page.getByText(text, { exact: true })).toBeVisible();
    await expect(page.getByText('Never enter a code that someone sent you.')).toBeVisible();
    await page.screenshot({ path: test.info().outputPath(`${place}.png`), fullPage: true });
  }
  const flow = new Flow(server.url);
  await flow.register();
  await page.goto(flow.consentUrl());
  await enterCode(page, await page.locator('#user-code').innerText());
  await expect(page.getByText('This browser', { exact: true })).toBeVisible();
});

test('the consent page leaves by plain navigation, so a callback can go on to an app', async ({
  stage,
  sandbox,
  page,
}) => {
  const app = await stage.serve((_, response) =>
    response.writeHead(302, { location: 'example-app://done' }).end(),
  );
  const flow = new Flow(sandbox.info.url, `${app}/callback`);
  await flow.register([flow.callback]);
  await page.goto(flow.consentUrl());
  await expect(page.getByRole('link', { name: 'continue' })).toBeVisible();
  const left = page.waitForRequest('example-app://done');
  await sandbox.control(`connections/${await page.locator('#user-code').innerText()}/approve`);
  expect((await left).redirectedFrom()?.method()).toBe('GET');

  // The page is still open, and can ask again until the client has redeemed a code.
  const again = await page.request.get(flow.consentUrl(), { maxRedirects: 0 });
  const code = new URL(again.headers().location ?? '').searchParams.get('code') ?? '';
  expect(await flow.redeem(code)).toHaveProperty('access_token');
  await expect(page.getByText('You can close this page.')).toBeVisible({ timeout: 30_000 });
});

test('a client that connects again can carry on as its earlier agent', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const uses = await enrol(page);
  const { url, mcpUrl, sellerUrl } = sandbox.info;
  const arrive = async (name?: string) => {
    const flow = new Flow(url);
    await flow.register(undefined, name);
    return { flow, userCode: (await flow.authorize()).userCode };
  };
  const first = await arrive();
  const { agentId } = await sandbox.control(`connections/${first.userCode}/approve`, { policy: AUTONOMOUS });
  const code = (await first.flow.authorize()).back.code ?? '';
  const old = await first.flow.redeem(code);
  const paid = await (await Agent.withToken(stage, mcpUrl, old.access_token)).pay(sellerUrl);
  await first.flow.post('revoke', { token: old.refresh_token });
  await page.goto(`${url}/agents`);
  await expect(page.getByText('Disconnected')).toBeVisible();

  await enterCode(page, (await arrive('Another name')).userCode);
  await expect(page.getByRole('button', { name: 'Connect', exact: true })).toBeVisible();
  const form = { agent: agentId ?? '' };
  expect((await page.request.post(`${page.url()}/attach`, { form, headers: { origin: url } })).status()).toBe(
    409,
  );

  let earlierToken = old.access_token;
  // Once from disconnected, and once over a connection that still works.
  for (const prompts of [2, 3]) {
    const again = await arrive();
    await enterCode(page, again.userCode);
    await expect(page.getByText('can spend up to $20.00 a day')).toBeVisible();
    if (prompts === 2) await inspectOnEveryScreen(page, 'attach');
    await press(page, 'Carry on as this agent');
    await expect(page.getByText('Connected again')).toBeVisible();
    expect(uses()).toBe(prompts);
    const { access_token } = await again.flow.collect();
    expect((await first.flow.redeem(code)).error).toBe('invalid_grant');
    expect(await mcpStatus(mcpUrl, earlierToken)).toBe(401);
    const agent = await Agent.withToken(stage, mcpUrl, (earlierToken = access_token));
    expect(await agent.call('get_agent_policy')).toMatchObject({ agentId, budgets: [{ usedDay: '0.01' }] });
    expect((await agent.status(paid)).delivery).toBe('delivered');
  }

  await sandbox.control(`agents/${agentId}/revoke`);
  await enterCode(page, (await arrive()).userCode);
  await expect(page.getByRole('button', { name: 'Connect', exact: true })).toBeVisible();
});

test('a script token is shown once, expires, and can be replaced', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const uses = await enrol(page);
  await page.goto(`${sandbox.info.url}/connect`);
  await page.getByRole('link', { name: 'Make a token' }).click();
  await page.getByLabel('Name').fill('Nightly report');
  await page.getByLabel('30 days', { exact: true }).check();
  await press(page, 'Make the token');
  const token = await page.locator('output').innerText();
  await inspectOnEveryScreen(page, 'token');
  const agent = await Agent.withToken(stage, sandbox.info.mcpUrl, token);
  expect(await agent.call('get_agent_policy')).toMatchObject({
    name: 'Nightly report',
    policy: { spending: false },
  });
  await page.getByRole('link', { name: 'Choose what it may pay' }).click();
  await expect(page.getByText('Its token works until')).toBeVisible();
  expect(await page.content()).not.toContain(token);

  await page.getByLabel('A year').check();
  await press(page, 'Make a new token');
  const replacement = await page.locator('output').innerText();
  expect(uses()).toBe(3);
  const statuses = () =>
    Promise.all([token, replacement].map((each) => mcpStatus(sandbox.info.mcpUrl, each)));
  await sandbox.control('clock', { advanceSeconds: 86_400 });
  expect(await statuses()).toEqual([401, 200]);
  await sandbox.control('clock', { advanceSeconds: 364 * 86_400 });
  expect(await statuses()).toEqual([401, 401]);
  await page.goto(sandbox.info.signInUrl);
  await page.goto(`${sandbox.info.url}/agents`);
  await expect(page.getByText('Token expired')).toBeVisible();
});

import { mcpStatus } from '../rig/agent.ts';
import { Flow } from '../rig/flow.ts';
import type { Sandbox } from '../rig/purser.ts';
import { enterCode, expect, press, test } from '../rig/test.ts';

/** Registers, has the holder approve, and returns the authorization code. */
async function grant(sandbox: Sandbox, flow: Flow): Promise<string> {
  await flow.register();
  await sandbox.control(`connections/${(await flow.authorize()).userCode}/approve`);
  return (await flow.authorize()).back.code ?? '';
}

test('only the browser that began a connection can collect it, with no scripts, and its code works once', async ({
  sandbox,
}) => {
  const flow = new Flow(sandbox.info.url);
  await flow.register();
  const { userCode } = await flow.authorize();
  expect(await flow.authorize()).toMatchObject({ status: 200, userCode });
  await sandbox.control(`connections/${userCode}/approve`);
  await expect(sandbox.control(`connections/${userCode}/approve`)).rejects.toThrow(
    'No connection is waiting',
  );

  expect((await flow.authorize({}, '')).status).toBe(200);
  expect(await flow.authorize()).toMatchObject({
    status: 303,
    back: { state: 's', iss: sandbox.info.url, code: expect.any(String) },
  });
});

test('a bad request goes back to the client only if the client is known', async ({ sandbox }) => {
  const flow = new Flow(sandbox.info.url);
  expect(await flow.register(['https://stranger.example/callback'])).toBe(400);
  await flow.register();
  expect((await flow.authorize({ client_id: 'cli_0' })).status).toBe(400);
  expect((await flow.authorize({ redirect_uri: 'http://localhost:51234/other' })).status).toBe(400);
  expect((await flow.authorize({ code_challenge_method: 'plain' })).back.error).toBe('invalid_request');
  expect((await flow.authorize({ resource: sandbox.info.url })).back).toMatchObject({
    error: 'invalid_target',
    iss: sandbox.info.url,
  });
});

test('a code needs its verifier and its redirect, and using it twice revokes what it gave', async ({
  sandbox,
}) => {
  const flow = new Flow(sandbox.info.url);
  const code = await grant(sandbox, flow);
  for (const wrong of [
    { code_verifier: 'w'.repeat(43) },
    { redirect_uri: 'http://localhost:1/callback' },
    { client_id: 'cli_0' },
  ]) {
    expect((await flow.redeem(code, wrong)).error).toBe('invalid_grant');
  }
  const { access_token, refresh_token } = await flow.redeem(code);
  expect([
    await mcpStatus(sandbox.info.mcpUrl, access_token),
    await mcpStatus(sandbox.info.mcpUrl, refresh_token),
  ]).toEqual([200, 401]);
  expect((await flow.redeem(code)).error).toBe('invalid_grant');
  expect(await mcpStatus(sandbox.info.mcpUrl, access_token)).toBe(401);
});

test('racing refreshes all work, and reuse after the grace period revokes the grant', async ({ sandbox }) => {
  const flow = new Flow(sandbox.info.url);
  const first = await flow.redeem(await grant(sandbox, flow));
  const raced = await Promise.all([1, 2, 3, 4].map(() => flow.refresh(first.refresh_token)));
  await sandbox.control('clock', { advanceSeconds: 20 });
  raced.push(await flow.refresh(first.refresh_token));
  const latest = await Promise.all(raced.map((tokens) => flow.refresh(tokens.refresh_token)));
  expect(latest.map((tokens) => tokens.error)).toEqual(Array(5).fill(undefined));

  await sandbox.control('clock', { advanceSeconds: 61 });
  expect((await flow.refresh(first.refresh_token)).error).toBe('invalid_grant');
  expect(await mcpStatus(sandbox.info.mcpUrl, latest[0]?.access_token)).toBe(401);
});

test('an access token lasts 15 minutes or until revoked, and revoking a refresh token ends the grant', async ({
  sandbox,
}) => {
  const flow = new Flow(sandbox.info.url);
  const status = ({ access_token }: { access_token: string }) => mcpStatus(sandbox.info.mcpUrl, access_token);
  const first = await flow.redeem(await grant(sandbox, flow));
  await sandbox.control('clock', { advanceSeconds: 900 });
  const second = await flow.refresh(first.refresh_token);
  await flow.post('revoke', { token: second.refresh_token, client_id: 'cli_0' });
  expect([await status(first), await status(second)]).toEqual([401, 200]);
  flow.clientId += 'gone';
  expect((await flow.refresh(second.refresh_token)).error).toBe('invalid_client');
  flow.clientId = flow.clientId.replace('gone', '');
  await flow.post('revoke', { token: second.access_token });
  const third = await flow.refresh(second.refresh_token);
  expect([await status(second), await status(third)]).toEqual([401, 200]);
  for (const token of [third.refresh_token, 'unknown'])
    expect((await flow.post('revoke', { token })).status).toBe(200);
  expect([await status(third), (await flow.refresh(third.refresh_token)).error]).toEqual([
    401,
    'invalid_grant',
  ]);
});

test('a consent code lasts 10 minutes', async ({ sandbox }) => {
  const flow = new Flow(sandbox.info.url);
  await flow.register();
  const { userCode } = await flow.authorize();
  await sandbox.control('clock', { advanceSeconds: 600 });
  await expect(sandbox.control(`connections/${userCode}/approve`)).rejects.toThrow(
    'No connection is waiting',
  );
  expect((await flow.authorize()).userCode).not.toBe(userCode);
});

test('a flood without credentials is turned away, and an agent with a token is not', async ({ sandbox }) => {
  const agent = await sandbox.agent({});
  for (const route of [
    'POST /oauth/register',
    'GET /oauth/authorize',
    'POST /oauth/token',
    'POST /oauth/revoke',
    'POST /sign-in',
    'GET /sign-in/openid',
    'GET /welcome/x',
    'HEAD /recover/x',

    'GET /v1/payment_intents',
  ]) {
    const [method, path] = route.split(' ');
    let response = new Response();
    for (let sent = 0; response.status !== 429 && sent < 5000; sent++) {
      response = await fetch(`${sandbox.info.url}${path}`, { method });
      await response.text();
    }
    expect([response.status, response.headers.get('retry-after')], route).toEqual([429, '1']);
  }
  expect((await fetch(sandbox.info.mcpUrl)).status).toBe(401);
  expect(await agent.balance()).toBe('1000');
});

test('five wrong codes bring a pause, and declining tells the client', async ({ sandbox, holder: page }) => {
  const flow = new Flow(sandbox.info.url);
  await flow.register();
  for (let guess = 0; guess < 5; guess++)
    await expect(sandbox.control('connections/AAAA-0000/approve')).rejects.toThrow('400');
  await expect(sandbox.control(`connections/${(await flow.authorize()).userCode}/approve`)).rejects.toThrow(
    '429',
  );

  await sandbox.control('clock', { advanceSeconds: 601 });
  await enterCode(page, (await flow.authorize()).userCode);
  await press(page, 'Decline');
  await page.waitForURL('**/agents');
  expect((await flow.authorize()).back.error).toBe('access_denied');
});

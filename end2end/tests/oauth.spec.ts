import { createHash } from 'node:crypto';
import { OAuthClient, mcpStatus } from '../rig/agent.ts';
import type { Sandbox } from '../rig/purser.ts';
import { expect, press, test } from '../rig/test.ts';

const VERIFIER = 'v'.repeat(43);
const CALLBACK = 'http://localhost:51234/callback';

/** OAuth by hand, for what an official client would never send. */
class Flow {
  cookie = '';
  clientId = '';

  constructor(private readonly sandbox: Sandbox) {}

  async register(redirect = 'http://localhost/callback'): Promise<number> {
    const body = JSON.stringify({ client_name: 'By hand', redirect_uris: [redirect] });
    const response = await fetch(`${this.sandbox.info.url}/oauth/register`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body,
    });
    this.clientId = ((await response.json()) as { client_id: string }).client_id;
    return response.status;
  }

  async authorize(changes: Record<string, string> = {}, cookie = this.cookie) {
    const code_challenge = createHash('sha256').update(VERIFIER).digest('base64url');
    const query = new URLSearchParams({
      response_type: 'code',
      client_id: this.clientId,
      redirect_uri: CALLBACK,
      state: 's',
      code_challenge,
      code_challenge_method: 'S256',
      resource: `${this.sandbox.info.mcpUrl}/`,
      ...changes,
    });
    const response = await fetch(`${this.sandbox.info.url}/oauth/authorize?${query.toString()}`, {
      redirect: 'manual',
      headers: { cookie },
    });
    this.cookie ||= response.headers.get('set-cookie')?.split(';')[0] ?? '';
    const back = Object.fromEntries(new URL(response.headers.get('location') ?? CALLBACK).searchParams);
    return { status: response.status, back, userCode: />([A-Z]{4}-\d{4})</.exec(await response.text())?.[1] };
  }

  async grant(): Promise<string> {
    await this.register();
    await this.sandbox.control(`connections/${(await this.authorize()).userCode}/approve`);
    return (await this.authorize()).back.code ?? '';
  }

  async token(
    fields: Record<string, string>,
  ): Promise<{ access_token: string; refresh_token: string; error?: string }> {
    const body = new URLSearchParams({ client_id: this.clientId, ...fields });
    return (await (
      await fetch(`${this.sandbox.info.url}/oauth/token`, { method: 'POST', body })
    ).json()) as Awaited<ReturnType<Flow['token']>>;
  }

  redeem = (code: string, changes = {}) =>
    this.token({
      grant_type: 'authorization_code',
      code,
      code_verifier: VERIFIER,
      redirect_uri: CALLBACK,
      ...changes,
    });
  refresh = (refresh_token: string) => this.token({ grant_type: 'refresh_token', refresh_token });
}

test('only the browser that began a connection can collect it, with no scripts, and its code works once', async ({
  sandbox,
}) => {
  const flow = new Flow(sandbox);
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
  const flow = new Flow(sandbox);
  expect(await flow.register('https://stranger.example/callback')).toBe(400);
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
  const flow = new Flow(sandbox);
  const code = await flow.grant();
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
  const flow = new Flow(sandbox);
  const first = await flow.redeem(await flow.grant());
  const raced = await Promise.all([1, 2, 3, 4].map(() => flow.refresh(first.refresh_token)));
  await sandbox.control('clock', { advanceSeconds: 20 });
  raced.push(await flow.refresh(first.refresh_token));
  const latest = await Promise.all(raced.map((tokens) => flow.refresh(tokens.refresh_token)));
  expect(latest.map((tokens) => tokens.error)).toEqual(Array(5).fill(undefined));

  await sandbox.control('clock', { advanceSeconds: 61 });
  expect((await flow.refresh(first.refresh_token)).error).toBe('invalid_grant');
  expect(await mcpStatus(sandbox.info.mcpUrl, latest[0]?.access_token)).toBe(401);
});

test('an access token lasts 15 minutes, and the official client then refreshes by itself', async ({
  stage,
  sandbox,
  page,
}) => {
  const oauth = await OAuthClient.begin(stage, sandbox.info.mcpUrl);
  await page.goto(oauth.consentUrl);
  await sandbox.control(`connections/${await page.locator('#user-code').innerText()}/approve`);
  const agent = await oauth.finish();
  const first = oauth.saved;
  await sandbox.control('clock', { advanceSeconds: 900 });
  expect(await mcpStatus(sandbox.info.mcpUrl, first?.access_token)).toBe(401);
  expect(await agent.balance()).toBe('1000');
  expect(oauth.saved?.refresh_token).not.toBe(first?.refresh_token);
});

test('five wrong codes bring a pause, and declining tells the client', async ({ sandbox, holder: page }) => {
  const flow = new Flow(sandbox);
  await flow.register();
  for (let guess = 0; guess < 5; guess++)
    await expect(sandbox.control('connections/AAAA-0000/approve')).rejects.toThrow('400');
  await expect(sandbox.control(`connections/${(await flow.authorize()).userCode}/approve`)).rejects.toThrow(
    '429',
  );

  await sandbox.control('clock', { advanceSeconds: 601 });
  await page.goto(`${sandbox.info.url}/connect`);
  await page.getByLabel('Code').fill((await flow.authorize()).userCode ?? '');
  await press(page, 'Continue');
  await press(page, 'Decline');
  await page.waitForURL('**/agents');
  expect((await flow.authorize()).back.error).toBe('access_denied');
});

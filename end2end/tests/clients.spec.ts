import { request } from 'node:http';
import path from 'node:path';
import * as v2 from '@modelcontextprotocol/client';
import { OAuthClient, type Payment } from '../rig/agent.ts';
import { consent } from '../rig/flow.ts';
import { END2END, python } from '../rig/paths.ts';
import { AUTONOMOUS, type Sandbox } from '../rig/purser.ts';
import { expect, test } from '../rig/test.ts';

const approver = (sandbox: Sandbox) => (code: string) =>
  sandbox.control(`connections/${code}/approve`, { policy: AUTONOMOUS });
const expireTokens = (sandbox: Sandbox) => sandbox.control('clock', { advanceSeconds: 901 });

test('the v1 TypeScript client connects, pays, and refreshes with four calls in flight', async ({
  stage,
  sandbox,
}) => {
  const oauth = await OAuthClient.begin(stage, sandbox.info.mcpUrl);
  await fetch(await consent(oauth.consentUrl, approver(sandbox)));
  const agent = await oauth.finish();
  const first = oauth.saved?.refresh_token;
  await expireTokens(sandbox);
  const paid = await Promise.all([1, 2, 3, 4].map(() => agent.pay(sandbox.info.sellerUrl, { repeat: true })));
  expect(paid.map(({ delivery }) => delivery)).toEqual(Array(4).fill('delivered'));
  expect(oauth.saved?.refresh_token).not.toBe(first);
  await expireTokens(sandbox);
  expect(await agent.balance()).toBe('999.96');
});

for (const [revision, options] of [
  ['2025-11-25', {}],
  ['2026-07-28', { versionNegotiation: { mode: 'auto' } }],
] as const) {
  test(`the v2 TypeScript client connects, pays and refreshes on ${revision}`, async ({ stage, sandbox }) => {
    const authProvider = new OAuthClient(stage, sandbox.info.mcpUrl, 'http://127.0.0.1:1/callback');
    const transport = () =>
      new v2.StreamableHTTPClientTransport(new URL(sandbox.info.mcpUrl), { authProvider });
    const [first, client] = [transport(), new v2.Client({ name: 'end2end', version: '2' }, options)];
    await expect(new v2.Client({ name: 'end2end', version: '2' }, options).connect(first)).rejects.toThrow();
    await first.finishAuth((await consent(authProvider.consentUrl, approver(sandbox))).searchParams);
    await client.connect(transport());
    stage.defer(() => client.close());
    expect(client.getNegotiatedProtocolVersion()).toBe(revision);
    expect(client.getInstructions()).toContain('pay_x402');
    await client.listTools();

    const used = new Set();
    for (const idempotencyKey of ['first', 'second']) {
      const result = await client.callTool({
        name: 'pay_x402',
        arguments: { url: sandbox.info.sellerUrl, idempotencyKey },
      });
      expect(result.structuredContent).toMatchObject({ data: { delivery: 'delivered' } });
      used.add(authProvider.saved?.refresh_token);
      await expireTokens(sandbox);
    }
    expect(used.size).toBe(2);
  });
}

test('the Python client connects, pays and refreshes', async ({ stage, sandbox }) => {
  const client = stage.run(python('python'), [
    path.join(END2END, 'rig/python-client.py'),
    sandbox.info.mcpUrl,
    sandbox.info.sellerUrl,
  ]);
  const opened = await fetch(await client.prints(/open (\S+)\n/), { redirect: 'manual' });
  await fetch(await consent(opened.headers.get('location') ?? '', approver(sandbox)));
  for (const key of ['first', 'second']) {
    client.child.stdin?.write(`${key}\n`);
    const { data } = JSON.parse(await client.prints(new RegExp(`${key} (.*)\n`))) as { data: Payment };
    expect(data.delivery).toBe('delivered');
    await expireTokens(sandbox);
  }
  expect(client.stdout.match(/^open /gm)).toHaveLength(1);
});

test('each revision with a handshake is spoken, and a foreign Host or Origin is refused', async ({
  sandbox,
}) => {
  const { token } = await sandbox.agent({});
  const initialize = (protocolVersion: string, extra: object) =>
    new Promise<string>((resolve) => {
      const headers = {
        accept: 'application/json, text/event-stream',
        'content-type': 'application/json',
        ...extra,
      };
      const params = { protocolVersion, capabilities: {}, clientInfo: { name: 'by hand', version: '1' } };
      request(sandbox.info.mcpUrl, { method: 'POST', headers }, (response) =>
        response.once('data', (body: Buffer) => resolve(`${response.statusCode} ${body.toString()}`)),
      ).end(JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'initialize', params }));
    });
  const authorization = `Bearer ${token}`;
  for (const revision of ['2025-03-26', '2025-06-18', '2025-11-25'])
    expect(await initialize(revision, { authorization, origin: sandbox.info.url })).toContain(
      `"protocolVersion":"${revision}"`,
    );
  expect(await initialize('2025-11-25', { authorization, accept: '*/*' })).toMatch(/^200/);
  for (const foreign of [{ host: 'rebound.example' }, { origin: 'http://localhost:1' }, { origin: 'null' }])
    for (const headers of [foreign, { ...foreign, authorization }])
      expect(await initialize('2025-11-25', headers)).toMatch(/^403/);
});

test('a call never waits as long as a connector gives it, and its key finds a late approval', async ({
  sandbox,
}) => {
  const agent = await sandbox.agent({ ...AUTONOMOUS, mode: 'always_ask' });
  // The official client gives up after 60 seconds.
  const asked = await agent.pay(sandbox.info.sellerUrl, { idempotencyKey: 'late', waitSeconds: 90 });
  expect(asked.status).toBe('PENDING_APPROVAL');
  await sandbox.control('clock', { advanceSeconds: 90 });
  await sandbox.control(`requests/${asked.requestId}/approve`);
  expect(await agent.pay(sandbox.info.sellerUrl, { idempotencyKey: 'late', waitSeconds: 25 })).toMatchObject({
    requestId: asked.requestId,
    delivery: 'delivered',
  });
});

import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { mcpStatus } from '../rig/agent.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { Flow } from '../rig/flow.ts';
import type { Stage } from '../rig/processes.ts';
import { enterCode, expect, press, test } from '../rig/test.ts';

const CODE_AND_REFRESH = ['authorization_code', 'refresh_token'];
const PREFERS_A_KEY = {
  token_endpoint_auth_method: 'private_key_jwt',
  token_endpoint_auth_methods_supported: ['none', 'private_key_jwt'],
};

/** Written from what is reported of each client. None of the real documents has been fetched. */
const CLIENTS = [
  {
    client_name: 'Claude',
    client_id: 'https://claude.ai/oauth/mcp-oauth-client-metadata',
    redirect_uris: ['https://claude.ai/api/mcp/auth_callback'],
    grant_types: [...CODE_AND_REFRESH, 'urn:ietf:params:oauth:grant-type:jwt-bearer'],
    token_endpoint_auth_method: 'none',
  },
  {
    client_name: 'Claude Code',
    client_id: 'https://claude.ai/oauth/claude-code-client-metadata',
    redirect_uris: ['http://localhost/callback', 'http://127.0.0.1/callback'],
    sends: ['http://localhost:51234/callback'],
  },
  {
    client_name: 'ChatGPT',
    client_id: 'https://chatgpt.com/oauth/client.json',
    redirect_uris: ['https://chatgpt.com/connector_platform_oauth_redirect'],
    ...PREFERS_A_KEY,
  },
  {
    client_name: 'ChatGPT connector',
    client_id: 'https://chatgpt.com/oauth/aB3-x_9/client.json',
    redirect_uris: ['https://chatgpt.com/connector/oauth/aB3-x_9'],
    ...PREFERS_A_KEY,
  },
  {
    client_name: 'Codex',
    client_id: 'https://chatgpt.com/oauth/codex/client.json',
    redirect_uris: ['http://127.0.0.1/callback'],
    sends: ['http://127.0.0.1:1455/callback'],
  },
  {
    client_name: 'Visual Studio Code',
    client_id: 'https://vscode.dev/oauth/client-metadata.json',
    redirect_uris: ['http://127.0.0.1:33418/', 'https://vscode.dev/redirect'],
    grant_types: [...CODE_AND_REFRESH, 'urn:ietf:params:oauth:grant-type:device_code'],
    sends: ['http://127.0.0.1:33418/', 'http://127.0.0.1:40001/', 'https://vscode.dev/redirect'],
  },
  {
    client_name: 'Cursor',
    redirect_uris: [
      'http://localhost:8787/callback',
      'https://www.cursor.com/agents/mcp/oauth/callback',
      'cursor://anysphere.cursor-mcp/oauth/callback',
    ],
  },
];

/** Serves a document on loopback, under that address as its id. */
async function publish(stage: Stage, fields: object) {
  const host = { url: '', fetches: 0, status: 200, headers: {}, body: {} as unknown };
  const origin = await stage.serve((_, response) => {
    host.fetches++;
    response.writeHead(host.status, host.headers).end(JSON.stringify(host.body));
  });
  host.url = `${origin}/oauth/Client.json`;
  host.body = { ...fields, client_id: host.url };
  return host;
}

for (const { sends, ...document } of CLIENTS) {
  test(`${document.client_name} connects and refreshes, at each of its callbacks`, async ({
    stage,
    sandbox,
  }) => {
    const flow = new Flow(sandbox.info.url);
    if (document.client_id) flow.clientId = (await publish(stage, document)).url;
    else expect(await flow.register(document.redirect_uris, document.client_name)).toBe(201);
    for (flow.callback of sends ?? document.redirect_uris) {
      const { page, userCode } = await flow.authorize();
      expect(page).toContain(
        `${document.client_name} ${document.client_id ? '· 127.0.0.1' : '(unverified)'}`,
      );
      await sandbox.control(`connections/${userCode}/approve`);
      const { status, location, back } = await flow.authorize();
      expect([status, location.split('?')[0], back.iss]).toEqual([303, flow.callback, sandbox.info.url]);
      const tokens = await flow.refresh((await flow.redeem(back.code ?? '')).refresh_token);
      expect(await mcpStatus(sandbox.info.mcpUrl, tokens.access_token)).toBe(200);
    }
  });
}

test('a document is cached as its headers say, and a failure is named and not cached', async ({
  stage,
  sandbox,
}) => {
  const host = await publish(stage, { client_name: 'Hosted', redirect_uris: ['http://localhost/callback'] });
  const [flow, good] = [
    Object.assign(new Flow(sandbox.info.url), { clientId: host.url }),
    host.body as object,
  ];
  let attempt = 0;
  const begin = () => flow.authorize({ state: `${attempt++}` });
  for (const [fault, words] of [
    [{ status: 403, body: '<html>' }, 'its host answered 403. Try again'],
    [{ status: 302, headers: { location: host.url } }, 'answered 302'],
    [{ body: '<html>' }, 'not a JSON object'],
    [
      { body: { ...good, client_id: 'https://claude.ai/oauth/client.json' } },
      'not the URL that it came from',
    ],
    [{ body: { ...good, token_endpoint_auth_method: 'private_key_jwt' } }, 'authentication method none'],
    [{ body: { ...good, client_secret: 'shared' } }, 'client_secret'],
    [{ body: { ...good, logo_uri: 'x'.repeat(20_000) } }, 'over 16 KiB'],
  ] as const) {
    Object.assign(host, { status: 200, headers: {}, body: good }, fault);
    expect(await begin()).toMatchObject({ status: 400, page: expect.stringContaining(words) });
  }

  Object.assign(host, { status: 200, headers: { 'cache-control': 'max-age=60' }, body: good, fetches: 0 });
  const { userCode } = await flow.authorize();
  await begin();
  expect(host.fetches).toBe(1);
  await sandbox.control('clock', { advanceSeconds: 61 });
  host.status = 503;
  expect((await begin()).status).toBe(400);
  // A connection under way, and then its tokens, do not depend on the host.
  await sandbox.control(`connections/${userCode}/approve`);
  expect((await flow.refresh((await flow.collect()).refresh_token)).error).toBeUndefined();

  Object.assign(host, { status: 200, body: { ...good, redirect_uris: ['https://stranger.example/cb'] } });
  expect((await flow.authorize({ redirect_uri: 'https://stranger.example/cb' })).page).toContain(
    'can add it to redirect_uris',
  );
});

test('a name cannot pass for a verified one', async ({ sandbox }) => {
  const flow = new Flow(sandbox.info.url);
  await flow.register(undefined, 'Claude · claude.ai');
  expect((await flow.authorize()).page).toContain('Claude claude.ai (unverified)');
});

test('pinned documents stand in for fetching, and the lists are checked again at every use', async ({
  stage,
  page,
}) => {
  const [folder, documents] = [stage.folder(), CLIENTS.filter((client) => client.client_id)];
  const files = documents.map((document, index) => {
    writeFileSync(path.join(folder, `${index}.json`), JSON.stringify(document));
    return path.join(folder, `${index}.json`);
  });
  const pins = `fetch_client_documents = false\npinned_clients = ${JSON.stringify(files)}\n${NO_CHAIN}`;
  const server = await Deployment.start(stage, page, `redirect_uris = ["https://own.example/cb"]\n${pins}`);
  const metadata: unknown = await (
    await fetch(`${server.url}/.well-known/oauth-authorization-server`)
  ).json();
  expect(metadata).toMatchObject({ client_id_metadata_document_supported: false });
  const connect = async (flow: Flow, label: string) => {
    await enterCode(page, (await flow.authorize()).userCode);
    await expect(page.getByText(label, { exact: true })).toBeVisible();
    await press(page, 'Connect');
    await expect(page.getByRole('heading', { name: label })).toBeVisible();
    return flow.collect();
  };
  for (const { client_id = '', client_name, redirect_uris, sends } of documents) {
    const flow = Object.assign(new Flow(server.url, (sends ?? redirect_uris)[0]), { clientId: client_id });
    const tokens = await connect(flow, `${client_name} · ${new URL(client_id).host}`);
    expect(await mcpStatus(`${server.url}/mcp`, tokens.access_token)).toBe(200);
  }
  const host = await publish(stage, {});
  expect((await new Flow(server.url).authorize({ client_id: host.url })).page).toContain('does not fetch');

  const own = new Flow(server.url, 'https://own.example/cb');
  await own.register([own.callback]);
  const tokens = await connect(own, 'By hand (unverified)');
  await server.killAndRestart(NO_CHAIN);
  expect((await own.refresh(tokens.refresh_token)).error).toBe('invalid_grant');
  expect((await own.authorize()).status).toBe(400);
  // Outside the sandbox, a document on loopback is as far out of reach as any private address.
  expect((await new Flow(server.url).authorize({ client_id: host.url })).page).toContain(
    'not a public https address',
  );
  expect(host.fetches).toBe(0);
});

// Times every kind of call on a small history and on a large one, turn by turn, and prints how much slower the large is.
import { createHash, randomUUID } from 'node:crypto';
import { once } from 'node:events';
import { mkdirSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { timeCommands } from './commands.ts';
import { lengthen } from './history.ts';
import { memoryMiB } from './load.ts';
import { callTool, inFreshFolder, median, row, sandbox, time } from './programs.ts';
import { PAY_TO } from './terms.ts';

const TURNS = 25;
const CALLBACK = 'http://localhost/callback';
const VERIFIER = 'v'.repeat(43);

type Fields = Record<string, string>;
type Ask = () => Promise<Response>;
const fields = async (response: Promise<Response>) => (await (await response).json()) as Fields;

async function prepare(folder: string, payments: number, agents: number) {
  mkdirSync(folder);
  const first = await sandbox(folder, 'autonomous');
  const made = await Promise.all(
    Array.from({ length: agents }, (_, index) =>
      sleep(index * 2).then(() => fields(first.control('agents', { policy: first.policy }))),
    ),
  );
  const { token = '', agentId } = made[0] ?? {};
  const { merchantId, secretKey = '', terminal } = await fields(first.control('merchants', { name: 'Shop' }));
  const { passId, agentKey = '' } = await fields(first.control('passes', { policy: first.policy }));
  let { origin } = first;
  const api = (key: string, path: string, body?: object) =>
    fetch(origin + path, {
      headers: {
        authorization: `Bearer ${key}`,
        'content-type': 'application/json',
        'idempotency-key': randomUUID(),
      },
      ...(body && { method: 'POST', body: JSON.stringify(body) }),
    });
  const tool = (name: string, args?: object) => callTool(origin, token, name, args);
  const idOf = async (response: Promise<Response>) =>
    /req_\w+/.exec(await (await response).text())?.[0] ?? '';
  const create = () => api(secretKey, '/v1/payment_intents', { amount: 1000, terminal });
  const buy = () => ({ url: `${origin}/demo/report`, idempotencyKey: randomUUID(), repeat: true });
  const { id: sale } = await fields(create());
  const paid = await idOf(tool('pay_x402', buy()));
  while (
    !(await (await tool('get_approval_status', { requestId: paid })).text()).includes('"status":"SETTLED"')
  )
    await sleep(200);

  first.child.kill();
  await once(first.child, 'close');
  lengthen(`${folder}/sandbox.db`, payments, agents);
  const { pid, cookie, control, token: asking, ...rest } = await sandbox(folder, 'always_ask');
  origin = rest.origin;
  const page = (path: string) => fetch(origin + path, { headers: { cookie } });
  const ask = () => idOf(callTool(origin, asking, 'pay_x402', buy()));
  const waiting = await ask();

  const register = () =>
    fetch(`${origin}/oauth/register`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ redirect_uris: [CALLBACK] }),
    });
  const { client_id = '' } = await fields(register());
  const form = (path: string, more: Fields) =>
    fetch(origin + path, { method: 'POST', body: new URLSearchParams({ client_id, ...more }) });
  const query = new URLSearchParams({
    client_id,
    response_type: 'code',
    redirect_uri: CALLBACK,
    code_challenge_method: 'S256',
    code_challenge: createHash('sha256').update(VERIFIER).digest('base64url'),
  });
  const authorize = (browser = '') =>
    fetch(`${origin}/oauth/authorize?${query.toString()}`, {
      redirect: 'manual',
      headers: { cookie: browser },
    });
  const consent = await authorize();
  await control(`connections/${/>([A-Z]{4}-\d{4})</.exec(await consent.text())?.[1]}/approve`, {});
  const code =
    new URL(
      (await authorize(consent.headers.get('set-cookie')?.split(';')[0])).headers.get('location') ?? '',
    ).searchParams.get('code') ?? '';
  const { refresh_token = '' } = await fields(
    form('/oauth/token', {
      grant_type: 'authorization_code',
      code,
      code_verifier: VERIFIER,
      redirect_uri: CALLBACK,
    }),
  );
  const mint = () =>
    fetch(`${origin}/api/agent/payment-tokens`, {
      method: 'POST',
      headers: { 'x-agent-key': agentKey, 'x-network': 'testnet' },
      body: JSON.stringify({ merchantId, amount: '1000' }),
    });

  const plain = (name: string, args?: object): [string, () => Ask] => [
    `\`${name}\``,
    () => () => tool(name, args),
  ];
  const shown = (name: string, path: string): [string, () => Ask] => [
    `page: ${name}`,
    () => () => page(path),
  ];
  /** Each does what must come first, and gives the call to time. */
  const calls: [string, () => Ask | Promise<Ask>][] = [
    ['`pay_x402`', () => () => tool('pay_x402', buy())],
    [
      '`send`',
      () => () =>
        tool('send', {
          to: PAY_TO,
          asset: 'USDC',
          amount: '0.01',
          idempotencyKey: randomUUID(),
          repeat: true,
        }),
    ],
    [
      '`swap`, refused',
      () => () =>
        tool('swap', { fromAsset: 'USDC', toAsset: 'ETH', amount: '1', idempotencyKey: randomUUID() }),
    ],
    [
      '`bridge`, refused',
      () => () => tool('bridge', { toNetwork: 'base', amount: '1', idempotencyKey: randomUUID() }),
    ],
    [
      '`cancel_request`',
      () => ask().then((requestId) => () => callTool(origin, asking, 'cancel_request', { requestId })),
    ],
    plain('inspect_x402', { url: `${origin}/demo/report` }),
    plain('get_approval_status', { requestId: paid }),
    plain('plan_funding', { asset: 'USDC', amount: '5000' }),
    plain('tighten_policy', { key: 'perMinute', value: '100000' }),
    ...['get_transactions', 'get_agent_policy', 'get_balance', 'get_wallets'].map((name) => plain(name)),
    ['OAuth: register', () => register],
    ['OAuth: authorize', () => authorize],
    ['OAuth: token', () => () => form('/oauth/token', { grant_type: 'refresh_token', refresh_token })],
    ['OAuth: revoke', () => () => form('/oauth/revoke', { token: 'none' })],
    ['mint a payment token', () => mint],
    ['intent: create', () => create],
    [
      'intent: confirm',
      async () => {
        const [{ id }, minted] = [await fields(create()), await (await mint()).text()];
        return () =>
          api(secretKey, `/v1/payment_intents/${id}/confirm`, {
            agent_token: /zpt_[\w-]+/.exec(minted)?.[0],
          });
      },
    ],
    [
      'intent: cancel',
      () =>
        fields(create()).then(
          ({ id }) =>
            () =>
              api(secretKey, `/v1/payment_intents/${id}/cancel`, {}),
        ),
    ],
    ['intent: retrieve', () => () => api(secretKey, `/v1/payment_intents/${sale}`)],
    ['intent: list', () => () => api(secretKey, '/v1/payment_intents')],
    shown('inbox', '/'),
    shown('approval', `/requests/${waiting}`),
    shown('request', `/requests/${paid}`),
    shown('receipt', `/requests/${paid}/receipt`),
    shown('activity', '/activity'),
    shown('spending', '/activity/spending'),
    shown('agents', '/agents'),
    shown('agent', `/agents/${agentId}`),
    shown('wallets', '/wallets'),
    shown('pass', `/passes/${passId}`),
    shown('merchant', `/merchants/${merchantId}`),
    shown('merchant set-up', `/merchants/${merchantId}/setup`),
    shown('webhooks', `/merchants/${merchantId}/webhooks`),
    shown('first run', '/start'),
    shown('connect', '/connect'),
    shown('settings', '/settings'),
    shown('sign-in settings', '/settings/sign-in'),
    shown('notifications', '/settings/notifications'),
  ];
  return { pid, calls, page, merchantId };
}

await inFreshFolder(async (folder) => {
  const [large, small] = [
    await prepare(`${folder}/large`, 1_000_000, 1000),
    await prepare(`${folder}/small`, 1000, 1),
  ];
  row('Median ms', 'small', 'large', 'ratio');
  row(...Array<string>(4).fill('---'));
  for (const [index, [name]] of small.calls.entries()) {
    const times = [[], []] as [number[], number[]];
    for (let turn = 0; turn < 2 * TURNS; turn++) {
      const ready = (turn % 2 ? large : small).calls[index]?.[1];
      if (ready) times[turn % 2]?.push(await time(await ready()));
    }
    const [few, many] = [median(times[0]), median(times[1])];
    row(name, few, many, `${(many / few).toFixed(2)}×`);
  }

  console.log();
  row('Export of 1,000,000', 'rows a second', 'MiB before', 'peak MiB');
  row(...Array<string>(4).fill('---'));
  for (const [name, path] of [
    ['activity', '/activity.csv'],
    ["a merchant's payments", `/merchants/${large.merchantId}/payments.csv`],
  ] as const) {
    const [start, before] = [performance.now(), memoryMiB(large.pid, 'VmRSS')];
    let rows = 0;
    for await (const chunk of (await large.page(path)).body as AsyncIterable<Uint8Array>)
      for (let at = chunk.indexOf(10); at >= 0; at = chunk.indexOf(10, at + 1)) rows++;
    if (rows < 1_000_000) throw new Error(`only ${rows} rows were exported`);
    row(name, rows / ((performance.now() - start) / 1000), before, memoryMiB(large.pid, 'VmHWM'));
  }

  console.log();

  await timeCommands(`${folder}/small`, `${folder}/large`);
});

import { writeFileSync } from 'node:fs';
import { text } from 'node:stream/consumers';
import { Webhook } from 'standardwebhooks';
import { mcpStatus } from '../rig/agent.ts';
import { account, balanceOf } from '../rig/anvil.ts';
import { python } from '../rig/paths.ts';
import { ASKS, AUTONOMOUS, type Sandbox } from '../rig/purser.ts';
import { type Answer, type Merchant, Shop, example } from '../rig/shop.ts';
import { expect, test } from '../rig/test.ts';

const USDC = 1_000_000;

const openShop = async (sandbox: Sandbox, body = {}) =>
  new Shop(sandbox.info.url, await sandbox.control<Merchant>('merchants', body));
const newPass = (sandbox: Sandbox, policy: object = AUTONOMOUS) =>
  sandbox.control<Record<'passId' | 'agentId' | 'agentKey', string>>('passes', { policy });
const takings = ({ info }: Sandbox, shop: Shop) =>
  balanceOf(account(info.rpcUrl, 402_402), info.asset, shop.merchant.payoutAddress);
const refusal = ({ http, error }: Answer) => [http, error?.code, error?.param];

test('a mint names what is wrong, and a key can do nothing else', async ({ sandbox }) => {
  const [shop, { passId, agentId, agentKey }] = [await openShop(sandbox), await newPass(sandbox)];
  const code = async (...args: Parameters<Shop['mint']>) => {
    const answer = await shop.mint(...args);
    expect(answer).toMatchObject({ success: false, error: expect.any(String) });
    return [answer.http, answer.errorCode];
  };
  expect(await shop.mint(agentKey, '2500000')).toEqual({
    http: 200,
    success: true,
    data: {
      paymentToken: expect.stringMatching(/^zpt_[0-9a-f]{64}$/),
      expiresAt: expect.stringMatching(/^\d{4}-.*\.\d{3}Z$/),
      merchantId: shop.merchant.merchantId,
      maxAmount: '2500000',
      network: 'testnet',
    },
  });
  for (const amount of ['2.50', '-1', '0', '999', 2.5, undefined])
    expect(await code(agentKey, amount)).toEqual([400, 'invalid_request']);
  expect(await code(agentKey, '1', {}, '')).toEqual([400, 'invalid_request']);
  expect(await code(agentKey, '1', {}, 'mainnet')).toEqual([401, 'invalid_agent_key']);
  for (const other of ['zpa_test_0', shop.merchant.secretKey, (await sandbox.agent(AUTONOMOUS)).token])
    expect(await code(other, '1')).toEqual([401, 'invalid_agent_key']);
  expect(await code(agentKey, '1', { merchantId: 1042 })).toEqual([404, 'merchant_not_found']);
  for (const amount of ['5000001', '9'.repeat(38)])
    expect(await code(agentKey, amount)).toEqual([403, 'limit_exceeded']);
  expect(await mcpStatus(sandbox.info.mcpUrl, agentKey)).toBe(401);
  expect((await new Shop(shop.url, { ...shop.merchant, secretKey: agentKey }).create(USDC)).http).toBe(401);

  for (let minted = 1; minted < 60; minted++) await shop.token(agentKey, 1000);
  expect(await code(agentKey, '1000')).toEqual([429, 'rate_limited']);
  await sandbox.control('clock', { advanceSeconds: 61 });
  expect(
    (await shop.mint(` ${agentKey}`, 1000, { merchantId: `${shop.merchant.merchantId}` }, 'Testnet')).http,
  ).toBe(200);

  for (const [route, change, refused] of [
    [`passes/${passId}`, { perPayment: '0.5' }, [403, 'limit_exceeded']],
    [`passes/${passId}`, { expiresAt: '2020-01-01T00:00:00Z' }, [403, 'pass_inactive']],
    [`passes/${passId}`, { expiresAt: null, state: 'frozen' }, [403, 'pass_inactive']],
    [`passes/${passId}`, { state: 'revoked' }, [403, 'pass_inactive']],
    ['controls', { frozen: true }, [403, 'account_frozen']],
    [
      `agents/${agentId}/policy`,
      { policy: { ...AUTONOMOUS, expiresAt: '2020-01-01T00:00:00Z' } },
      [401, 'invalid_agent_key'],
    ],
    [`agents/${agentId}/revoke`, {}, [401, 'invalid_agent_key']],
  ] as const) {
    await sandbox.control(route, change);
    expect(await code(agentKey, `${USDC}`), JSON.stringify(change)).toEqual(refused);
  }
  await expect(sandbox.control(`passes/${passId}`, { state: 'active' })).rejects.toThrow('cannot be undone');
});

test('each decline is on the intent, and charges nothing', async ({ sandbox }) => {
  const [shop, other] = [await openShop(sandbox), await openShop(sandbox)];
  type Pass = Awaited<ReturnType<typeof newPass>>;
  const declines = async (code: string, between: (pass: Pass) => unknown, amount = USDC, at = shop) => {
    const pass = await newPass(sandbox);
    const token = await shop.token(pass.agentKey, USDC);
    await between(pass);
    expect(await at.charge(token, amount)).toMatchObject({
      http: 200,
      status: 'requires_payment_method',
      last_payment_error: { code },
      payer: null,
    });
    return token;
  };
  await declines('credential_invalid', () => undefined, USDC + 1);
  await declines('credential_invalid', () => sandbox.control('clock', { advanceSeconds: 120 }));
  await declines('credential_invalid', ({ agentId }) => sandbox.control(`agents/${agentId}/revoke`));
  await declines('pass_inactive', ({ passId }) => sandbox.control(`passes/${passId}`, { state: 'frozen' }));
  await declines('limit_exceeded', ({ passId }) => sandbox.control(`passes/${passId}`, { perDay: '0.5' }));
  await declines('limit_exceeded', ({ agentId }) =>
    sandbox.control(`agents/${agentId}/policy`, {
      policy: { ...AUTONOMOUS, payees: [`${other.merchant.merchantId}`] },
    }),
  );
  await declines('account_frozen', () => sandbox.control('controls', { frozen: true }));
  await sandbox.control('controls', { frozen: false });
  await declines('terminal_limit_exceeded', () =>
    sandbox.control(`merchants/${shop.merchant.merchantId}/terminal`, { dailyCap: '999999' }),
  );
  await sandbox.control(`merchants/${shop.merchant.merchantId}/terminal`, {});
  const misplaced = await declines('credential_invalid', () => undefined, USDC, other);
  expect([await takings(sandbox, shop), await takings(sandbox, other)]).toEqual([0n, 0n]);

  // Being shown to another merchant did not spend it, and paying less than its most does.
  expect((await shop.charge(misplaced, USDC / 2)).status).toBe('succeeded');
  expect((await shop.charge(misplaced, USDC / 2)).last_payment_error?.code).toBe('credential_invalid');
  expect(await takings(sandbox, shop)).toBe(500_000n);
});

test('a wallet that is short is declined', async ({ sandbox, holder: page }) => {
  const origin = sandbox.info.url;
  await page.request.post(`${origin}/wallets`, { form: { name: 'Empty' }, headers: { origin } });
  const { wallets } = await (
    await sandbox.agent({})
  ).call<{ wallets: { walletId: string }[] }>('get_wallets');
  const [shop, { agentKey }] = [
    await openShop(sandbox),
    await newPass(sandbox, { ...AUTONOMOUS, wallets: [wallets[1]?.walletId] }),
  ];
  expect((await shop.buy(agentKey, USDC)).last_payment_error?.code).toBe('insufficient_funds');
  expect(await takings(sandbox, shop)).toBe(0n);
});

test('an approval may outlast its token, and has five minutes', async ({ sandbox }) => {
  const [shop, { agentId, agentKey }] = [await openShop(sandbox), await newPass(sandbox, ASKS)];
  const [approved, denied, ignored, withdrawn] = (await Promise.all(
    [1, 2, 3, 4].map(() => shop.buy(agentKey, USDC)),
  )) as [Answer, Answer, Answer, Answer];
  expect(approved).toMatchObject({
    status: 'requires_action',
    next_action: { type: 'payer_confirmation' },
    payer: null,
  });
  expect(refusal(await shop.confirm(approved, await shop.token(agentKey, USDC)))).toEqual([
    409,
    'payment_intent_unexpected_state',
    null,
  ]);
  await sandbox.control('clock', { advanceSeconds: 240 });
  await sandbox.control(`requests/${approved.id}/approve`);
  await sandbox.control(`requests/${denied.id}/decline`);
  await shop.call(`/v1/payment_intents/${withdrawn.id}/cancel`, { cancellation_reason: 'abandoned' });
  expect(await sandbox.control('requests')).toMatchObject({ requests: [{ paymentIntentId: ignored.id }] });
  await expect.poll(async () => (await shop.read(approved)).status).toBe('succeeded');
  await sandbox.control('clock', { advanceSeconds: 61 });
  for (const [intent, cancellation_reason] of [
    [denied, 'step_up_denied'],
    [ignored, 'step_up_expired'],
    [withdrawn, 'abandoned'],
  ] as const)
    await expect.poll(() => shop.read(intent)).toMatchObject({ status: 'canceled', cancellation_reason });

  const orphaned = await shop.buy(agentKey, USDC);
  await sandbox.control(`agents/${agentId}/revoke`);
  expect((await shop.read(orphaned)).last_payment_error?.code).toBe('credential_invalid');
  expect(await takings(sandbox, shop)).toBe(1_000_000n);
});

test('keys are idempotent, bad parameters are named, and lists page', async ({ sandbox }) => {
  const [shop, { agentKey }] = [await openShop(sandbox), await newPass(sandbox)];
  const made = await Promise.all(
    [1, 2, 3, 4].map(() => shop.create(USDC, { metadata: { order: '7' } }, 'one')),
  );
  const intent = made[0]!;
  expect(made).toEqual(Array(4).fill(intent));
  expect(intent).toMatchObject({
    object: 'payment_intent',
    amount: USDC,
    currency: 'usdc',
    metadata: { order: '7' },
    livemode: false,
  });
  for (const [answer, expected] of [
    [shop.create(USDC + 1, {}, 'one'), [400, 'idempotency_key_reused', null]],
    [shop.create(USDC, {}, ''), [400, 'idempotency_key_required', null]],
    [shop.create(2.5), [400, 'parameter_invalid', 'amount']],
    [shop.create(999), [400, 'amount_too_small', 'amount']],
    [shop.create(1e15), [400, 'amount_too_large', 'amount']],
    [shop.create(undefined), [400, 'parameter_missing', 'amount']],
    [shop.create(USDC, { ammount: 1 }), [400, 'parameter_invalid', 'ammount']],
    [shop.create(USDC, { currency: 'eur' }), [400, 'parameter_invalid', 'currency']],
    [shop.create(USDC, { terminal: 'tml_0' }), [404, 'resource_missing', 'terminal']],
    [shop.confirm(intent, '04:A2:24:B2:C1:5E:80'), [400, 'parameter_invalid', 'agent_token']],
    [(await openShop(sandbox)).read(intent), [404, 'resource_missing', null]],
    [shop.call('/v1/payment_intents?limit=101'), [400, 'parameter_invalid', 'limit']],
  ] as const)
    expect(refusal(await answer)).toEqual(expected);

  const token = await shop.token(agentKey, USDC);
  const confirmed = await Promise.all([1, 2, 3, 4].map(() => shop.confirm(intent, token, 'two')));
  expect(confirmed.map(({ status }) => status)).toEqual(Array(4).fill('succeeded'));
  expect(refusal(await shop.confirm(intent, await shop.token(agentKey, USDC), 'two'))[1]).toBe(
    'idempotency_key_reused',
  );
  expect(await takings(sandbox, shop)).toBe(1_000_000n);

  const [second, third] = [
    await shop.create(USDC, { terminal: ` ${shop.merchant.terminal.toLowerCase()}` }),
    await shop.create(`${USDC}`),
  ];
  for (const [query, ids, has_more] of [
    ['limit=2', [third, second], true],
    [`starting_after=${second.id}`, [intent], false],
    [`limit=1&ending_before=${intent.id}`, [second], true],
  ] as const)
    expect(await shop.call(`/v1/payment_intents?${query}`)).toMatchObject({
      object: 'list',
      data: ids.map(({ id }) => ({ id })),
      has_more,
    });

  await sandbox.control(`merchants/${shop.merchant.merchantId}/terminal`, { active: false });
  for (const answer of [shop.create(USDC), shop.confirm(second, await shop.token(agentKey, USDC))])
    expect(refusal(await answer)).toEqual([409, 'terminal_inactive', null]);

  const refund = await shop.call('/v1/refunds', { payment_intent: intent.id }, 'three');
  expect(refund).toMatchObject({ object: 'refund', amount: USDC, status: 'requires_action' });
  expect(refusal(await shop.call('/v1/refunds', { payment_intent: intent.id, amount: 1 }))[1]).toBe(
    'refund_unavailable',
  );
  await sandbox.control(`requests/${refund.id}/approve`);
  await expect
    .poll(() => shop.call('/v1/refunds', { payment_intent: intent.id }, 'three'))
    .toMatchObject({ id: refund.id, status: 'succeeded' });
  expect([await takings(sandbox, shop), await shop.read(intent)]).toMatchObject([
    0n,
    { amount_refunded: USDC },
  ]);
});

test('a webhook is retried with backoff under one id, until it is answered', async ({ stage, sandbox }) => {
  const received: { body: string; headers: Record<string, string> }[] = [];
  const statuses = [500, 302];
  const webhookUrl = await stage.serve((request, response) => {
    void text(request).then((body) => {
      received.push({ body, headers: request.headers as Record<string, string> });
      response.writeHead(statuses.shift() ?? 204).end();
    });
  });
  const shop = await openShop(sandbox, { webhookUrl });
  const intent = await shop.create(USDC);
  for (const [advanceSeconds, tries] of [
    [0, 1],
    [6, 2],
    [20, 2],
    [14, 3],
    [86_400, 3],
  ]) {
    await sandbox.control('clock', { advanceSeconds });
    await expect.poll(() => received.length).toBe(tries);
    // Its outcome is recorded just after it is answered.
    await new Promise((resolve) => setTimeout(resolve, 300));
  }
  await shop.confirm(intent, 'zpt_unknown');
  await expect.poll(() => received.length).toBe(4);
  await shop.call(`/v1/payment_intents/${intent.id}/cancel`, {});
  await expect.poll(() => received.length).toBe(5);
  const events = received.map(
    ({ body, headers }) =>
      new Webhook(shop.merchant.webhookSecret).verify(body, headers) as { id: string; type: string },
  );
  expect(events.map(({ type }) => type.replace('payment_intent.', ''))).toEqual([
    'created',
    'created',
    'created',
    'payment_failed',
    'canceled',
  ]);
  expect(new Set(events.map(({ id }) => id)).size).toBe(3);
  expect(events[3]).toMatchObject({
    id: received[3]?.headers['webhook-id'],
    data: { object: { id: intent.id, last_payment_error: { code: 'credential_invalid' } } },
  });
});

test("the example agent buys from the sandbox's demo seller", async ({ stage, sandbox }) => {
  const env = { PURSER_URL: sandbox.info.url, PURSER_AGENT_KEY: (await newPass(sandbox, ASKS)).agentKey };
  const agent = example(stage, 'agent', env, sandbox.info.sellerUrl);
  const waiting = async () =>
    (await sandbox.control<{ requests: { requestId: string }[] }>('requests')).requests;
  await expect.poll(waiting).toHaveLength(1);
  await sandbox.control(`requests/${(await waiting())[0]?.requestId}/approve`);
  await agent.prints(/^200 .*Calm seas/);
  expect(await (await sandbox.agent({})).balance()).toBe('999.99');
});

test('schemathesis finds no 5xx and no mismatch with the OpenAPI document', async ({ stage, sandbox }) => {
  test.slow();
  const [shop, { agentKey }] = [await openShop(sandbox), await newPass(sandbox)];
  const paid = await shop.buy(agentKey, USDC);
  // Real ids, so that calls get past "not found".
  const config = `${stage.folder()}/schemathesis.toml`;
  writeFileSync(
    config,
    `
    [dictionaries.intents]
    values = ["${paid.id}", "${(await shop.create(USDC)).id}"]
    [dictionaries.terminals]
    values = ["${shop.merchant.terminal}"]
    [dictionaries.merchants]
    values = [${shop.merchant.merchantId}]
    [parameters]
    "path.id" = { dictionary = "intents", probability = 0.7 }
    "body.payment_intent" = { dictionary = "intents", probability = 0.7 }
    "body.terminal" = { dictionary = "terminals", probability = 0.7 }
    "body.merchantId" = { dictionary = "merchants", probability = 0.7 }
    [auth.openapi.secret_key]
    bearer = "${shop.merchant.secretKey}"
    [auth.openapi.agent_key]
    api_key = "${agentKey}"
  `,
  );
  // A schema cannot say that a key has been used or an amount is too small, so a 400 for valid input is allowed.
  const options = [
    '--checks',
    'all',
    '--exclude-checks',
    'positive_data_acceptance',
    '--max-examples',
    '40',
    '--seed',
    '1',
    '--no-color',
    '--generation-database',
    'none',
  ];
  const run = stage.run(
    python('schemathesis'),
    ['--config-file', config, 'run', `${sandbox.info.url}/openapi.json`, ...options],
    {},
    stage.folder(),
  );
  expect(await run.exited, run.stdout + run.stderr).toBe(0);
  expect(run.stdout).toContain('Tested: 10');
});

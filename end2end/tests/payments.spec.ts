import type { Address } from 'viem';
import { type Payment, codes } from '../rig/agent.ts';
import { account, balanceOf } from '../rig/anvil.ts';
import { ASKS, AUTONOMOUS } from '../rig/purser.ts';
import { officialSeller } from '../rig/seller.ts';
import { expect, test } from '../rig/test.ts';

test('an autonomous payment returns its content in the same call, and a replay pays nothing', async ({
  sandbox,
}) => {
  const agent = await sandbox.agent(AUTONOMOUS);
  const paid = await agent.pay(sandbox.info.sellerUrl, { idempotencyKey: 'order-1' });
  expect(paid).toMatchObject({
    amount: '0.01',
    delivery: 'delivered',
    response: { status: 200, contentType: 'application/json' },
  });
  await agent.reaches(paid, 'SETTLED');

  expect(
    await agent.pay(sandbox.info.sellerUrl, { idempotencyKey: ' order-1 ', method: 'get' }),
  ).toMatchObject({ requestId: paid.requestId, response: paid.response });
  expect(
    (await agent.fails('pay_x402', { url: sandbox.demo('stall'), idempotencyKey: 'order-1' })).code,
  ).toBe('idempotency_key_reused');
  expect(await agent.balance()).toBe('999.99');
  expect(await agent.call('get_transactions')).toMatchObject({
    transactions: [{ requestId: paid.requestId }],
    nextCursor: null,
  });
});

test('the official seller and facilitator settle on the sandbox chain, and get the headers and body', async ({
  stage,
  sandbox,
}) => {
  const { rpcUrl, network, asset, assetName, assetVersion } = sandbox.info;
  const relayer = account(rpcUrl, Number(network.split(':')[1]));
  const seller = await officialSeller(stage, relayer, {
    amount: '4020000',
    asset,
    extra: { name: assetName, version: assetVersion },
  });
  const agent = await sandbox.agent(ASKS);

  const asked = await agent.pay(`${seller.origin}/echo`, {
    method: 'POST',
    headers: { 'X-API-Key': 'hush' },
    body: { city: 'Bergen' },
  });
  expect(await sandbox.control('requests')).toMatchObject({
    requests: [{ requestId: asked.requestId, amount: '4.02' }],
  });
  await sandbox.control(`requests/${asked.requestId}/approve`);
  expect((await agent.status(asked, { waitSeconds: 20 })).response?.body).toBe(
    '{"body":{"city":"Bergen"},"key":"hush"}',
  );
  expect(await balanceOf(relayer, asset, seller.payTo)).toBe(4_020_000n);
});

test('a seller that takes the signature and answers 500 holds the budget until the chain shows it expired', async ({
  sandbox,
}) => {
  const agent = await sandbox.agent({ ...AUTONOMOUS, perDay: '0.01' });
  const stuck = await agent.pay(sandbox.demo('error-without-collecting'));
  expect(stuck).toMatchObject({ status: 'STUCK', delivery: 'not_delivered', response: { status: 500 } });
  await sandbox.control('clock', { advanceSeconds: 30 });
  expect(codes(await agent.pay(sandbox.info.sellerUrl))).toEqual(['per_day_limit']);

  await sandbox.control('clock', { advanceSeconds: 31 });
  expect(codes(await agent.reaches(stuck, 'FAILED'))).toEqual(['seller_error', 'never_collected']);
  expect((await agent.pay(sandbox.info.sellerUrl)).delivery).toBe('delivered');
});

test('a seller that takes the money and fails is settled, undelivered, and not paid again by a retry', async ({
  sandbox,
}) => {
  const agent = await sandbox.agent(AUTONOMOUS);
  const first = await agent.reaches(await agent.pay(sandbox.demo('error-after-payment')), 'SETTLED');
  expect(first.delivery).toBe('not_delivered');
  expect((await agent.pay(sandbox.demo('error-after-payment'))).requestId).toBe(first.requestId);
  expect((await agent.pay(sandbox.demo('error-after-payment'), { repeat: true })).requestId).not.toBe(
    first.requestId,
  );
});

test('a price that rises after approval needs a new decision', async ({ sandbox }) => {
  const agent = await sandbox.agent(ASKS);
  const asked = await agent.pay(sandbox.demo('price-change'));
  await sandbox.control(`requests/${asked.requestId}/approve`);
  const again = await agent.reaches(asked, 'PENDING_APPROVAL');
  expect([again.amount, codes(again)[0], await agent.balance()]).toEqual(['0.02', 'terms_changed', '1000']);
  await sandbox.control(`requests/${asked.requestId}/approve`);
  await agent.reaches(asked, 'SETTLED');
  expect(await agent.balance()).toBe('999.98');
});

test('bad arguments and unusable sellers are errors that name the cause and use up no key', async ({
  stage,
  sandbox,
}) => {
  const agent = await sandbox.agent(AUTONOMOUS);
  const odd = await stage.serve((request, response) => {
    if (request.url === '/moved') response.writeHead(302, { location: '/elsewhere' });

    if (request.url === '/gone') return request.socket.destroy();
    response.end('free\u200b\u202e text');
  });
  const url = sandbox.info.sellerUrl;
  for (const [args, cause] of [
    [{ url: 'example.com' }, 'url must be a full address'],
    [{ url, maxAmount: '1,000' }, 'maxAmount: a comma'],
    [{ url, max_amount: '1' }, 'unknown field `max_amount`'],
    [{ url, method: 'POST', body: { id: 1e30 } }, 'Pass body as a string'],
    [{ url, body: 'x' }, 'A GET has no body'],
    [{ url, headers: { Host: 'x' } }, '“host” is set by Purser'],
    [{ url, headers: { a: 'b\r\nc: d' } }, 'line break'],
    [{ url, network: 'base' }, 'It has: sandbox'],
    [{ url, walletId: 'wal_0' }, "one of this agent's wallets"],
    [{ url: `${odd}/moved` }, 'follows no redirects'],

    [{ url: `${odd}/gone` }, 'broke off'],
  ] as const) {
    expect((await agent.fails('pay_x402', { idempotencyKey: 'key', ...args })).message).toContain(cause);
  }
  expect(await agent.pay(odd, { idempotencyKey: 'key' })).toMatchObject({
    free: true,
    response: { body: 'free text' },
  });
  const paid = await agent.pay(url, {
    idempotencyKey: 'key',
    maxAmount: 0.01,
    network: ' Sandbox',
    walletId: '',
    reason: null,
  });
  expect(paid.delivery).toBe('delivered');
});

test('a long response is read whole, a page at a time', async ({ stage, sandbox }) => {
  const content = 'é€🙂x'.repeat(9000);
  const terms = (await fetch(sandbox.info.sellerUrl)).headers.get('payment-required') ?? '';
  const seller = await stage.serve((request, response) =>
    request.headers['payment-signature']
      ? response.end(content)
      : response.writeHead(402, { 'payment-required': terms }).end(),
  );
  const agent = await sandbox.agent(AUTONOMOUS);
  const pages = [await agent.pay(seller)];
  for (let last; (last = pages.at(-1))?.response?.nextOffset;)
    pages.push(await agent.status(last, { offset: last.response.nextOffset }));
  expect(pages.map((page) => page.response?.body).join('')).toBe(content);
  expect(pages).toHaveLength(4);
});

test('the reading tools show only what is this agent’s', async ({ sandbox }) => {
  const [agent, other] = [
    await sandbox.agent({ ...ASKS, perDay: '500' }),
    await sandbox.agent({ networks: [] }),
  ];
  const inspection = await agent.call<{ offers: Payment[] }>('inspect_x402', {
    url: sandbox.info.sellerUrl,
    probeTwice: true,
  });
  expect(inspection).toMatchObject({
    stable: true,
    offers: [{ amount: '0.01', asset: 'USDC', decision: 'ask' }],
  });
  expect(await agent.call('get_agent_policy')).toMatchObject({
    policy: { perDay: '200' },
    budgets: [{ leftDay: '100' }],
  });

  const { wallets } = await agent.call<{
    wallets: [{ networks: [{ address: Address; reachable: boolean }] }];
  }>('get_wallets');
  expect(wallets[0].networks[0].reachable).toBe(true);
  await sandbox.control('faucet', { address: wallets[0].networks[0].address.toLowerCase(), amount: '0.5' });
  expect([await agent.balance(), await other.balance()]).toEqual(['1000.5', undefined]);

  const { requestId } = await agent.pay(sandbox.info.sellerUrl, { idempotencyKey: 'mine' });
  expect((await other.fails('get_approval_status', { requestId, network: 'sandbox' })).code).toBe(
    'not_found',
  );
  expect((await other.fails('get_approval_status', { idempotencyKey: 'mine' })).code).toBe('not_found');
  expect(await other.call('get_transactions')).toMatchObject({ transactions: [] });
});

import { readFileSync } from 'node:fs';
import type { Page } from '@playwright/test';
import { MONAD_TESTNET, Monad, openMerchant } from '../rig/monad.ts';
import { Deployment } from '../rig/deployment.ts';
import { freePort } from '../rig/processes.ts';
import { RECIPIENT, postgres } from '../rig/purser.ts';
import { PushService } from '../rig/push-service.ts';
import { Shop, example } from '../rig/shop.ts';
import { expect, press, test } from '../rig/test.ts';

const shot = (page: Page, name: string) =>
  page.screenshot({ path: test.info().outputPath(`${name}.png`), fullPage: true });

/** The first payment to a merchant asks, so this gets that out of the way. */
async function acquaint({ server, shop }: Monad, agentKey: string): Promise<void> {
  const first = await shop.buy(agentKey, 1_000_000);
  await server.page.goto(server.url);
  await server.page.getByRole('link', { name: /Needs you/ }).click();
  await press(server.page, 'Approve $1.00');
  await expect.poll(async () => (await shop.read(first)).status).toBe('succeeded');
}

test('an agent pays a seller by token, with a push, an approval, a webhook and then a refund', async ({
  stage,
  page,
  device,
}) => {
  const [owner, pushes, port] = [await device(), await PushService.start(stage), await freePort()];
  const origins = JSON.stringify([pushes.origin, `http://127.0.0.1:${port}`]);
  const monad = await Monad.start(stage, page, owner, `private_origins = ${origins}`);
  const { server, shop } = monad;
  const { merchantId, secretKey, terminal, payoutAddress } = shop.merchant;
  const balances = () => Promise.all([server.address, payoutAddress].map(monad.balance));
  await pushes.subscribe(page, server.url);
  const agentKey = await monad.agentKey();
  await shot(page, 'key');
  expect([agentKey, secretKey]).toEqual([
    expect.stringMatching(/^zpa_test_\w{64}$/),
    expect.stringMatching(/^zp_test_sk_\w{64}$/),
  ]);

  await owner.getByRole('link', { name: 'Webhooks' }).click();
  await owner.getByLabel('Send events to').fill('https://10.0.0.1/hooks');
  await press(owner, 'Save the address');
  await expect(owner.getByRole('alert')).toContainText('not a public https address');
  await owner.getByLabel('Send events to').fill(`http://127.0.0.1:${port}/webhooks`);
  await press(owner, 'Save the address');
  const seller = example(stage, 'seller', {
    PURSER_URL: server.url,
    PURSER_SECRET_KEY: secretKey,
    PURSER_WEBHOOK_SECRET: await owner.locator('output').innerText(),
    MERCHANT_ID: `${merchantId}`,
    TERMINAL: terminal,
    PAYOUT_ADDRESS: payoutAddress,
    PORT: `${port}`,
  });
  const resource = await seller.prints(/Selling at (\S+)\n/);
  const buy = () => example(stage, 'agent', { PURSER_URL: server.url, PURSER_AGENT_KEY: agentKey }, resource);

  await test.step('the first payment asks, and the second does not', async () => {
    const agent = buy();
    const { notification } = await pushes.titled(/^Approve/);
    expect(notification).toMatchObject({
      title: 'Approve $2.50 (test money)?',
      body: 'Research agent wants to pay the merchant “Harbour Data”',
    });
    expect(await balances()).toEqual([100_000_000n, 0n]);
    await page.goto(notification.navigate);
    await shot(page, 'approval');
    await press(page, 'Approve $2.50');
    await agent.prints(/^200 .*Freight rates/);
    const id = await seller.prints(/payment_intent.succeeded (\S+)\n/);
    for (const event of ['created', 'requires_action', 'processing'])
      await seller.prints(new RegExp(`payment_intent.${event} ${id}`));
    expect(await balances()).toEqual([97_500_000n, 2_500_000n]);
    await buy().prints(/^200 /);
    expect(await balances()).toEqual([95_000_000n, 5_000_000n]);
  });

  await test.step('the owner refunds a part, from a wallet with no gas', async () => {
    await owner.goto(`${server.url}/merchants/${merchantId}`);
    await expect(owner.getByRole('img', { name: /Takings by day.*5.00 USDC/ })).toBeVisible();
    await owner
      .getByRole('link', { name: /Deep report/ })
      .first()
      .click();
    await owner.getByLabel('Amount').fill('3');
    await press(owner, 'Review the refund');
    await expect(owner.getByRole('alert')).toContainText('At most 2.50 USDC');
    await owner.getByLabel('Amount').fill('0,75');
    await press(owner, 'Review the refund');
    await expect(owner.getByRole('heading', { name: /Harbour Data wants to refund/ })).toBeVisible();
    await shot(owner, 'refund');
    await press(owner, 'Approve $0.75');
    await seller.prints(/payment_intent.refunded/);
    expect(await balances()).toEqual([95_750_000n, 4_250_000n]);
  });

  await test.step('the export is safe in a spreadsheet', async () => {
    await shop.create(1000, { description: '=HYPERLINK("x")' });
    await owner.goto(`${server.url}/merchants/${merchantId}`);
    const [download] = await Promise.all([
      owner.waitForEvent('download'),
      owner.getByRole('link', { name: 'Download as CSV' }).click(),
    ]);
    const rows = readFileSync(await download.path(), 'utf8')
      .trim()
      .split('\n');
    expect(rows).toEqual([
      expect.stringContaining('"id","created"'),
      expect.stringContaining(`"'=HYPERLINK(""x"")"`),
      expect.stringContaining('"succeeded","2.5","0.75"'),
      expect.stringContaining('"succeeded","2.5","0"'),
    ]);
  });

  await test.step('a wallet with no gas can still withdraw and send', async () => {
    const agent = await server.autonomousAgent();
    const sent = await agent.call<{ status: string }>('send', {
      to: RECIPIENT,
      asset: 'USDC',
      amount: '0.75',
      network: 'monad-testnet',
      idempotencyKey: 'k',
      waitSeconds: 25,
    });
    expect(sent).toMatchObject({ status: 'SETTLED', fee: null });
    await page.goto(`${server.url}/wallets`);
    await page.getByRole('link', { name: 'Withdraw' }).click();
    await page.getByLabel('Amount').fill('all');
    await page.getByLabel('To address').fill(RECIPIENT);
    await press(page, 'Review');
    await press(page, 'Approve $95.00');
    await expect.poll(() => monad.balance(RECIPIENT)).toBe(95_750_000n);
    expect(await monad.relayed()).toBe(5);
    expect(await server.command('relayer')).toMatch(
      /Monad Testnet: 0\.99\d* MON, enough for about \d+ payments/,
    );
  });
  expect(await server.command('audit', 'verify')).toContain('The audit trail is sound.');
});

for (const engine of ['SQLite', 'PostgreSQL']) {
  test(`concurrent confirms and a kill settle each token exactly once, on ${engine}`, async ({
    stage,
    page,
    device,
  }) => {
    const monad = await Monad.start(
      stage,
      page,
      await device(),
      '',
      engine === 'SQLite' ? {} : { PURSER_DATABASE_URL: await postgres() },
    );
    const { server, shop } = monad;
    const agentKey = await monad.agentKey();
    await acquaint(monad, agentKey);
    const fifty = <T>(make: () => Promise<T>) => Promise.all(Array.from({ length: 50 }, make));
    const chain = async () => [await monad.balance(shop.merchant.payoutAddress), await monad.relayed()];

    const token = await shop.token(agentKey, 100_000);
    const outcomes = (await fifty(() => shop.charge(token, 100_000))).map(
      (intent) => intent.last_payment_error?.code ?? intent.status,
    );
    expect(outcomes.sort()).toEqual([...Array<string>(49).fill('credential_invalid'), 'succeeded']);
    expect(await chain()).toEqual([1_100_000n, 2]);

    expect((await fifty(() => shop.buy(agentKey, 100_000))).map(({ status }) => status)).toEqual(
      Array(50).fill('succeeded'),
    );
    expect(await chain()).toEqual([6_100_000n, 52]);

    const [intent, last] = [await shop.create(100_000), await shop.token(agentKey, 100_000)];
    const broadcast = new Promise<void>((resolve) => (monad.onBroadcast = resolve));
    const lost = shop.confirm(intent, last, 'the same key').catch(() => 'lost');
    await broadcast;
    await server.killAndRestart();
    expect([await lost, (await shop.read(intent)).status, await chain()]).toEqual([
      'lost',
      'processing',
      [6_100_000n, 52],
    ]);
    monad.onBroadcast = undefined;
    expect((await shop.confirm(intent, last, 'the same key')).status).toBe('succeeded');
    expect([await chain(), await monad.balance(server.address)]).toEqual([[6_200_000n, 53], 93_800_000n]);
  });
}

test('a confirm that outlasts its wait is a 503, and its key still gets the outcome', async ({
  stage,
  page,
  device,
}) => {
  test.slow();
  const monad = await Monad.start(stage, page, await device());
  const { shop, anvil } = monad;
  const agentKey = await monad.agentKey();
  await acquaint(monad, agentKey);
  const [intent, token] = [await shop.create(1000), await shop.token(agentKey, 1000)];
  monad.onBroadcast = () => undefined;
  expect(await shop.confirm(intent, token, 'key')).toMatchObject({
    http: 503,
    error: { code: 'request_timeout', payment_intent: { status: 'processing' } },
  });
  expect((await shop.call(`/v1/payment_intents/${intent.id}/cancel`, {})).http).toBe(409);
  monad.onBroadcast = undefined;
  expect((await shop.confirm(intent, token, 'key')).status).toBe('succeeded');

  await anvil.admin.setBalance({ address: monad.relayer, value: 0n });
  const [next, unspent] = [await shop.create(1000), await shop.token(agentKey, 1000)];
  await page.waitForTimeout(2100);
  expect(await shop.confirm(next, unspent, 'next')).toMatchObject({
    http: 503,
    error: { message: expect.stringContaining('needs funding') },
  });
  await anvil.giveGas(monad.relayer);
  expect(await shop.confirm(next, unspent, 'next')).toMatchObject({
    status: 'succeeded',
    network: MONAD_TESTNET.network,
  });
});

test('a merchant takes real money only once the operator has verified it', async ({ stage, page }) => {
  const server = await Deployment.start(stage, page, '[networks.monad]\nrpc_url = "http://127.0.0.1:1"');
  const shop = new Shop(server.url, await openMerchant(page));
  await expect(page.getByText('once this server')).toBeVisible();
  const agentKey = await Object.assign(new Monad(), { server }).agentKey();
  expect([shop.merchant.secretKey.slice(0, 11), agentKey.slice(0, 9)]).toEqual(['zp_live_sk_', 'zpa_live_']);
  const tries = async () => [
    (await shop.create(1000)).error?.code,
    (await shop.mint(agentKey, '1000', {}, 'mainnet')).errorCode,
  ];
  expect(await tries()).toEqual(['merchant_unverified', 'merchant_not_found']);
  expect(await server.command('merchant', 'verify', `${shop.merchant.merchantId}`)).toBe(
    'Harbour Data is verified.\n',
  );
  expect(await tries()).toEqual([undefined, undefined]);
  expect(await server.command('merchant', 'list')).toContain('\tverified\tHarbour Data\tMonad\t');
});

import { walletFromSeed } from '@lucid-evolution/lucid';
import { parseUnits } from 'viem';
import { type Payment, codes } from '../rig/agent.ts';
import { test } from '../rig/cardano-test.ts';
import { ADA, JUNK, USDM, newKeys } from '../rig/cardano.ts';
import { expect, press } from '../rig/test.ts';

const feesOf = (payments: Payment[]) =>
  payments.reduce((sum, { fee }) => sum + parseUnits(fee?.paid ?? '', 6), 0n);

test('ADA and USDM are sent and paid, every lovelace is counted, and the holder withdraws the rest', async ({
  page,
  scene: { cardano, seller, purser },
}) => {
  expect(purser.address).toBe(walletFromSeed(purser.phrase, { network: 'Preprod' }).address);
  const [agent, to, settled] = [await purser.autonomousAgent(), newKeys().address, [] as Payment[]];
  for (const pay of [
    () => agent.send(to, '3', 'ADA'),
    () => agent.send(to.toUpperCase(), '1,5', 'usdm'),
    ...['ada', 'usdm', 'slow'].map((route) => () => agent.pay(`${seller.origin}/${route}`)),
  ])
    settled.push(await agent.reaches(await pay(), 'SETTLED'));
  await expect
    .poll(async () => (await agent.status(settled[4] as Payment)).delivery, { timeout: 30_000 })
    .toBe('delivered');
  expect([cardano.balance(to, USDM), cardano.balance(seller.keys.address, USDM)]).toEqual([
    1_500_000n,
    500_000n,
  ]);
  expect(cardano.balance(purser.address)).toBe(195n * ADA - feesOf(settled));
  expect(JSON.stringify((await agent.send(to, '0.5', 'ADA')).reasons)).toContain('cannot send less than');
  expect(
    JSON.stringify(
      await agent.fails('send', { to: seller.contract, amount: '3', asset: 'ADA', idempotencyKey: 'k' }),
    ),
  ).toContain('script');

  for (const asset of ['USDM', 'ADA']) {
    await page.goto(`${purser.url}/wallets`);
    await page.getByRole('link', { name: 'Withdraw' }).first().click();
    await page.getByLabel(`${asset} on`).check();
    await page.getByLabel('Amount').fill('all');
    await page.getByLabel('To address').fill(to);
    await press(page, 'Review');
    await press(page, /^Approve/);
    await expect(page.getByText('Sent, and confirmed by the network.')).toBeVisible({ timeout: 30_000 });
  }
  expect([cardano.balance(to, USDM), cardano.balance(purser.address)]).toEqual([99_500_000n, 0n]);
});

test('twenty payments are in flight from one wallet, and no two share an input', async ({
  scene: { cardano, seller, purser },
}) => {
  await cardano.fund(
    purser.address,
    ...Array.from({ length: 19 }, () => ({ lovelace: 10n * ADA, [USDM]: 1_000_000n })),
  );
  const agent = await purser.autonomousAgent();
  seller.gate = expect.poll(() => seller.received.length, { timeout: 25_000 }).toBe(20);
  const paid = await Promise.all(
    Array.from({ length: 20 }, (_, index) =>
      agent.pay(`${seller.origin}/${index % 2 ? 'ada' : 'usdm'}`, { repeat: true }),
    ),
  );
  await seller.gate;
  const inputs = seller.received.flatMap(({ transaction }) => transaction.inputs);
  expect(new Set(inputs).size).toBe(inputs.length);
  const settled = await Promise.all(paid.map((payment) => agent.reaches(payment, 'SETTLED')));
  expect(cardano.balance(seller.keys.address, USDM)).toBe(2_500_000n);
  expect(cardano.balance(purser.address)).toBe(370n * ADA - feesOf(settled));
});

test('a burst from a wallet with one output waits for change, and all of it is paid', async ({
  scene: { cardano, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const paid = await Promise.all(
    Array.from({ length: 20 }, () => agent.pay(`${seller.origin}/usdm`, { repeat: true })),
  );
  await Promise.all(paid.map((payment) => agent.reaches(payment, 'SETTLED')));
  expect(cardano.balance(seller.keys.address, USDM)).toBe(5_000_000n);
});

test("change is split even when it holds a stranger's token", async ({
  scene: { cardano, seller, purser },
}) => {
  const [agent, stranger] = [await purser.autonomousAgent(), Object.keys(JUNK)[0] ?? ''];
  await cardano.fund(purser.address, { lovelace: 100n * ADA, [USDM]: 9_000_000n, [stranger]: 1n });
  // That output is touched only once the other's 100 are gone.
  for (const amount of ['40', '39', '22'])
    await agent.reaches(await agent.send(seller.keys.address, amount, 'USDM'), 'SETTLED');
  const holding = (unit: string) => cardano.utxos(purser.address).filter(({ assets }) => assets[unit]).length;
  expect(holding(USDM)).toBeGreaterThan(1);
  expect(holding(stranger)).toBe(1);
});

test('a transaction that the seller keeps holds its input and its budget until it has expired at finality', async ({
  page,
  scene: { cardano, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const kept = await agent.pay(`${seller.origin}/hoard`);
  const waiting = await agent.pay(`${seller.origin}/ada`);
  expect([waiting.status, codes(waiting)]).toEqual(['APPROVED', ['inputs_busy']]);
  await page.waitForTimeout(12_000);
  expect((await agent.status(kept)).status).toBe('STUCK');
  cardano.pass(0);
  expect(codes(await agent.reaches(kept, 'FAILED'))).toContain('never_collected');
});

import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { parseEther, parseUnits } from 'viem';
import type { Payment } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { Deployment, seeded } from '../rig/deployment.ts';
import { BINARY } from '../rig/paths.ts';
import { RECIPIENT } from '../rig/purser.ts';
import { officialSeller } from '../rig/seller.ts';
import { expect, test } from '../rig/test.ts';

const KILLS = 50;
const FUNDS = 100_000_000n;

// A rare failure here may be a race that loses money.
test.describe.configure({ retries: 0 });

test('after fifty kills under load, the ledger and the chain agree to the base unit', async ({
  stage,
  page,
}) => {
  test.setTimeout(400_000);
  const anvil = await Anvil.start(stage);
  const chain = anvil.admin;
  // A relayer each, so that the facilitators' own nonces seldom clash.
  const sellers = [
    await officialSeller(stage, await anvil.funded(), '$0.001'),
    await officialSeller(stage, await anvil.funded(), '$0.003'),
  ];
  const config = `private_origins = ${JSON.stringify(sellers.map(({ origin }) => origin))}
    [ceilings]\ndeadline_seconds = 20\n[networks.base-sepolia]\nrpc_url = "${anvil.url}"`;
  const purser = await Deployment.start(stage, page, config);
  await anvil.mint(purser.address, FUNDS);
  await anvil.giveGas(purser.address);
  const agent = await purser.autonomousAgent();

  let [isKilling, interrupted] = [true, 0];
  const answered: Payment[] = [];
  /** Makes one payment after another, each retried under its own key until it gets an answer. */
  async function caller(name: string, tool: string, args: object) {
    for (let count = 0; isKilling; count++) {
      for (let tries = 0; ; tries++) {
        const payment = await agent
          .call<Payment>(tool, { ...args, idempotencyKey: `${name}-${count}`, repeat: true })
          .catch(() => undefined);
        if (payment) {
          answered.push(payment);
          break;
        }
        interrupted += tries === 0 ? 1 : 0;
        await sleep(25);
      }
    }
  }
  const callers = [
    ...sellers.map(({ origin }, index) => caller(`buyer-${index}`, 'pay_x402', { url: `${origin}/report` })),
    caller('sender', 'send', { to: RECIPIENT, asset: 'USDC', amount: '0.007' }),
  ];
  for (let kill = 0; kill < KILLS; kill++) {
    // Every other life lasts until it has answered, so that a slow machine still gets work done between kills.
    const answers = answered.length;
    while (kill % 2 === 0 && answered.length === answers) await sleep(10);
    await sleep(100 + 400 * seeded(`kill ${kill}`));
    await purser.killAndRestart();
  }
  isKilling = false;
  await Promise.all(callers);

  async function ledger(cursor?: string): Promise<Payment[]> {
    const { transactions, nextCursor } = await agent.call<{ transactions: Payment[]; nextCursor?: string }>(
      'get_transactions',
      { limit: 100, cursor },
    );
    return [...transactions, ...(nextCursor ? await ledger(nextCursor) : [])];
  }
  const isOpen = ({ status }: Payment) => !['SETTLED', 'FAILED', 'REJECTED'].includes(status);
  await expect.poll(async () => (await ledger()).filter(isOpen).length, { timeout: 120_000 }).toBe(0);

  const rows = await ledger();
  const settled = rows.filter(({ status }) => status === 'SETTLED');
  const total = (payments: Payment[]) =>
    payments.reduce((sum, { amount }) => sum + parseUnits(amount, 6), 0n);
  console.log(
    `${KILLS} kills interrupted ${interrupted} calls; ${settled.length} of ${rows.length} requests settled`,
  );
  expect(interrupted).toBeGreaterThanOrEqual(KILLS / 2);
  expect(rows.map(({ requestId }) => requestId).sort()).toEqual(
    answered.map(({ requestId }) => requestId).sort(),
  );
  for (const payee of [...sellers.map(({ payTo }) => payTo), RECIPIENT] as const) {
    const paid = total(settled.filter((row) => row.payee === payee));
    expect(paid).toBeGreaterThan(0n);
    expect(await balanceOf(chain, BASE_SEPOLIA.usdc, payee)).toBe(paid);
  }
  expect(await balanceOf(chain, BASE_SEPOLIA.usdc, purser.address)).toBe(FUNDS - total(settled));
  const fees = rows.reduce((sum, { fee }) => sum + parseEther(fee?.paid ?? '0'), 0n);
  expect(await chain.getBalance({ address: purser.address })).toBe(parseEther('1') - fees);
  expect(await agent.call('get_balance')).toMatchObject({ balances: [{ held: '0' }, { held: '0' }] });
  expect(
    await stage.run(BINARY, ['audit', 'verify', '--config', path.join(purser.folder, 'purser.toml')]).exited,
  ).toBe(0);
});

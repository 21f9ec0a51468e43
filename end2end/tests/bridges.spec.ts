import type { Hash } from 'viem';
import { type Agent, type Payment, codes } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { Cctp, RECEIVE, TRANSMITTER } from '../rig/cctp.ts';
import { Deployment } from '../rig/deployment.ts';
import { type Seller, officialSeller } from '../rig/seller.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { test as base, expect, press } from '../rig/test.ts';
import { Uniswap } from '../rig/uniswap.ts';

const { usdc, eurc } = BASE_SEPOLIA;
const FUJI_USDC = '0x5425890298aed601595a70AB815c96711a31Bc65';
const states = ({ steps }: Payment) => steps?.map(({ action, state }) => `${action} ${state}`);
const bridge = (agent: Agent, network: string, toNetwork: string, amount = '20') =>
  agent.call<Payment>('bridge', {
    network,
    toNetwork,
    amount,
    idempotencyKey: crypto.randomUUID(),
    repeat: true,
  });
const becomes = (agent: Agent, payment: Payment, code: string) =>
  expect.poll(async () => codes(await agent.status(payment)), { timeout: 45_000 }).toContain(code);

const test = base.extend<{
  scene: { near: Anvil; far: Anvil; uniswap: Uniswap; cctp: Cctp; seller: Seller; purser: Deployment };
}>({
  /** The wallet holds 100 USDC on Fuji, and the seller wants 10 EURC on Base Sepolia. */
  scene: async ({ stage, page }, use) => {
    const [near, far] = [await Anvil.start(stage), await Anvil.start(stage, 43113)];
    await near.placeToken(eurc, 'EURC', 'EUR');
    await far.placeToken(FUJI_USDC, 'USD Coin', 'USD');
    const uniswap = await Uniswap.place(near);
    await uniswap.addPool(500, [eurc, 10n ** 12n], [usdc, 11n * 10n ** 11n]);
    const cctp = await Cctp.start(stage, [
      { anvil: near, domain: 6, usdc },
      { anvil: far, domain: 1, usdc: FUJI_USDC },
    ]);
    const seller = await officialSeller(stage, await near.funded(), {
      amount: '10000000',
      asset: eurc,
      extra: { name: 'EURC', version: '2' },
    });
    const config = `private_origins = ["${seller.origin}", "${cctp.url}"]\n[exchanges]\nattestation_url = "${cctp.url}"
      [networks.base-sepolia]\nrpc_url = "${near.url}"\npoll_seconds = 1\n[networks.avalanche-fuji]\nrpc_url = "${far.url}"\npoll_seconds = 1`;
    const purser = await Deployment.start(stage, page, config);
    await far.mint(purser.address, 100_000_000n, FUJI_USDC);
    for (const anvil of [near, far]) await anvil.giveGas(purser.address);
    await use({ near, far, uniswap, cctp, seller, purser });
    expect(purser.program.stderr).not.toMatch(/ERROR|panicked/);
  },
});

for (const isKilled of [false, true]) {
  test(`bridge, swap and pay complete under one approval${isKilled ? ', with the process killed at each step' : ''}`, async ({
    page,
    scene: { near, far, seller, purser },
  }) => {
    const agent = await purser.autonomousAgent();
    const asked = await agent.pay(`${seller.origin}/report`);
    await page.goto(asked.approvalUrl);
    await expect(page.getByText(/^The route: .*, up to \$[\d.]+ more$/)).toBeInViewport();
    if (!isKilled) await inspectOnEveryScreen(page, 'approval');
    await purser.approve(asked);
    const seen = new Set<string>();
    await expect
      .poll(
        async () => {
          const now = await agent.status(asked);
          if (!seen.has(String(states(now))) && isKilled) await purser.killAndRestart();
          seen.add(String(states(now)));
          return [now.status, now.delivery];
        },
        { timeout: 150_000, intervals: [20] },
      )
      // A kill can lose the seller's answer, which it gives only once.
      .toEqual(['SETTLED', isKilled ? expect.stringMatching(/^(not_)?delivered$/) : 'delivered']);

    const paid = await agent.status(asked);
    expect(states(paid)).toEqual(
      ['allow', 'burn', 'mint', 'allow', 'swap', 'pay'].map((action) => `${action} done`),
    );
    expect(seen.size).toBeGreaterThan(6);
    expect(await balanceOf(near.admin, eurc, seller.payTo)).toBe(10_000_000n);
    expect(await balanceOf(far.admin, FUJI_USDC, purser.address)).toBeGreaterThan(88_900_000n);
    expect(await balanceOf(near.admin, usdc, purser.address)).toBe(0n);
    expect(
      await Promise.all(
        [far, near].map(({ admin }) => admin.getTransactionCount({ address: purser.address })),
      ),
    ).toEqual([2, 3]);
    await page.goto(asked.approvalUrl);
    await page.screenshot({ path: test.info().outputPath('done.png'), fullPage: true });
  });
}

test('burned money is in transit, and is minted in spite of a freeze, a restart and an expired attestation', async ({
  page,
  scene: { near, cctp, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const asked = await agent.pay(`${seller.origin}/report`);
  [cctp.isSlow, cctp.isExpired] = [true, true];
  await purser.approve(asked);
  await becomes(agent, asked, 'in_transit');
  await page.screenshot({ path: test.info().outputPath('transit.png'), fullPage: true });
  expect(JSON.stringify(await agent.call('get_balance'))).toMatch(/"inTransit":"11\.0/);
  await page.goto(`${purser.url}/wallets`);
  await expect(page.getByText(/11\.0\d+ USDC in transit/)).toBeVisible();
  await page.goto(`${purser.url}/settings`);
  await press(page, /^Freeze/);
  await expect(page.getByRole('button', { name: /^Unfreeze/ })).toBeVisible();
  await purser.killAndRestart();
  cctp.isSlow = false;

  const partial = await agent.reaches(asked, 'PARTIAL');
  expect([codes(partial), cctp.reattested]).toEqual([['account_frozen', 'stopped_partway'], 1]);
  expect(partial.reasons[1]?.message).toMatch(/11\.0\d+ USDC on Base Sepolia/);
  expect(await balanceOf(near.admin, usdc, purser.address)).toBeGreaterThan(11_000_000n);
  expect(JSON.stringify(await agent.call('get_balance'))).not.toMatch(/"(inTransit|held)":"(?!0")/);
  await page.goto(asked.approvalUrl);
  await inspectOnEveryScreen(page, 'partial');
});

test('a mint waits for gas, and nothing is burned for a swap whose price has gone', async ({
  scene: { near, far, uniswap, cctp, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const late = await agent.pay(`${seller.origin}/report`);
  await near.admin.waitForTransactionReceipt({
    hash: await (await uniswap.stranger(500, usdc, eurc, 10n ** 10n))(),
  });
  await purser.approve(late);
  expect(codes(await agent.reaches(late, 'FAILED'))).toEqual(['would_fail']);
  expect(await far.admin.getTransactionCount({ address: purser.address })).toBe(0);

  cctp.isSlow = true;
  const asked = await bridge(agent, 'avalanche-fuji', 'base-sepolia');
  await purser.approve(asked);
  await becomes(agent, asked, 'in_transit');
  await near.admin.setBalance({ address: purser.address, value: 1n });
  cctp.isSlow = false;
  await becomes(agent, asked, 'insufficient_gas');
  await near.giveGas(purser.address);
  await agent.reaches(asked, 'SETTLED');
  expect(await balanceOf(near.admin, usdc, purser.address)).toBe(20_000_000n);
});

test('a bridge needs gas on the far side, pays for speed within the slippage, and takes a mint that somebody else made', async ({
  scene: { near, far, cctp, purser },
}) => {
  const agent = await purser.autonomousAgent();
  await near.mint(purser.address, 30_000_000n);
  const stranded = await bridge(agent, 'Base Sepolia', 'avalanche fuji');
  await purser.approve(stranded);
  await far.admin.setBalance({ address: purser.address, value: 0n });
  expect(codes(await agent.reaches(stranded, 'FAILED'))).toEqual(['insufficient_gas']);
  expect(codes(await bridge(agent, 'base-sepolia', 'avalanche-fuji'))).toEqual(['insufficient_gas']);
  expect(codes(await bridge(agent, 'base-sepolia', 'base'))).toEqual(['no_route']);
  expect(await balanceOf(near.admin, usdc, purser.address)).toBe(30_000_000n);

  await far.giveGas(purser.address);
  cctp.isSlow = true;
  const asked = await bridge(agent, 'base-sepolia', 'avalanche-fuji');
  await purser.approve(asked);
  await becomes(agent, asked, 'in_transit');
  const { message, attestation } = await cctp.attest(
    6,
    (await agent.status(asked)).steps?.[1]?.transaction as Hash,
  );
  await far.write(RECEIVE, TRANSMITTER, 'receiveMessage', [message, attestation]);
  cctp.isSlow = false;
  await agent.reaches(asked, 'SETTLED');
  expect(await balanceOf(far.admin, FUJI_USDC, purser.address)).toBe(119_996_880n);
  expect(await far.admin.getTransactionCount({ address: purser.address })).toBe(0);
});

test('a restored server finds a burn that its backup never knew of, and mints it', async ({
  scene: { near, cctp, purser },
}) => {
  const [agent, backup] = [await purser.autonomousAgent(), await purser.backup()];
  const asked = await bridge(agent, 'avalanche-fuji', 'base-sepolia');
  cctp.isSlow = true;
  await purser.approve(asked);
  await becomes(agent, asked, 'in_transit');
  await purser.loseAndRestore(backup);
  cctp.isSlow = false;
  await purser.reckoned();
  await expect
    .poll(() => balanceOf(near.admin, usdc, purser.address), { timeout: 45_000 })
    .toBeGreaterThan(19_900_000n);
});

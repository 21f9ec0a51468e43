import { type Hash, erc20Abi, parseEther, parseUnits } from 'viem';
import { type Payment, codes } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { Deployment } from '../rig/deployment.ts';
import { AUTONOMOUS } from '../rig/purser.ts';
import { type Seller, officialSeller } from '../rig/seller.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { test as base, expect, press } from '../rig/test.ts';
import { ROUTER, Uniswap, WRAPPED } from '../rig/uniswap.ts';

const { usdc, eurc } = BASE_SEPOLIA;
const MILLION = 10n ** 12n;
const states = ({ steps }: Payment) => steps?.map(({ action, state }) => `${action} ${state}`);
const gasOf = ({ steps = [] }: Payment) =>
  steps.reduce((sum, { fee }) => sum + parseEther(fee?.paid ?? '0'), 0n);

const test = base.extend<{ scene: { anvil: Anvil; uniswap: Uniswap; seller: Seller; purser: Deployment } }>({
  scene: async ({ stage, page }, use) => {
    const anvil = await Anvil.start(stage);
    await anvil.placeToken(eurc, 'EURC', 'EUR');
    const uniswap = await Uniswap.place(anvil);
    for (const fee of [3000, 500]) await uniswap.addPool(fee, [eurc, MILLION], [usdc, (MILLION * 11n) / 10n]);
    const price = { amount: '10000000', asset: eurc, extra: { name: 'EURC', version: '2' } };
    const seller = await officialSeller(stage, await anvil.funded(), price);
    const purser = await Deployment.start(
      stage,
      page,
      `private_origins = ["${seller.origin}"]\n[networks.base-sepolia]\nrpc_url = "${anvil.url}"`,
    );
    await anvil.mint(purser.address, 100_000_000n);
    await use({ anvil, uniswap, seller, purser });
    expect(purser.program.stderr).not.toMatch(/ERROR|panicked/);
  },
});

test('a swap takes the best pool, delivers at least its minimum and leaves no allowance', async ({
  page,
  scene: { anvil, purser },
}) => {
  const agent = await purser.autonomousAgent();
  expect(codes(await agent.swap('11', 'USDC', 'EURC'))).toEqual(['insufficient_gas']);
  await anvil.giveGas(purser.address);
  expect(codes(await agent.swap('11', 'USDC', 'EURC', { slippageBps: 51 }))).toEqual(['slippage_limit']);
  expect(codes(await agent.swap('51', 'USDC', 'EURC'))).toContain('per_payment_limit');
  expect(codes(await agent.swap('1', 'USDC', 'ETH'))).toEqual(['no_route']);

  // Each sets the same allowance, so they take turns.
  const asked = [
    await agent.swap('11,00', 'usdc', ' eurc'),
    await agent.swap('5.5', 'USDC', 'EURC', { slippageBps: 0 }),
  ];
  await page.goto(asked[0]?.approvalUrl ?? '');
  await expect(page.getByText(/At least 9\.94\d+ EURC/)).toBeVisible();
  await inspectOnEveryScreen(page, 'swap');
  const other = await agent.swap('2.2', 'USDC', 'EURC');
  for (const each of [asked[0] as Payment, other]) await purser.approve(each);
  const done = [await agent.reaches(asked[0] as Payment, 'SETTLED'), await agent.reaches(other, 'SETTLED')];
  expect(done.map(states)).toEqual(Array(2).fill(['allow done', 'swap done']));
  expect(await balanceOf(anvil.admin, eurc, purser.address)).toBeGreaterThan(11_990_000n);
  expect(await balanceOf(anvil.admin, usdc, purser.address)).toBe(86_800_000n);
  expect(
    await anvil.admin.readContract({
      address: usdc,
      abi: erc20Abi,
      functionName: 'allowance',
      args: [purser.address, ROUTER],
    }),
  ).toBe(0n);

  // Those two moved the price, and this one allowed for no slippage at all.
  await purser.approve(asked[1] as Payment);
  expect(JSON.stringify((await agent.reaches(asked[1] as Payment, 'FAILED')).reasons)).toContain(
    'the price has moved',
  );
});

test('the coin is swapped both ways, through one hop, and a pool far from the feed is refused', async ({
  scene: { anvil, uniswap, purser },
}) => {
  await uniswap.addPool(500, [WRAPPED, parseEther('100')], [usdc, 300_000_000_000n]);
  await anvil.giveGas(purser.address);
  const agent = await purser.autonomousAgent();
  const swap = async (amount: string, from: string, to: string) => {
    const asked = await agent.swap(amount, from, to);
    await purser.approve(asked);
    return agent.reaches(asked, 'SETTLED');
  };
  const bought = await swap('0.011', 'ETH', 'EURC');
  expect(states(bought)).toEqual(['swap done']);
  expect(await balanceOf(anvil.admin, eurc, purser.address)).toBeGreaterThan(29_950_000n);
  const sold = await swap('22', 'EURC', 'ETH');
  const least = parseEther(sold.steps?.[1]?.leastOut ?? '');
  expect(least).toBeGreaterThan(parseEther('0.008'));
  expect(await anvil.admin.getBalance({ address: purser.address })).toBeGreaterThan(
    parseEther('0.989') + least - gasOf(bought) - gasOf(sold),
  );

  await anvil.admin.waitForTransactionReceipt({
    hash: await (await uniswap.stranger(500, usdc, WRAPPED, 30_000_000_000n))(),
  });
  expect(codes(await agent.swap('10', 'USDC', 'ETH'))).toEqual(['poor_rate']);
});

test('a price that moves under a signed swap reverts it, at the cost of gas alone', async ({
  scene: { anvil, uniswap, purser },
}) => {
  const chain = anvil.admin;
  await anvil.giveGas(purser.address);
  const [agent, trade] = [
    await purser.autonomousAgent(),
    await uniswap.stranger(500, usdc, eurc, MILLION / 20n),
  ];
  const asked = await agent.swap('11', 'USDC', 'EURC');
  await chain.setIntervalMining({ interval: 0 });
  await chain.setAutomine(false);
  await purser.approve(asked);
  const isWaiting = () => expect.poll(async () => (await chain.getTxpoolStatus()).pending).toBe(1);
  await isWaiting();
  await chain.mine({ blocks: 4, interval: 0 });
  await isWaiting();
  await trade();
  await chain.setIntervalMining({ interval: 1 });

  const failed = await agent.reaches(asked, 'FAILED');
  expect([codes(failed), states(failed)]).toEqual([['reverted'], ['allow done', 'swap failed']]);
  expect((await chain.getTransactionReceipt({ hash: failed.transaction as Hash })).status).toBe('reverted');
  expect(await balanceOf(chain, usdc, purser.address)).toBe(100_000_000n);
  expect(await chain.getBalance({ address: purser.address })).toBe(parseEther('1') - gasOf(failed));
});

test('a price in EURC is paid from USDC under one approval, and counts once', async ({
  page,
  scene: { anvil, seller, purser },
}) => {
  const [agent, url] = [await purser.autonomousAgent(), `${seller.origin}/report`];
  await expect.poll(() => agent.balance()).toBe('100');
  expect(await agent.call('plan_funding', { asset: 'EURC', amount: '10' })).toMatchObject({
    missing: '10',
    routes: [{ fromAsset: 'USDC', blockedBy: [{ code: 'insufficient_gas' }] }],
  });
  expect(codes(await agent.pay(url))).toEqual(['insufficient_funds']);
  await anvil.giveGas(purser.address);
  await anvil.mint(purser.address, 4_000_000n, eurc);
  await page.waitForTimeout(2100);
  expect(await agent.call('plan_funding', { asset: 'EURC', amount: '10' })).toMatchObject({
    available: '4',
    missing: '6',
    routes: [
      { fromAsset: 'USDC', blockedBy: [], steps: [{ action: 'allow' }, { leastOut: '6' }] },
      { fromAsset: 'ETH', blockedBy: [{ code: 'no_route' }] },
    ],
  });
  expect(await agent.call('inspect_x402', { url })).toMatchObject({ offers: [{ decision: 'ask' }] });

  const asked = await agent.pay(url);
  await page.goto(asked.approvalUrl);
  await expect(page.getByText('Approve, and allow more')).toHaveCount(0);
  await page.screenshot({ path: test.info().outputPath('funded.png'), fullPage: true });
  await purser.approve(asked);
  const paid = await agent.reaches(asked, 'SETTLED');
  expect([paid.delivery, states(paid)]).toEqual(['delivered', ['allow done', 'swap done', 'pay done']]);
  expect(await balanceOf(anvil.admin, eurc, seller.payTo)).toBe(10_000_000n);
  expect(parseUnits(paid.steps?.[1]?.amount ?? '', 6)).toBeLessThan(6_640_000n);

  // The price, 0.04 of slippage, and gas at $3,000.
  const used = async () =>
    Number(/"usedDay":"([\d.]+)"/.exec(JSON.stringify(await agent.call('get_agent_policy')))?.[1]);
  await expect.poll(used).toBeCloseTo(11.037 + Number(gasOf(paid)) * 3e-15, 2);
  const { receipt } = await agent.status(paid, { receipt: true });
  expect(await purser.verify(receipt)).toContain('On the way: Swap');

  await page.goto(`${purser.url}/agents`);
  await page.getByRole('link', { name: /Research assistant/ }).click();
  await page.getByLabel('Ask to swap').uncheck();
  await press(page, 'Save policy');
  await expect(page.getByText('Policy saved.')).toBeVisible();
  expect(codes(await agent.pay(url, { repeat: true }))).toEqual(['insufficient_funds']);
});

test('the sandbox says that it has no exchange', async ({ sandbox }) => {
  const agent = await sandbox.agent({ ...AUTONOMOUS, protocols: ['x402', 'swap', 'bridge'] });
  const plan = await agent.call<Payment>('plan_funding', { asset: 'USDC', amount: '5000' });
  expect(plan.reasons).toEqual([{ code: 'no_route', message: expect.stringContaining('has no exchange') }]);
  expect(codes(await agent.swap('1', 'USDC', 'ETH'))).toEqual(['no_route']);
});

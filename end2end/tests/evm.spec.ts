import { type Address, type Hash, formatEther, parseEther } from 'viem';
import { codes } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { Deployment } from '../rig/deployment.ts';

import { RECIPIENT } from '../rig/purser.ts';
import { officialV1Seller } from '../rig/seller-v1.ts';
import { officialSeller } from '../rig/seller.ts';

import { expect, press, test } from '../rig/test.ts';

const { usdc, eurc } = BASE_SEPOLIA;
const on = (network: string, anvil: Anvil) => `[networks.${network}]\nrpc_url = "${anvil.url}"`;

test('the official v1 and v2 sellers are paid in USDC and in EURC', async ({ stage, page }) => {
  const anvil = await Anvil.start(stage);
  await anvil.placeToken(eurc, 'EURC', 'EUR');
  const [relayer, domain] = [await anvil.funded(), { name: 'EURC', version: '2' }];
  const sales = [
    [await officialSeller(stage, relayer, '$4.02'), usdc, 4_020_000n, '4.02'],
    [
      await officialSeller(stage, relayer, { amount: '1210000', asset: eurc, extra: domain }),
      eurc,
      1_210_000n,
      '1.331',
    ],
    [await officialV1Seller(stage, relayer, '$0.25'), usdc, 250_000n, '0.25'],
    [
      await officialV1Seller(stage, relayer, {
        amount: '2000000',
        asset: { address: eurc, decimals: 6, eip712: domain },
      }),
      eurc,
      2_000_000n,
      '2.2',
    ],
  ] as const;
  const purser = await Deployment.start(
    stage,
    page,
    `private_origins = ${JSON.stringify(sales.map(([seller]) => seller.origin))}\n${on('base-sepolia', anvil)}`,
  );
  for (const token of [usdc, eurc]) await anvil.mint(purser.address, 10_000_000n, token);
  const agent = await purser.autonomousAgent();

  for (const [seller, token, units, value] of sales) {
    const paid = await agent.pay(`${seller.origin}/report`);
    expect(paid).toMatchObject({ delivery: 'delivered', value });
    await agent.reaches(paid, 'SETTLED');
    expect(await balanceOf(relayer, token, seller.payTo)).toBe(units);
  }
});

test('tokens and coins are sent, a slow transfer is recalled, and the holder withdraws the rest', async ({
  stage,
  page,
}) => {
  const anvil = await Anvil.start(stage);
  const chain = anvil.admin;
  const purser = await Deployment.start(
    stage,
    page,
    `[ceilings]\ndeadline_seconds = 10\n${on('base-sepolia', anvil)}`,
  );
  await anvil.mint(purser.address, 100_000_000n);
  const agent = await purser.autonomousAgent();
  expect(codes(await agent.send(RECIPIENT, '1'))).toEqual(['insufficient_gas']);
  // EURC has no contract on this chain, so its balance is unknown rather than zero.
  expect(await agent.call('get_balance')).toMatchObject({ unread: [{ asset: 'EURC' }] });

  await anvil.giveGas(purser.address);
  const coinsBefore = await chain.getBalance({ address: RECIPIENT });
  const sent = await Promise.all([
    ...[1, 2, 3, 4].map(() => agent.send(RECIPIENT, '1.5')),
    agent.send(RECIPIENT, '0.001', 'ETH'),
  ]);
  const settled = await Promise.all(sent.map((request) => agent.reaches(request, 'SETTLED')));
  const fees = settled.reduce((sum, { fee }) => sum + parseEther(fee?.paid ?? ''), 0n);
  expect(await balanceOf(chain, usdc, RECIPIENT)).toBe(6_000_000n);
  expect((await chain.getBalance({ address: RECIPIENT })) - coinsBefore).toBe(parseEther('0.001'));
  expect(await chain.getBalance({ address: purser.address })).toBe(parseEther('0.999') - fees);

  await chain.setIntervalMining({ interval: 0 });
  await chain.setAutomine(false);
  const slow = await agent.send(RECIPIENT, '2');
  await expect.poll(async () => codes(await agent.status(slow)), { timeout: 30_000 }).toEqual(['recalled']);
  await expect.poll(async () => JSON.stringify(await chain.getTxpoolContent())).toContain('"input":"0x"');
  await chain.setIntervalMining({ interval: 1 });
  const recalled = await agent.reaches(slow, 'FAILED');
  expect(await chain.getTransaction({ hash: recalled.transaction as Hash })).toMatchObject({
    nonce: 5,
    value: 0n,
    to: purser.address.toLowerCase(),
  });

  await page.goto(`${purser.url}/wallets`);
  await page.getByRole('link', { name: 'Withdraw' }).click();
  await page.getByLabel('Amount').fill('all');
  await page.getByLabel('To address').fill(RECIPIENT.replace('C8', 'C9'));
  await press(page, 'Review');
  await expect(page.getByRole('alert')).toContainText('checksum');
  await page.getByLabel('To address').fill(RECIPIENT);
  await press(page, 'Review');
  await press(page, 'Approve $94.00');
  await expect(page.getByText('Sent, and confirmed by the network.')).toBeVisible({ timeout: 30_000 });
  expect(await balanceOf(chain, usdc, RECIPIENT)).toBe(100_000_000n);
});

test('on Monad the whole gas limit counts, at a price from the feed, and a wrong chain is not trusted', async ({
  stage,
  page,
}) => {
  const anvil = await Anvil.start(stage, 143);
  const [chain, token, address] = [
    anvil.admin,
    '0x754704Bc059F8C67012fEd69BC8A327a5aafb603',
    '0xBcD78f76005B7515837af6b50c7C52BCf73822fb',
  ] as const;
  await anvil.placeToken(token, 'USDC', 'USD');
  const report = async (pair: string, ageHours: number) => {
    await anvil.setFeed(address, pair, 2, ageHours);
    await page.waitForTimeout(1100);
  };
  const purser = await Deployment.start(stage, page, `${on('monad', anvil)}\n${on('avalanche', anvil)}`);
  await anvil.mint(purser.address, 10_000_000n, token);
  await anvil.giveGas(purser.address);
  const agent = await purser.autonomousAgent();
  const send = (amount: string, asset: string, network = 'monad') =>
    agent.call<Awaited<ReturnType<typeof agent.send>>>('send', {
      to: RECIPIENT as Address,
      amount,
      asset,
      network,
      idempotencyKey: crypto.randomUUID(),
    });

  expect(JSON.stringify((await send('1', 'USDC', 'avalanche')).reasons)).toContain(
    'serves chain 143, not chain 43114',
  );
  for (const [pair, ageHours] of [
    ['MON / USD', 26],
    ['BTC / USD', 0],
  ] as const) {
    await report(pair, ageHours);
    expect(codes(await send('0.5', 'MON'))).toEqual(['price_unavailable']);
  }
  await report('MON / USD', 1);
  expect(await send('0.5', 'MON')).toMatchObject({ status: 'SUBMITTED', value: '1' });

  const { transaction, fee } = await agent.reaches(await send('1', 'USDC'), 'SETTLED');
  const hash = transaction as Hash;
  const [{ gas }, { gasUsed, effectiveGasPrice }] = [
    await chain.getTransaction({ hash }),
    await chain.getTransactionReceipt({ hash }),
  ];
  expect(gas).toBeGreaterThan(gasUsed);
  expect(fee?.paid).toBe(formatEther(gas * effectiveGasPrice));
});

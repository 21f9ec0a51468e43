import { getApproveInstruction } from '@solana-program/token';
import { address, createNoopSigner } from '@solana/kit';
import { parseUnits } from 'viem';
import { codes } from '../rig/agent.ts';
import { Anvil } from '../rig/anvil.ts';
import { Deployment } from '../rig/deployment.ts';
import { Jupiter, moveSol, moveTokens } from '../rig/jupiter.ts';
import { DEVNET, MAINNET, Solana, tokenAccount } from '../rig/solana.ts';
import { test as base, expect } from '../rig/test.ts';

const [usdc, eurc, network] = [MAINNET.usdc, DEVNET.eurc, 'solana'];

const test = base.extend<{
  scene: { solana: Solana; jupiter: Jupiter; purser: Deployment; wallet: ReturnType<typeof address> };
}>({
  scene: async ({ stage, page }, use) => {
    const [solana, feeds] = [await Solana.start(stage), await Anvil.start(stage, 8453)];
    solana.genesis = MAINNET.genesis;
    await feeds.setFeed('0x975043adBb80fc32276CbF9Bbcfd4A601a12462D', 'SOL / USD', 150);
    await feeds.setFeed('0xc91D87E81faB8f93699ECf7Ee9B44D11e1D53F0F', 'EUR / USD', 1.1);
    const jupiter = await Jupiter.start(stage, solana);
    const config = `private_origins = ["${jupiter.url}"]\n[exchanges]\njupiter_url = "${jupiter.url}"\njupiter_key = "key"
      [networks.base]\nrpc_url = "${feeds.url}"\n[networks.solana]\nrpc_url = "${solana.url}"`;
    const purser = await Deployment.start(stage, page, config);
    const wallet = address((await page.locator('code').last().textContent()) ?? '');
    await solana.setTokens(wallet, 100_000_000n, usdc);
    solana.giveSol(wallet);
    await use({ solana, jupiter, purser, wallet });
  },
});

test('tokens and SOL are swapped through Jupiter, and every lamport is counted', async ({
  scene: { solana, jupiter, purser, wallet },
}) => {
  const agent = await purser.autonomousAgent();
  let fees = 0n;
  for (const [amount, from, to] of [
    ['11', 'USDC', 'EURC'],
    ['0.1', 'SOL', 'USDC'],
    ['3', 'USDC', 'SOL'],
  ] as const) {
    const asked = await agent.swap(amount, from, to, { network });
    await purser.approve(asked);
    fees += parseUnits((await agent.reaches(asked, 'SETTLED')).steps?.[0]?.fee?.paid ?? '', 9);
  }
  expect([await solana.tokens(wallet, usdc), await solana.tokens(wallet, eurc)]).toEqual([
    101_000_000n,
    10_000_000n,
  ]);
  expect(solana.sol(wallet)).toBe(920_000_000n - fees);
  expect(jupiter.calls.map(({ key }) => key)).toEqual(Array(6).fill('key'));
});

test('instructions that would move anything else, or pay too little, are never signed', async ({
  scene: { solana, jupiter, purser, wallet },
}) => {
  const agent = await purser.autonomousAgent();
  await solana.setTokens(wallet, 5_000_000n, eurc);
  const [dollars, euros, thief] = [
    await tokenAccount(wallet, usdc),
    await tokenAccount(wallet, eurc),
    jupiter.pool,
  ];
  const tricks: [Jupiter['mischief'], string][] = [
    [{ beside: moveSol(wallet, thief, 1n) }, 'no part of a swap'],
    [{ inside: moveTokens(dollars, await tokenAccount(thief, usdc), wallet, 1n) }, 'more than was approved'],
    [{ inside: moveTokens(euros, await tokenAccount(thief, eurc), wallet, 1n) }, 'more than was approved'],
    [{ inside: moveSol(wallet, thief, 1_000_000n) }, 'more than was approved'],
    [
      {
        inside: getApproveInstruction({
          source: dollars,
          delegate: thief,
          owner: createNoopSigner(wallet),
          amount: 1n,
        }),
      },
      'more than was approved',
    ],
    [{ staysWrapped: true }, 'more than was approved'],
    [{ paid: 990n }, 'less than its minimum'],
  ];
  for (const [mischief, words] of tricks) {
    jupiter.mischief = mischief;
    const asked = await agent.swap('3', 'USDC', 'SOL', { network });
    await purser.approve(asked);
    expect(JSON.stringify((await agent.reaches(asked, 'FAILED')).reasons)).toContain(words);
  }
  expect(solana.included).toEqual([]);
});

test('the chain enforces the minimum when the program pays less than it did in the simulation', async ({
  scene: { solana, jupiter, purser, wallet },
}) => {
  const agent = await purser.autonomousAgent();
  const asked = await agent.swap('11', 'USDC', 'EURC', { network });
  solana.drops = true;
  await purser.approve(asked);
  await agent.reaches(asked, 'SUBMITTED');
  [jupiter.mischief, solana.drops] = [{ paid: 990n }, false];
  expect(codes(await agent.reaches(asked, 'FAILED'))).toEqual(['reverted']);
  expect(await solana.tokens(wallet, usdc)).toBe(100_000_000n);
});

test('a swap waits for another into the same token, whose proceeds would pass for its own', async ({
  scene: { solana, purser, wallet },
}) => {
  const agent = await purser.autonomousAgent();
  const [first, second] = [
    await agent.swap('11', 'USDC', 'EURC', { network }),
    await agent.swap('22', 'USDC', 'EURC', { network }),
  ];
  solana.holdFinality();
  await purser.approve(first);
  await agent.reaches(first, 'SUBMITTED');
  await purser.approve(second);
  await expect.poll(async () => codes(await agent.status(second))).toEqual(['inputs_busy']);
  solana.finalizedAt = undefined;
  await agent.reaches(second, 'SETTLED');
  expect((await agent.status(first)).status).toBe('SETTLED');
  expect(await solana.tokens(wallet, usdc)).toBe(67_000_000n);
});

import { codes } from '../rig/agent.ts';
import { Deployment } from '../rig/deployment.ts';
import { solanaSeller } from '../rig/solana-seller.ts';
import { DEVNET, MAINNET, Solana, decode, newAddress, tokenAccount } from '../rig/solana.ts';
import { test as base, expect, press } from '../rig/test.ts';

const test = base.extend<{
  scene: { solana: Solana; seller: Awaited<ReturnType<typeof solanaSeller>>; purser: Deployment };
}>({
  scene: async ({ stage, page }, use) => {
    const solana = await Solana.start(stage);
    const seller = await solanaSeller(stage, solana);
    const purser = await Deployment.start(
      stage,
      page,
      `private_origins = ["${seller.origin}"]\n${solana.config}`,
    );
    await solana.setTokens(purser.address, 10_000_000n);
    await use({ solana, seller, purser });
    expect(purser.program.stderr).not.toMatch(/ERROR|panicked/);
  },
});

// It comes first because it is the longest, and the run would otherwise wait for it alone.
test('a restored server waits out the blockhash, then counts what was paid after its backup', async ({
  page,
  scene: { seller, purser },
}) => {
  const [agent, backup] = [await purser.autonomousAgent(), await purser.backup()];
  await agent.reaches(await agent.pay(`${seller.origin}/report`), 'SETTLED');
  await purser.loseAndRestore(backup);
  await purser.recover();
  await page.goto(`${purser.url}/settings`);
  await press(page, /^Unfreeze/);
  await expect(page.getByText('still finding out what was spent')).toBeVisible();
  await purser.reckoned();
  await page.goto(`${purser.url}/activity`);
  await expect(page.getByRole('link', { name: /Spent since the backup/ })).toContainText('$0.25');
});

test('the official Solana seller is paid in v2 and v1, in USDC and EURC, by a wallet with no SOL', async ({
  scene: { solana, seller, purser },
}) => {
  await solana.setTokens(purser.address, 1_000_000n, DEVNET.eurc);
  const agent = await purser.autonomousAgent();
  for (const route of ['report', 'v1', 'euros']) {
    const paid = await agent.pay(`${seller.origin}/${route}`);
    expect(paid).toMatchObject({ delivery: 'delivered', fee: null, reasons: [] });
    expect((await agent.reaches(paid, 'SETTLED')).transaction).toBe(
      solana.included.at(-1)?.transaction.signatures[0],
    );
  }
  expect([await solana.tokens(seller.payTo), await solana.tokens(seller.payTo, DEVNET.eurc)]).toEqual([
    500_000n,
    250_000n,
  ]);
  expect([await agent.balance(), await agent.balance('EURC'), await agent.balance('SOL')]).toEqual([
    '9.5',
    '0.75',
    '0',
  ]);
  expect(await agent.pay(`${seller.origin}/no-account`)).toMatchObject({
    status: 'REJECTED',
    reasons: [{ code: 'would_fail' }],
  });
});

test('an offer that cannot be paid is not taken for a lack of funds, which a swap would go and get', async ({
  scene: { solana, seller, purser },
}) => {
  await solana.setTokens(purser.address, 0n);
  const agent = await purser.autonomousAgent();
  expect(codes(await agent.pay(`${seller.origin}/no-account`))).toEqual(['would_fail']);
  expect(codes(await agent.pay(`${seller.origin}/report`))).toEqual(['insufficient_funds']);
});

test('equal payments under one blockhash stay apart, even when the seller fixes the memo', async ({
  scene: { solana, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const buy = (route: string) => agent.pay(`${seller.origin}/${route}`, { repeat: true });
  for (const paid of await Promise.all(Array.from({ length: 6 }, () => buy('report'))))
    await agent.reaches(paid, 'SETTLED');
  expect(await solana.tokens(seller.payTo)).toBe(1_500_000n);

  await agent.reaches(await buy('invoice'), 'SETTLED');
  const second = await buy('invoice');
  expect(second).toMatchObject({ status: 'APPROVED', reasons: [{ code: 'inputs_busy' }] });
  solana.outliveBlockhash();
  await agent.reaches(second, 'SETTLED');
  expect(await solana.tokens(seller.payTo)).toBe(2_000_000n);
});

test('the blockhash is fetched after the approval', async ({ page, scene: { solana, seller, purser } }) => {
  const agent = await purser.autonomousAgent('0,10');
  const asked = await agent.pay(`${seller.origin}/report`);
  expect(asked.status).toBe('PENDING_APPROVAL');
  solana.outliveBlockhash();
  await page.goto(asked.approvalUrl);
  await press(page, 'Approve $0.25');
  await agent.reaches(asked, 'SETTLED');
  expect(seller.transactions.map((sent) => decode(sent).message.lifetimeToken)).toEqual([
    solana.svm.latestBlockhash(),
  ]);
});

test('a lost receipt is found on chain, and a kept signature counts until its blockhash is dead at finality', async ({
  page,
  scene: { solana, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const lost = await agent.reaches(await agent.pay(`${seller.origin}/mute`), 'SETTLED');
  expect(lost.transaction).toBe(solana.included[0]?.transaction.signatures[0]);

  const kept = await agent.pay(`${seller.origin}/broken`);
  solana.holdFinality();
  solana.outliveBlockhash();
  await page.waitForTimeout(5000);
  expect((await agent.status(kept)).status).toBe('STUCK');
  solana.finalizedAt = undefined;
  expect(codes(await agent.reaches(kept, 'FAILED'))).toContain('never_collected');
  expect(await solana.tokens(purser.address)).toBe(9_750_000n);
  expect(await agent.call('get_balance')).toMatchObject({ balances: [{ held: '0' }, {}, {}] });
});

test('one node that lacks the history does not release what was paid', async ({
  scene: { solana, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  solana.lacksHistory = true;
  const paid = await agent.pay(`${seller.origin}/mute`);
  solana.outliveBlockhash();
  await agent.reaches(paid, 'SETTLED');
  expect(solana.lacksHistory).toBe(false);
});

test('a send opens the token account and counts its rent, and the holder withdraws the rest', async ({
  page,
  scene: { solana, purser },
}) => {
  const [agent, to] = [await purser.autonomousAgent(), await newAddress()];
  expect(codes(await agent.send(to, '1'))).toEqual(['insufficient_gas']);
  solana.giveSol(purser.address);
  const rent = solana.svm.minimumBalanceForRentExemption(165n);
  const fees = [];
  for (const amount of ['1', '2'])
    fees.push((await agent.reaches(await agent.send(to, amount), 'SETTLED')).fee?.paid);
  expect(fees.map((fee) => BigInt(Math.round(Number(fee) * 1e9)))).toEqual([rent + 10_000n, 10_000n]);
  expect([await solana.tokens(to), solana.sol(purser.address)]).toEqual([
    3_000_000n,
    10n ** 9n - rent - 20_000n,
  ]);

  expect(JSON.stringify((await agent.send(await tokenAccount(to, DEVNET.usdc), '1')).reasons)).toContain(
    "a token's own account",
  );
  expect(JSON.stringify((await agent.send(to, '0.000001', 'SOL')).reasons)).toContain("Solana's minimum");
  expect(
    (
      await agent.fails('send', {
        to: `0x${'11'.repeat(20)}`,
        amount: '1',
        asset: 'USDC',
        idempotencyKey: 'k',
      })
    ).message,
  ).toContain('Solana');
  await agent.reaches(await agent.send(to, '0.01', 'sol'), 'SETTLED');
  expect(solana.sol(to)).toBe(10_000_000n);

  solana.drops = true;
  const dropped = await agent.send(to, '1');
  solana.outliveBlockhash();
  await agent.reaches(dropped, 'FAILED');
  solana.drops = false;

  for (const asset of ['USDC', 'SOL']) {
    await page.goto(`${purser.url}/wallets`);
    await page.getByRole('link', { name: 'Withdraw' }).first().click();
    await page.getByLabel(`${asset} on`).check();
    await page.getByLabel('Amount').fill('all');
    await page.getByLabel('To address').fill(` ${to} `);
    await press(page, 'Review');
    await press(page, /^Approve/);
    await expect(page.getByText('Sent, and confirmed by the network.')).toBeVisible({ timeout: 30_000 });
    await page.goto(`${purser.url}/wallets`);
  }
  expect([await solana.tokens(to), solana.sol(purser.address)]).toEqual([10_000_000n, 0n]);
});

test('an endpoint of another cluster is not trusted', async ({ stage, page }) => {
  const solana = await Solana.start(stage);
  solana.genesis = MAINNET.genesis;
  const purser = await Deployment.start(stage, page, solana.config);
  await solana.setTokens(purser.address, 10_000_000n);
  solana.giveSol(purser.address);
  const refused = await (await purser.autonomousAgent()).send(await newAddress(), '1');
  expect(JSON.stringify(refused.reasons)).toContain('5eykt4UsFv8P8NJdTREpY1vzqKqZKvdp');
  expect(solana.included).toEqual([]);
});

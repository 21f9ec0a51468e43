import { Constr, Data, getAddressDetails } from '@lucid-evolution/lucid';
import { parseUnits } from 'viem';
import { type Agent, type Payment, codes } from '../rig/agent.ts';
import { JOB, type Offer } from '../rig/cardano-seller.ts';
import { test } from '../rig/cardano-test.ts';
import { ADA, AGENT_ID, JUNK, USDM, newKeys } from '../rig/cardano.ts';
import { inspectOnEveryScreen } from '../rig/looks.ts';
import { expect, press } from '../rig/test.ts';

const DEADLINES = ['payByTime', 'submitResultTime', 'unlockTime', 'externalDisputeUnlockTime'];

const hire = (agent: Agent, url: string) =>
  agent.pay(url, { escrow: true, method: 'POST', body: JSON.stringify(JOB), repeat: true });
const stands = (agent: Agent, payment: Payment, stage: string) =>
  expect.poll(async () => (await agent.status(payment)).escrow, { timeout: 45_000 }).toBe(stage);

function addressData(address: string) {
  const { paymentCredential, stakeCredential } = getAddressDetails(address);
  const key = (hash = '') => new Constr(0, [hash]);
  const stake = stakeCredential
    ? new Constr(0, [new Constr(0, [key(stakeCredential.hash)])])
    : new Constr(1, []);
  return new Constr<Data>(0, [key(paymentCredential?.hash), stake]);
}

test('a job is approved, locked as Lucid reads it, and refunded by itself when no result comes', async ({
  page,
  scene: { cardano, seller, purser },
}) => {
  const agent = await purser.autonomousAgent('1');
  const asked = await hire(agent, `${seller.origin}/job`);
  await page.goto(asked.approvalUrl);
  for (const words of [
    'Collateral',
    'Network fee',
    'it calls itself “Freight <b>analyst</b>”',
    "The seller's key holds the entry.",
    'The price is the one in the entry.',
    'Anyone can mint',
    'Within 5 minutes',
  ])
    await expect(page.getByText(words)).toBeVisible();
  await inspectOnEveryScreen(page, 'approval');
  await press(page, 'Approve $5.00');
  const locked = await agent.reaches(asked, 'SETTLED');
  await stands(agent, asked, 'locked');

  const { terms, referenceKey, referenceSignature } = seller.received[0]?.offer.extra ?? { terms: {} };
  const { assets, datum } = seller.locked;
  const none = new Constr(1, []);
  expect(Data.from(datum ?? '')).toEqual(
    new Constr(0, [
      addressData(purser.address),
      none,
      addressData(seller.keys.address),
      none,
      referenceKey,
      referenceSignature,
      terms.sellerNonce,
      '',
      AGENT_ID,
      assets.lovelace,
      terms.inputHash,
      '',
      ...DEADLINES.map((name) => BigInt(terms[name] ?? '')),
      0n,
      0n,
      new Constr(0, []),
    ]),
  );
  expect(assets[USDM]).toBe(5_000_000n);
  expect(cardano.balance(purser.address)).toBe(200n * ADA - parseUnits(locked.fee?.paid ?? '', 6));

  // A refund brings the holder's money back, so it runs in spite of a freeze.
  await page.goto(`${purser.url}/settings`);
  await press(page, /^Freeze/);
  // A script that does not hash to the contract's address is not run.
  const honest = [...cardano.scripts];
  for (const [hash, script] of honest) cardano.scripts.set(hash, `${script}00`);
  cardano.pass(365);
  await page.goto(asked.approvalUrl);
  await expect(async () => {
    await page.reload();
    await expect(page.getByText("a script that is not the escrow's")).toBeVisible({ timeout: 1000 });
  }).toPass({ timeout: 30_000 });
  for (const [hash, script] of honest) cardano.scripts.set(hash, script);
  await expect.poll(() => cardano.balance(purser.address, USDM), { timeout: 30_000 }).toBe(100_000_000n);
  expect(cardano.balance(purser.address)).toBeGreaterThan(198n * ADA);
  await stands(agent, asked, 'refunded');
  await page.goto(asked.approvalUrl);
  await expect(page.getByText('Refunded to your wallet.')).toBeVisible();
  await inspectOnEveryScreen(page, 'refunded');
  await page.goto(`${purser.url}/activity`);
  await page.screenshot({ path: test.info().outputPath('activity.png'), fullPage: true });
});

test('the holder disputes a result, and is refunded once the seller gives way', async ({
  page,
  scene: { cardano, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const locked = await agent.reaches(await hire(agent, `${seller.origin}/ada-job`), 'SETTLED');
  await seller.submitResult();
  // Junk from a stranger must not stand in the way.
  await cardano.fund(purser.address, { lovelace: 20n * ADA, ...JUNK });
  await stands(agent, locked, 'result_submitted');
  // With a result in, the passing of its deadline brings no refund.
  cardano.pass(365);
  await page.goto(`${purser.url}/requests/${locked.requestId}`);
  await page.screenshot({ path: test.info().outputPath('result.png'), fullPage: true });
  await press(page, 'Dispute the result');
  await expect(page.getByRole('heading', { name: 'Dispute of an escrow' })).toBeVisible();
  await page.screenshot({ path: test.info().outputPath('dispute.png'), fullPage: true });
  await stands(agent, locked, 'disputed');
  await seller.giveWay();
  await stands(agent, locked, 'refunded');
  expect(cardano.utxos(seller.contract)).toEqual([]);
  expect(cardano.balance(purser.address)).toBeGreaterThan(217n * ADA);
});

test('escrow terms that are forged, foreign or too long are refused, and nothing is signed', async ({
  scene: { cardano, seller, purser },
}) => {
  const agent = await purser.autonomousAgent();
  const extra = (offer: Offer) => offer.extra ?? { terms: {} };
  const faults: [string, Record<string, string>, ((offer: Offer) => unknown)?][] = [
    ['did not sign', {}, (offer) => (offer.amount = '4000000')],
    ['did not sign', { sellerAddress: newKeys().address }],
    [
      'other than Masumi',
      {},
      (offer) => (offer.payTo = 'addr_test1wz7j4kmg2cs7yf92uat3ed4a3u97kr7axxr4avaz0lhwdsqukgwfm'),
    ],
    ['blockchainIdentifier', {}, (offer) => (extra(offer).blockchainIdentifier = '00')],
    ['unknown or malformed', {}, (offer) => (extra(offer).surprise = 1)],
    ['another job', { inputHash: '00'.repeat(32) }],
    ['too close together', { submitResultTime: `${cardano.now + 120_000}` }],
    [
      'over an hour',
      Object.fromEntries(DEADLINES.map((name, index) => [name, `${cardano.now + (index + 2) * 3_600_000}`])),
    ],
    ['over 30 days', { externalDisputeUnlockTime: `${cardano.now + 31 * 86_400_000}` }],
    ["buyer's own address", { sellerReturnAddress: purser.address }],
    ['no such entry', { agentIdentifier: AGENT_ID.replace(/0$/, '1') }],
  ];
  for (const [words, terms, tamper = () => undefined] of faults) {
    Object.assign(seller, { terms, tamper });
    const refused = await hire(agent, `${seller.origin}/job`);
    expect([refused.status, JSON.stringify(refused.reasons)]).toEqual([
      'REJECTED',
      expect.stringContaining(words),
    ]);
  }
  Object.assign(seller, { terms: {}, tamper: () => undefined });
  expect(codes(await agent.pay(`${seller.origin}/job`))).toEqual(['unsupported_scheme']);
  expect(codes(await hire(agent, `${seller.origin}/usdm`))).toEqual(['unsupported_scheme']);
  expect(seller.received).toEqual([]);
});

test('the registry is searched, and an entry is checked against the chain', async ({
  scene: { cardano, seller, purser, searches },
}) => {
  const agent = await purser.autonomousAgent();
  const { agents } = await agent.call<{ agents: { name: string; description: string }[] }>('find_agents', {
    query: ' freight ',
    tag: 'shipping',
  });
  expect(agents).toMatchObject([{ name: 'Freight analyst', agentIdentifier: AGENT_ID }]);
  expect(agents[0]?.description.length).toBeLessThan(500);
  expect(searches).toMatchObject([
    {
      path: '/api/v1/registry-entry-search/',
      token: 'registry-key',
      network: 'Preprod',
      query: 'freight',
      filter: { tags: ['shipping'] },
    },
  ]);

  const verify = async (args: object) =>
    (
      await agent.call<{ checks: { holds: boolean | null }[] }>('verify_agent', {
        agentIdentifier: AGENT_ID.toUpperCase(),
        ...args,
      })
    ).checks.map(({ holds }) => holds);
  expect(await verify({})).toEqual([true, null, null, null]);
  expect(await verify({ url: `${seller.origin}/job` })).toEqual([true, true, true, true]);
  expect(await verify({ url: `${seller.origin}/ada-job`, sellerAddress: newKeys().address })).toEqual([
    true,
    true,
    false,
    false,
  ]);
  expect(await verify({ agentIdentifier: 'ab'.repeat(60) })).toEqual([false]);

  await cardano.transact(seller.keys, (transaction) =>
    transaction.pay.ToAddress(newKeys().address, { [AGENT_ID]: 1n }),
  );
  expect(codes(await hire(agent, `${seller.origin}/job`))).toEqual(['registry_mismatch']);
});

test('a restored server finds an escrow that its backup never knew of, and claims the refund', async ({
  scene: { cardano, seller, purser },
}) => {
  const [agent, backup] = [await purser.autonomousAgent(), await purser.backup()];
  await agent.reaches(await hire(agent, `${seller.origin}/job`), 'SETTLED');
  await purser.loseAndRestore(backup);
  cardano.pass(15);
  await purser.reckoned();
  cardano.pass(365);
  await expect.poll(() => cardano.balance(purser.address, USDM), { timeout: 60_000 }).toBe(100_000_000n);
});

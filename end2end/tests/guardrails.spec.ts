import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { codes } from '../rig/agent.ts';
import { BINARY } from '../rig/paths.ts';
import type { Stage } from '../rig/processes.ts';
import { ASKS, AUTONOMOUS, RECIPIENT, Sandbox } from '../rig/purser.ts';
import { enrol, expect, press, test } from '../rig/test.ts';

async function verify(stage: Stage, receipt: string, content?: string): Promise<string> {
  const [file, delivered] = [path.join(stage.folder(), 'receipt.json'), path.join(stage.folder(), 'content')];
  writeFileSync(file, receipt);
  writeFileSync(delivered, content ?? '');
  const program = stage.run(BINARY, [
    'receipt',
    'verify',
    file,
    ...(content ? ['--content', delivered] : []),
  ]);
  return `${await program.exited} ${program.stdout}${program.stderr}`;
}

test('a lease granted with a passkey covers later requests, and its receipts verify offline', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  await enrol(page);
  const agent = await sandbox.agent(ASKS);
  const [first, waiting] = [
    await agent.pay(sandbox.info.sellerUrl),
    await agent.pay(`${sandbox.info.sellerUrl}?2`),
  ];
  await page.goto(first.approvalUrl);
  await page.getByText('allow more for a while').click();
  await page.getByLabel('Up to').fill('0,03');
  await press(page, 'Approve with this lease');
  const { response } = await agent.reaches(first, 'SETTLED');
  await agent.reaches(waiting, 'SETTLED');
  expect(await agent.call('get_agent_policy')).toMatchObject({ leases: [{ total: '0.03', used: '0.02' }] });
  expect([
    (await agent.pay(`${sandbox.info.sellerUrl}?3`)).delivery,
    (await agent.pay(`${sandbox.info.sellerUrl}?4`)).status,
  ]).toEqual(['delivered', 'PENDING_APPROVAL']);

  const receipt = await (await page.request.get(`${first.approvalUrl}/receipt`)).text();
  const leased = JSON.stringify((await agent.status(waiting, { receipt: true })).receipt);
  await sandbox.program.stop();
  expect(await verify(stage, receipt, response?.body)).toMatch(
    /^0 [^]*approved these terms with a passkey[^]*what was delivered/,
  );
  expect(await verify(stage, `\ufeff${leased}\r\n`)).toMatch(/^0 [^]*lease that covers it with a passkey/);
  expect(await verify(stage, receipt.replaceAll('"10000"', '"1000"'))).toMatch(/^1 .*it has been changed/);
  expect(await verify(stage, receipt, 'other content')).toMatch(/^1 .*not what the receipt says/);
  expect(await verify(stage, '[]')).toMatch(/^1 .*not a Purser receipt/);
});

test('an agent tightens, cancels and sends; the holder lifts, limits and freezes', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const uses = await enrol(page);
  const agent = await sandbox.agent({ ...AUTONOMOUS, askAbove: '3' });
  const sent = await agent.reaches(await agent.send(RECIPIENT, '2.5'), 'SETTLED');
  expect([sent.delivery, await agent.balance()]).toEqual([null, '997.5']);
  expect(await verify(stage, JSON.stringify((await agent.status(sent, { receipt: true })).receipt))).toMatch(
    /^0 [^]*policy/,
  );
  expect(
    await agent.call('cancel_request', { requestId: (await agent.send(RECIPIENT, '4')).requestId }),
  ).toMatchObject({ status: 'CANCELLED' });

  expect(await agent.call('tighten_policy', { key: 'per_payment', value: 1 })).toMatchObject({
    policy: { perPayment: '1' },
  });
  expect((await agent.fails('tighten_policy', { key: 'perPayment', value: '2' })).code).toBe('would_widen');
  await page.goto((await agent.send(RECIPIENT, '2')).fixUrl);
  await press(page, 'Lift these');
  await expect(page.getByText('Limits that it set for itself')).toHaveCount(0);

  await page.goto(`${sandbox.info.url}/settings`);
  await page.getByLabel('Per 24 hours').fill('3');
  await press(page, 'Save limits');
  await expect(page.getByText('Limits saved.')).toBeVisible();
  await press(page, 'Freeze everything');
  await expect(page.getByText('Everything is frozen')).toBeVisible();
  expect([codes(await agent.send(RECIPIENT, '2')), uses()]).toEqual([
    ['account_frozen', 'holder_per_day'],
    2,
  ]);
  await press(page, 'Unfreeze');
  await expect(page.getByRole('heading', { name: 'Inbox' })).toBeVisible();
  expect([(await agent.send(RECIPIENT, '0.5')).reasons, uses()]).toEqual([[], 3]);
});

test('a payment without delivery is flagged, and no secret or content reaches the disk or the log in the clear', async ({
  stage,
  page,
}) => {
  const folder = stage.folder();
  const sandbox = await Sandbox.start(stage, ['--data', folder], { PURSER_LOG: 'trace' });
  const [asks, pays] = [await sandbox.agent(ASKS), await sandbox.agent(AUTONOMOUS)];
  await asks.pay(sandbox.info.sellerUrl, {
    method: 'POST',
    headers: { authorization: 'secret-header' },
    body: 'secret-body',
  });
  await pays.pay(sandbox.info.sellerUrl);
  await pays.reaches(await pays.pay(sandbox.demo('error-after-payment')), 'SETTLED');
  await page.goto(sandbox.info.signInUrl);
  await expect(page.getByRole('heading', { name: 'the seller did not deliver' })).toBeVisible();

  const stored = readdirSync(folder).map((file) => readFileSync(path.join(folder, file), 'latin1'));
  expect([...stored, sandbox.program.stderr].join()).not.toMatch(/secret-header|secret-body|Calm seas/);
  await stage.run(BINARY, ['audit', 'verify', '--data', folder]).prints(/The audit trail is sound/);
});

test('transfers sent all at once in the sandbox are never stuck', async ({ sandbox }) => {
  const agent = await sandbox.agent(AUTONOMOUS);
  const sent = await Promise.all(Array.from({ length: 20 }, () => agent.send(RECIPIENT, '0.5')));
  expect(sent.flatMap(codes)).toEqual([]);
  await expect.poll(() => agent.balance(), { timeout: 8000 }).toBe('990');
});

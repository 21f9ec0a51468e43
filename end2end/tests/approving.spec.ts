import { writeFileSync } from 'node:fs';
import path from 'node:path';
import { BINARY } from '../rig/paths.ts';
import { ASKS, AUTONOMOUS, RECIPIENT } from '../rig/purser.ts';
import { enrol, expect, press, test } from '../rig/test.ts';

test('a burst is one card and one passkey prompt, and each receipt proves it', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const [passkeyUses, agent] = [
    await enrol(page),
    await sandbox.agent({ ...ASKS, perDay: '0.04' }, 'Claude'),
  ];
  const burst = [];
  for (const index of [1, 2, 3, 4, 5]) burst.push(await agent.pay(`${sandbox.info.sellerUrl}?page=${index}`));
  const elsewhere = await agent.pay(sandbox.info.sellerUrl.replace('127.0.0.1', 'localhost'));
  await page.goto(sandbox.info.url);
  await expect(page.getByRole('link', { name: /Needs you/ })).toHaveCount(2);
  await page.getByRole('link', { name: /5 payments/ }).click();
  await expect(page.getByText('more than the $0.04 that this agent has left')).toBeVisible();

  // It was not on the page, so the approval does not cover it.
  const late = await agent.pay(`${sandbox.info.sellerUrl}?page=6`);
  await press(page, 'Approve $0.05 in all');
  for (const asked of burst.slice(0, 4)) await agent.reaches(asked, 'SETTLED');
  expect(await agent.status(burst[4]!)).toMatchObject({
    status: 'REJECTED',
    reasons: [{ code: 'per_day_limit' }],
  });
  for (const asked of [late, elsewhere]) expect((await agent.status(asked)).status).toBe('PENDING_APPROVAL');
  expect(passkeyUses()).toBe(2);

  const file = path.join(stage.folder(), 'receipt.json');
  writeFileSync(file, JSON.stringify((await agent.status(burst[2]!, { receipt: true })).receipt));
  await stage.run(BINARY, ['receipt', 'verify', file]).prints(/approved these terms (with a passkey)/);
});

test('declining a burst declines what was on the page, and no more', async ({ sandbox, holder: page }) => {
  const agent = await sandbox.agent(ASKS);
  const ask = (index: number) => agent.pay(`${sandbox.info.sellerUrl}?page=${index}`);
  const [first, second] = [await ask(1), await ask(2)];
  await page.goto(first.approvalUrl);

  const late = await ask(3);
  await press(page, 'Decline all');
  for (const asked of [first, second]) await agent.reaches(asked, 'REJECTED');
  expect((await agent.status(late)).status).toBe('PENDING_APPROVAL');
});

test('a page can be read before its wasm arrives, and approved by keyboard alone', async ({
  sandbox,
  holder: page,
}) => {
  await enrol(page);
  const agent = await sandbox.agent(ASKS, 'Claude');
  const asked = await agent.pay(sandbox.info.sellerUrl, { reason: 'To plan a crossing' });
  // A busy browser is never idle.
  await page.addInitScript('window.requestIdleCallback = () => 0');
  let release = () => {};
  const released = new Promise<void>((resolve) => (release = resolve));
  await page.route('**/*.wasm', (route) => released.then(() => route.continue()));
  await page.goto(asked.approvalUrl, { waitUntil: 'domcontentloaded' });
  await expect(page.getByRole('heading', { level: 1 })).toContainText('Claude wants to pay $0.01');
  for (const text of [
    'To plan a crossing',
    'Never',
    '$19.99 to spend today',
    'This payee has not been paid before.',
  ])
    await expect(page.getByText(text)).toBeInViewport();
  const approve = page.getByRole('button', { name: 'Approve $0.01' });
  await expect(approve).toBeDisabled();

  release();
  await expect(approve).toBeEnabled();
  await expect(approve).toBeInViewport();
  await expect(page.getByRole('timer')).not.toHaveText(await page.getByRole('timer').innerText());
  for (let tabs = 0; tabs < 3; tabs++) await page.keyboard.press('Tab');
  await expect(approve).toBeFocused();
  await page.keyboard.press('Enter');
  await expect(page.getByText('Paid, and the agent has what it bought.')).toBeVisible();
  await expect(page.locator('.timeline li')).toContainText([
    'Asked',
    'Waiting for your answer',
    'Approved by you',
    'Signed and sent',
  ]);

  await page.goto((await agent.pay(`${sandbox.info.sellerUrl}?again`)).approvalUrl);
  await expect(page.getByText('Once: $0.01, just now')).toBeVisible();
});

test('a look-alike address is called out, and a note reaches the agent', async ({
  sandbox,
  holder: page,
}) => {
  const agent = await sandbox.agent(ASKS);
  const first = await agent.send(RECIPIENT, '1');
  await sandbox.control(`requests/${first.requestId}/approve`);
  await agent.reaches(first, 'SETTLED');
  await page.goto((await agent.send(RECIPIENT, '4')).approvalUrl);
  await expect(page.getByText('This is at least 4 times that')).toBeVisible();
  await expect(page.getByText('Look-alike')).toBeHidden();

  const poisoned = await agent.send(`0x7099${'0'.repeat(32)}79c8`, '1');
  await page.goto(poisoned.approvalUrl);
  await expect(page.getByRole('heading', { level: 1 })).not.toContainText('0x');
  await expect(page.getByText(`Look-alike address. It begins and ends like ${RECIPIENT}`)).toBeInViewport();
  await page.getByText('Decline with a note').click();
  await page.getByLabel('Note for the agent').fill('  Not that\u202e address. ');
  await press(page, 'Send and decline');
  expect((await agent.status(poisoned, { waitSeconds: 10 })).reasons).toEqual([
    { code: 'declined', message: 'The card holder declined. Their note: “Not that address.”' },
  ]);

  // Allowing a payee makes it trusted, so that is the last moment to warn.
  const listed = await sandbox.agent({ ...ASKS, payees: [RECIPIENT] });
  const refused = await listed.send(`0x7099${'1'.repeat(32)}79c8`, '1');
  await page.goto(`${sandbox.info.url}/requests/${refused.requestId}`);
  await expect(page.getByText('Look-alike address')).toBeVisible();
  await page.getByRole('link', { name: "Change this agent's policy" }).click();
  await expect(page.getByRole('button', { name: 'Save policy' })).toBeVisible();
  await expect(page.getByText('Look-alike address')).toBeInViewport();
});

test('a refusal leads to the least change that allows it, which is tried on the past first', async ({
  sandbox,
  holder: page,
}) => {
  const agent = await sandbox.agent({ ...AUTONOMOUS, perDay: '0.02' }, 'Script');
  for (const index of [1, 2, 3]) await agent.pay(`${sandbox.info.sellerUrl}?${index}`);
  await page.getByRole('link', { name: /Refused/ }).click();
  await page.getByRole('link', { name: "Change this agent's policy" }).click();
  await expect(page.getByLabel('Per 24 hours')).toHaveValue('0.03');
  const preview = page.locator('#preview');
  await expect(preview).toContainText(
    'Of its 3 requests, this policy would have paid on its own for 3 ($0.03).',
  );

  await expect(page.getByRole('button', { name: 'Save policy' })).toBeEnabled();
  await page.getByLabel('Per 24 hours').fill('1,000');
  await expect(preview).toContainText('a comma there could mark thousands');
  await page.getByLabel('Per 24 hours').fill('0,02');
  await page.getByLabel('someone new').check();
  await expect(preview).toContainText('It pays without asking you, except for a new payee.');
  await expect(preview).toContainText(
    'paid on its own for 1 ($0.01), asked you about 1 ($0.01) and refused 1 ($0.01).',
  );
  expect(await agent.call('get_agent_policy')).toMatchObject({ policy: { askNewPayee: false } });

  await page.getByLabel('Per 24 hours').fill('1');
  await press(page, 'Save policy');
  await expect(page.getByText('Last used just now')).toBeVisible();
  await expect(page.getByText('$0.02 of $1.00')).toBeVisible();
  await press(page, 'Pause');
  await expect(page.getByText('It can pay nothing, because spending is off.')).toBeVisible();
  await press(page, 'Resume');
  await expect(page.getByRole('button', { name: 'Pause' })).toBeVisible();
  await page.goto(sandbox.info.url);
  await expect(page.getByText('Refused by a policy')).toBeHidden();
});

test('a burst is weighed against shared limits and pace, and a lease says what else it pays', async ({
  sandbox,
  holder: page,
}) => {
  const [spender, agent] = [await sandbox.agent(AUTONOMOUS), await sandbox.agent({ ...ASKS, perMinute: 2 })];
  await spender.pay(sandbox.info.sellerUrl);
  const asked = await agent.pay(sandbox.info.sellerUrl);
  for (const index of [1, 2]) await agent.pay(`${sandbox.info.sellerUrl}?${index}`);
  await page.goto(asked.approvalUrl);
  await expect(page.getByText('may make only 2 more payments this minute')).toBeVisible();
  await page.goto(`${asked.approvalUrl}?alone`);
  await page.getByText('Approve, and allow more for a while').click();
  await expect(page.getByText('the 2 others waiting there')).toBeVisible();

  await page.goto(`${sandbox.info.url}/settings`);
  await page.getByLabel('Per 24 hours').fill('0.03');
  await press(page, 'Save limits');
  await expect(page.getByText('Limits saved.')).toBeVisible();
  await page.goto(asked.approvalUrl);
  await expect(page.getByText('more than the $0.02 that this agent has left')).toBeVisible();
});

test('a refusal that was mended stays out of the inbox once the new limit is used', async ({
  sandbox,
  holder: page,
}) => {
  const agent = await sandbox.agent({ ...AUTONOMOUS, perDay: '0.01' });
  for (const index of [1, 2]) await agent.pay(`${sandbox.info.sellerUrl}?${index}`);
  await page.getByRole('link', { name: /Refused/ }).click();
  await page.getByRole('link', { name: "Change this agent's policy" }).click();
  await press(page, 'Save policy');
  await expect(page.getByText('$0.01 of $0.02')).toBeVisible();
  await agent.reaches(await agent.pay(`${sandbox.info.sellerUrl}?3`), 'SETTLED');
  await page.goto(sandbox.info.url);
  await expect(page.getByText('Refused by a policy')).toBeHidden();
});

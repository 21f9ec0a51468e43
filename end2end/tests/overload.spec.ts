import { ASKS, AUTONOMOUS } from '../rig/purser.ts';
import { expect, press, test } from '../rig/test.ts';

test('an agent that floods a slow seller is shed, and holds up neither another agent nor the holder', async ({
  stage,
  sandbox,
  holder,
}) => {
  let held = 0;
  const slow = await stage.serve(() => held++);
  const [noisy, quiet] = [await sandbox.agent(AUTONOMOUS), await sandbox.agent(ASKS, 'Quiet')];
  const refusals: (string | null)[] = [];
  const flood = Array.from({ length: 400 }, async (_, id) => {
    const params = { name: 'pay_x402', arguments: { url: `${slow}/${id}`, idempotencyKey: `${id}` } };
    const response = await fetch(sandbox.info.mcpUrl, {
      method: 'POST',
      headers: { authorization: `Bearer ${noisy.token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id, method: 'tools/call', params }),
    });
    if (response.status === 429) refusals.push(response.headers.get('retry-after'));
  });
  await expect.poll(() => held).toBeGreaterThanOrEqual(128);

  const asked = await quiet.pay(sandbox.info.sellerUrl);
  await holder.goto(asked.approvalUrl);
  await press(holder, /^Approve \$/);
  expect((await quiet.status(asked, { waitSeconds: 25 })).delivery).toBe('delivered');
  await Promise.all(flood);
  expect([held, refusals]).toEqual([128, Array(272).fill('1')]);
  expect((await noisy.pay(sandbox.info.sellerUrl)).delivery).toBe('delivered');
});

test('agents are listed a page at a time', async ({ sandbox, holder }) => {
  for (let number = 1; number <= 22; number++)
    await sandbox.control('agents', { name: `Helper ${number}`, policy: ASKS });
  await holder.goto(`${sandbox.info.url}/agents`);
  await expect(holder.getByRole('link', { name: /^Helper/ })).toHaveCount(20);
  await holder.getByRole('link', { name: 'Older agents' }).click();
  await expect(holder.getByRole('link', { name: /^Helper/ })).toHaveCount(2);
});

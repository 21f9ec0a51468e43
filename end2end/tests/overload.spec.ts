import { once } from 'node:events';
import { connect } from 'node:net';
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

test('a stranger who sends bodies slowly holds no place', async ({ stage, sandbox }) => {
  const { hostname, port } = new URL(sandbox.info.sellerUrl);
  const agent = await sandbox.agent(AUTONOMOUS);
  for (let index = 0; index < 130; index++) {
    const socket = connect(Number(port), hostname);
    stage.defer(() => socket.destroy());
    const head = `POST /oauth/token HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer ${agent.token}\r\ncontent-type: application/x-www-form-urlencoded\r\ncontent-length: 9\r\nexpect: 100-continue\r\n\r\n`;
    socket.write(head);
    expect(String(await once(socket, 'data'))).toContain('100 Continue');
  }
  expect(await agent.balance()).toBe('1000');
});

test('agents are listed a page at a time', async ({ sandbox, holder }) => {
  for (let number = 1; number <= 22; number++)
    await sandbox.control('agents', { name: `Helper ${number}`, policy: ASKS });
  await holder.goto(`${sandbox.info.url}/agents`);
  await expect(holder.getByRole('link', { name: /^Helper/ })).toHaveCount(20);
  await holder.getByRole('link', { name: 'Older agents' }).click();
  await expect(holder.getByRole('link', { name: /^Helper/ })).toHaveCount(2);
});

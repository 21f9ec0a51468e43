import { readFileSync } from 'node:fs';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import pg from 'pg';
import { parseUnits } from 'viem';
import { Agent, type Payment, mcpStatus } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { Deployment } from '../rig/deployment.ts';
import { ROOT } from '../rig/paths.ts';
import { freePort } from '../rig/processes.ts';
import { serve } from '../rig/purser.ts';
import { officialSeller } from '../rig/seller.ts';
import { expect, press, test } from '../rig/test.ts';

/** When one of its backends is killed, PostgreSQL drops every connection and recovers from its log. */
async function crash(url: string): Promise<void> {
  const client = new pg.Client(url).on('error', () => undefined);
  await client.connect();
  process.kill(
    Number((await client.query<{ pid: number }>('SELECT pg_backend_pid() AS pid')).rows[0]?.pid),
    'SIGKILL',
  );
}

// A rare failure here may be a race that loses money.
test.describe.configure({ retries: 0 });

test('three nodes on one PostgreSQL act as one, through the loss of a node and of the database', async ({
  stage,
  page,
}) => {
  test.setTimeout(300_000);
  const database = stage.run(path.join(ROOT, 'scripts/with-postgres'), [
    'sh',
    '-c',
    'echo $TEST_POSTGRES_URL; cat',
  ]);
  stage.defer(() => (database.child.stdin?.end(), database.exited));
  const [anvil, databaseUrl] = [await Anvil.start(stage), await database.prints(/(postgres:\S+)\n/)];
  const [dear, cheap] = [
    await officialSeller(stage, await anvil.funded(), '$2'),
    await officialSeller(stage, await anvil.funded(), '$0.1'),
  ];
  const config = `private_origins = ["${dear.origin}", "${cheap.origin}"]\n[ceilings]\ndeadline_seconds = 20\nper_day = "10"
    [networks.base-sepolia]\nrpc_url = "${anvil.url}"`;
  const second = await Deployment.start(stage, page, config, { PURSER_DATABASE_URL: databaseUrl });
  await anvil.mint(second.address, 100_000_000n);
  const { token } = await second.autonomousAgent('1');
  const key = readFileSync(path.join(second.folder, 'data/master.key'), 'utf8');
  async function node() {
    const listen = `127.0.0.1:${await freePort()}`;
    const program = serve(stage, config, {
      PURSER_DATABASE_URL: databaseUrl,
      PURSER_PUBLIC_URL: second.url,
      PURSER_MASTER_KEY: key,
      PURSER_LISTEN: listen,
    });
    await program.prints(/running/);
    return {
      program,
      mcpUrl: `http://${listen}/mcp`,
      agent: await Agent.withToken(stage, `http://${listen}/mcp`, token),
    };
  }
  const [first, third] = [await node(), await node()];

  const heard = new pg.Client(databaseUrl);
  const topics: string[] = [];
  await heard.connect();
  await heard
    .on('notification', ({ payload = '' }) => topics.push(...payload.split(' ')))
    .query('LISTEN purser');
  const asked = await first.agent.pay(`${dear.origin}/report`);
  const waiting = third.agent.status(asked, { waitSeconds: 25 });
  await second.approve(asked);
  expect((await waiting).response?.body).toContain('Freight rates');
  expect(topics).toEqual(expect.arrayContaining([asked.requestId, 'jobs']));
  await heard.end();

  // Each key goes to two nodes at once, and again until it is answered. Together they ask for more than the ceiling.
  const agents = [first.agent, await Agent.withToken(stage, `${second.url}/mcp`, token), third.agent];
  async function pay(key: number, start: number): Promise<Payment> {
    for (let tries = start; ; tries++) {
      const payment = await agents[tries % 3]
        ?.pay(`${cheap.origin}/report`, { idempotencyKey: `${key}`, repeat: true })
        .catch(() => undefined);
      if (payment) return payment;
      await sleep(50);
    }
  }
  const answers: Payment[] = [];
  let next = 0;
  const caller = async () => {
    for (let key = next++; key < 120; key = next++) {
      if (key === 20) await first.program.stop('SIGKILL');
      if (key === 45) await crash(databaseUrl);
      const [one, other] = await Promise.all([pay(key, key), pay(key, key + 1)]);
      expect(one.requestId).toBe(other.requestId);
      answers.push(one);
    }
  };
  await Promise.all([caller(), caller(), caller()]);
  const all = () => Promise.all(answers.map((each) => third.agent.status(each)));
  const isOpen = ({ status }: Payment) => !['SETTLED', 'FAILED', 'REJECTED'].includes(status);
  await expect
    .poll(async () => (await all()).filter(isOpen).length, { timeout: 120_000, intervals: [2000] })
    .toBe(0);
  const ended = await all();
  const paid = ended
    .filter(({ status }) => status === 'SETTLED')
    .reduce((sum, { amount }) => sum + parseUnits(amount, 6), 0n);
  expect(await balanceOf(anvil.admin, BASE_SEPOLIA.usdc, cheap.payTo)).toBe(paid);
  expect(paid).toBeGreaterThan(0n);
  expect(paid).toBeLessThanOrEqual(8_000_000n);
  expect(JSON.stringify(ended)).toContain('ceiling_per_day');
  expect(await second.command('audit', 'verify')).toContain('The audit trail is sound.');

  const urls = [(await node()).mcpUrl, `${second.url}/mcp`, third.mcpUrl];
  await page.goto(`${second.url}/agents`);
  await page.getByRole('link', { name: /Research assistant/ }).click();
  await press(page, /^Revoke/);
  await expect(page.getByText('No longer connected')).toBeVisible();
  expect(await Promise.all(urls.map((url) => mcpStatus(url, token)))).toEqual([401, 401, 401]);
});

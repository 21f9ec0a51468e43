// Ten times as many calls at once as a node takes from four agents, while a fifth agent and the holder carry on.
import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { memoryMiB } from './load.ts';
import { callTool, inFreshFolder, median, row, sandbox, script, time } from './programs.ts';

const CALLERS = 5120;

await inFreshFolder(async (folder) => {
  const { origin, token, pid, info, control, policy, cookie } = await sandbox(folder, 'autonomous');
  process.env.BENCH_ASSET = JSON.stringify({
    address: info.asset,
    name: info.assetName,
    version: info.assetVersion,
  });
  const seller = (await script('seller.js')).line;
  const newAgent = async () =>
    ((await (await control('agents', { policy })).json()) as { token: string }).token;
  const noisy = await Promise.all([1, 2, 3, 4].map(newAgent));
  const pool = new Pool(origin, { connections: CALLERS });
  let [served, shed, calls, isOver] = [0, 0, 0, false];
  const purchase = () => ({ url: `${seller}/${++calls}`, idempotencyKey: `${calls}` });
  const caller = async (_: unknown, index: number) => {
    await sleep(index / 2);
    while (!isOver) {
      const body = JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'tools/call',
        params: { name: 'pay_x402', arguments: purchase() },
      });
      const headers = {
        authorization: `Bearer ${noisy[index % noisy.length]}`,
        'content-type': 'application/json',
      };
      const response = await pool.request({ path: '/mcp', method: 'POST', headers, body });
      await response.body.dump();
      if (response.statusCode === 200) served++;
      else {
        assert.ok([429, 503].includes(response.statusCode));
        shed++;
        await sleep(1000 * Number(response.headers['retry-after']));
      }
    }
  };
  const flood = Promise.all(Array.from({ length: CALLERS }, caller));
  row(
    'Overload, by seconds',
    'served a second',
    'shed a second',
    'MiB',
    "the quiet agent's payment, ms",
    'the inbox, ms',
  );
  row(...Array<string>(6).fill('---'));
  for (const label of ['0 to 10', '10 to 20', '20 to 30']) {
    const [start, payments, pages] = [performance.now(), [] as number[], [] as number[]];
    [served, shed] = [0, 0];
    while (performance.now() < start + 10_000) {
      payments.push(await time(() => callTool(origin, token, 'pay_x402', purchase())));
      pages.push(await time(() => fetch(origin, { headers: { cookie } })));
    }
    const seconds = (performance.now() - start) / 1000;
    row(label, served / seconds, shed / seconds, memoryMiB(pid, 'VmRSS'), median(payments), median(pages));
  }
  isOver = true;
  await flood;
  await pool.close();
});

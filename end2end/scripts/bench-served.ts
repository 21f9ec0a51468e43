// `purser serve` on each database, with settlement: every payment is found in a stand-in chain's logs and booked.
import assert from 'node:assert/strict';
import { chromium } from '@playwright/test';
import { cpuMs, load, memoryMiB } from '../bench/load.ts';
import { row } from '../bench/programs.ts';
import config from '../playwright.config.ts';
import { BASE_SEPOLIA } from '../rig/anvil.ts';
import { Deployment } from '../rig/deployment.ts';
import { Stage } from '../rig/processes.ts';
import { postgres } from '../rig/purser.ts';
import { expect } from '../rig/test.ts';

const TERMS = {
  BENCH_CHAIN_ID: `${BASE_SEPOLIA.id}`,
  BENCH_ASSET: JSON.stringify({ address: BASE_SEPOLIA.usdc, name: 'USDC', version: '2' }),
};

row('With settlement', 'calls/s', 'median ms', 'p99 ms', 'CPU ms a call', 'peak MiB');
row(...Array<string>(6).fill('---'));
for (const callers of [32, 1]) {
  for (const database of ['SQLite', 'PostgreSQL']) {
    const [stage, browser] = [new Stage(), await chromium.launch(config.use?.launchOptions)];
    const seller = await stage.run(process.execPath, ['bench/dist/seller.js'], TERMS).prints(/(http\S+)\n/);
    const settings = `private_origins = ["${seller}"]\n[networks.base-sepolia]\nrpc_url = "${seller}/rpc"`;
    const env: Record<string, string> =
      database === 'SQLite' ? {} : { PURSER_DATABASE_URL: await postgres() };
    const purser = await Deployment.start(stage, await (await browser.newContext()).newPage(), settings, env);
    const agent = await purser.autonomousAgent();
    await browser.close();

    const pid = purser.program.child.pid ?? 0;
    const [target, before] = [
      { origin: purser.url.replace('localhost', '127.0.0.1'), token: agent.token, pid },
      cpuMs(pid),
    ];
    const [figures] = await load(callers, [
      target,
      (call) => ({
        name: 'pay_x402',
        arguments: { url: `${seller}/report?edition=${call}`, idempotencyKey: `${call}` },
      }),
    ]);
    assert.ok(figures);
    const { calls, perSecond, medianMs, p99Ms } = figures;
    await expect
      .poll(() => agent.call('get_balance'), { timeout: 120_000 })
      .toMatchObject({ balances: [{ held: '0' }, {}, {}] });
    expect(await (await fetch(`${seller}/stats`)).json()).toEqual({
      paid: calls,
      refused: 0,
      badSignatures: 0,
    });
    row(
      `${database}, ${callers} at once`,
      perSecond,
      medianMs,
      p99Ms,
      (cpuMs(pid) - before) / calls,
      memoryMiB(pid, 'VmHWM'),
    );
    await stage.close();
  }
}

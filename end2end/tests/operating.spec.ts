import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, readFileSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { english, generateMnemonic } from 'viem/accounts';
import { mcpStatus } from '../rig/agent.ts';
import { Anvil } from '../rig/anvil.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { BINARY, ROOT } from '../rig/paths.ts';
import { freePort } from '../rig/processes.ts';
import { AUTONOMOUS, Sandbox, serve } from '../rig/purser.ts';
import { expect, test } from '../rig/test.ts';

test('the archive, unpacked elsewhere, completes a payment', async ({ stage }) => {
  const folder = stage.folder();
  const pack = stage.run(path.join(ROOT, 'scripts/pack'), [BINARY, folder], { GZIP_LEVEL: '1' });
  execFileSync('tar', ['-xf', await pack.prints(/(\S+)\n/), '--strip-components=1'], { cwd: folder });
  expect(readdirSync(folder)).toEqual(expect.arrayContaining(['purser.service', 'purser.toml', 'LICENSE']));
  expect(readFileSync(path.join(folder, 'completions/purser.bash'), 'utf8')).toContain('rotate-key');
  const sandbox = await Sandbox.start(stage, [], {}, path.join(folder, 'purser'));
  const agent = await sandbox.agent(AUTONOMOUS);
  expect((await agent.reaches(await agent.pay(sandbox.demo('report')), 'SETTLED')).delivery).toBe(
    'delivered',
  );
});

test('the work that guides the optimiser can be done, and a refused payment fails it', ({ stage }) => {
  const exercise = (binary: string) =>
    spawnSync(path.join(ROOT, 'scripts/exercise'), [binary, '1'], { encoding: 'utf8', timeout: 50_000 });
  expect(exercise(BINARY)).toMatchObject({ status: 0, stderr: '' });

  const astray = path.join(stage.folder(), 'purser');
  const script = `#!/bin/bash\nexec '${BINARY}' "$@" > >(sed -u s/report/missing/)\n`;
  writeFileSync(astray, script, { mode: 0o700 });
  expect(exercise(astray)).toMatchObject({ status: 1, stderr: expect.stringContaining('pay_x402 failed') });
});

test("the operator's commands in the manual run as they are written", async ({ stage }) => {
  const [anvil, folder, phrase] = [await Anvil.start(stage), stage.folder(), generateMnemonic(english, 256)];
  const env = {
    PATH: `${path.dirname(BINARY)}:${process.env.PATH}`,
    PURSER_NETWORKS__BASE_SEPOLIA__RPC_URL: anvil.url,
  };
  const run = (line: string) =>
    execFileSync('sh', ['-c', line], { cwd: folder, env, encoding: 'utf8', stdio: 'pipe' });
  writeFileSync(
    path.join(folder, 'phrase.txt'),
    phrase
      .toUpperCase()
      .split(' ')
      .map((word, index) => `${index + 1}. ${word}\r\n`)
      .join(''),
  );
  const manual = ['operator', 'backups']
    .map((page) => readFileSync(path.join(ROOT, `docs/${page}.md`), 'utf8'))
    .join('');
  const lines = manual.match(/^purser .*/gm) ?? [];
  expect(lines.length).toBeGreaterThan(12);
  let printed = '';
  for (const line of lines) {
    if (line.startsWith('purser restore')) run('rm purser-data/purser.db*');
    if (line === 'purser serve') {
      const server = stage.run(BINARY, ['serve'], { ...env, PURSER_LISTEN: '127.0.0.1:0' }, folder);
      await server.prints(/running at https:\/\/purser.example.com/);
      expect(await server.stop('SIGTERM')).toBe(0);
    } else printed += run(line);
  }
  expect(printed).toContain(phrase);
  for (const words of ['Froze Family.', 'Removed Family.', 'Restored to']) expect(printed).toContain(words);
  expect(run('(purser relayer; echo $? > status) | true; cat status')).toBe('0\n');
  expect(() => run('purser init')).toThrow(/already there/);
  expect(() => run('rm purser-data/master.key purser.toml; purser init')).toThrow(/master key/);
  expect(readdirSync(path.join(folder, 'purser-data'))).not.toContain('master.key');
});

test('start-up lists every fault at once', async ({ stage }) => {
  const config = `public_url = "http://purser.example.com"\nlisen = 1\ntrusted_proxies = ["0.0.0.0/0"]\n[ceilings]\nper_day = "lots"\n[networks.bse]`;
  const server = serve(stage, config);
  expect(await server.exited).toBe(1);
  for (const key of ['5 faults', 'public_url', 'lisen', 'trusted_proxies', 'per_day', 'bse'])
    expect(server.stderr).toContain(key);
});

test('health, metrics, JSON logs and the doctor tell what works and what does not', async ({
  stage,
  page,
}) => {
  const [anvil, metrics] = [await Anvil.start(stage), `127.0.0.1:${await freePort()}`];
  const config = `metrics_listen = "${metrics}"\n[networks.base-sepolia]\nrpc_url = "${anvil.url}"\n[networks.sepolia]\nrpc_url = "${anvil.url}"`;
  const purser = await Deployment.start(stage, page, config, { PURSER_LOG_FORMAT: 'json' });
  const statuses = ['health', 'ready', 'metrics'].map(
    async (route) => (await fetch(`${purser.url}/${route}`)).status,
  );
  expect(await Promise.all(statuses)).toEqual([200, 200, 404]);
  const measured = await (await fetch(`http://${metrics}/metrics`)).text();
  for (const line of [
    'purser_relayer_gas{network="base-sepolia"} 0',
    'purser_network_up{network="sepolia"} 0',
    'purser_http_seconds_count{route="/ready",status="200"} 1',
  ])
    expect(measured).toContain(line);
  expect(measured).not.toMatch(/welcome\/\w/);
  expect(JSON.parse(purser.program.stderr.split('\n')[0] ?? '')).toHaveProperty('level');

  const report = await purser.command('doctor');
  for (const line of [
    /ok +public URL/,
    /ok +base-sepolia clock/,
    /ok +base-sepolia USDC domain/,
    /FAIL +sepolia endpoint: .*networks.sepolia.rpc_url/,
    /note +push: Nothing notifies Holder/,
  ])
    expect(report).toMatch(line);
  await purser.program.stop('SIGTERM');
  expect(await purser.command('doctor')).toMatch(/FAIL +public URL: Nothing answers/);
  chmodSync(path.join(purser.folder, 'data/master.key'), 0o644);
  expect(await purser.command('doctor')).toContain('chmod 600');
});

test('a restricted holder is stopped, and a removed one leaves nothing', async ({ stage, page }) => {
  const purser = await Deployment.start(stage, page, NO_CHAIN);
  const [token, id] = [
    await purser.scriptToken(),
    /^\w+/.exec(await purser.command('holder', 'list'))?.[0] ?? '',
  ];
  await purser.killAndRestart(`restricted_holders = ["${id}"]\n${NO_CHAIN}`);
  expect(await mcpStatus(`${purser.url}/mcp`, token)).toBe(401);
  await purser.killAndRestart();
  expect(await purser.command('holder', 'remove', id)).toContain('add --yes');
  expect(await mcpStatus(`${purser.url}/mcp`, token)).toBe(200);
  expect(await purser.command('holder', 'remove', id, '--yes')).toContain('Removed');
  expect(await mcpStatus(`${purser.url}/mcp`, token)).toBe(401);
  expect(readFileSync(await purser.backup()).includes(id)).toBe(false);
});

test('a full disk is named as the cause, and payments go on once there is room', async ({ stage }) => {
  const wrapper = path.join(stage.folder(), 'purser');
  // With the signal ignored, a write past the limit fails as it does on a full disk.
  writeFileSync(wrapper, `#!/bin/sh\ntrap '' XFSZ\nexec '${BINARY}' "$@"`, { mode: 0o700 });
  const sandbox = await Sandbox.start(stage, [], {}, wrapper);
  const limit = (bytes: string) =>
    execFileSync('prlimit', [`--pid=${sandbox.program.child.pid}`, `--fsize=${bytes}:`]);
  const [agent, purchase] = [
    await sandbox.agent(AUTONOMOUS),
    { url: sandbox.demo('report'), idempotencyKey: 'once' },
  ];
  limit('1');
  expect((await agent.fails('pay_x402', purchase)).message).toContain('disk is full');
  limit('unlimited');
  await expect.poll(async () => (await agent.pay(`${purchase.url}?other`)).delivery).toBe('delivered');
  expect(await agent.call('pay_x402', purchase)).toMatchObject({ delivery: 'delivered', reasons: [] });
});

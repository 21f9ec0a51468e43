import { createHash } from 'node:crypto';
import { readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import { Agent, mcpStatus } from '../rig/agent.ts';
import { BINARY } from '../rig/paths.ts';
import { AUTONOMOUS, Sandbox, serve } from '../rig/purser.ts';
import { SANDBOX_TOKEN_BYTECODE, compileSandboxToken } from '../rig/solidity.ts';
import { expect, press, test } from '../rig/test.ts';

const OFFLINE = '[networks.base-sepolia]\nrpc_url = "http://127.0.0.1:1"';

test('the README’s first steps reach a settled payment with the demo agent', async ({ stage, page }) => {
  const sandbox = stage.run(BINARY, ['sandbox', '--listen', '127.0.0.1:0', '--data', stage.folder()]);
  await page.goto(await sandbox.prints(/(http\S+\/sign-in\/\S+)\n/));
  const agent = stage.run(BINARY, (await sandbox.prints(/(demo-agent --url \S+)\n/)).split(' '));

  await page.goto(await agent.prints(/Open (\S+) and/));
  await page.getByLabel('Code').fill(await agent.prints(/code: (\S+)\n/));
  await press(page, 'Continue');
  await press(page, 'Connect');
  await agent.prints(/Pick a preset/);
  await page.getByRole('link', { name: 'Ask me every time' }).click();
  await press(page, 'Save policy');
  await page.goto(await agent.prints(/Approve it at (\S+)\n/));
  await press(page, 'Approve $0.01');
  await agent.prints(/Calm seas[^]*SETTLED: paid 0.01 USDC in transaction 0x[0-9a-f]{64}/);
  expect(await agent.exited).toBe(0);
});

test('the sandbox keeps its chain, clock and ledger across a kill, and finishes what was in flight', async ({
  stage,
}) => {
  const folder = stage.folder();
  const first = await Sandbox.start(stage, ['--data', folder]);
  await first.control('clock', { advanceSeconds: 5000 });
  const agent = await first.agent(AUTONOMOUS);
  agent.pay(first.demo('stall'), { idempotencyKey: 'in flight' }).catch(() => {});
  await expect.poll(() => agent.balance()).toBe('999.99');
  await first.program.stop('SIGKILL');
  for (const file of readdirSync(folder))
    expect(readFileSync(path.join(folder, file)).includes(agent.token), file).toBe(false);

  const second = await Sandbox.start(stage, [
    '--data',
    folder,
    '--listen',
    new URL(first.info.sellerUrl).host,
  ]);
  const again = await Agent.withToken(stage, second.info.mcpUrl, agent.token);
  const resumed = await again.pay(first.demo('stall'), { idempotencyKey: 'in flight', waitSeconds: 20 });
  expect((await again.reaches(resumed, 'SETTLED')).delivery).toBe('not_delivered');
  expect(await again.balance()).toBe('999.99');

  await second.control('reset');
  expect(await mcpStatus(second.info.mcpUrl, agent.token)).toBe(401);
  expect(await (await second.agent({})).balance()).toBe('1000');
});

test('the sandbox and the real thing stay apart', async ({ stage, sandbox }) => {
  const folder = stage.folder();
  const url = await serve(stage, OFFLINE, {}, folder).prints(/running at (\S+)\n/);
  expect((await fetch(`${url}/sandbox/requests`)).status).toBe(404);
  expect((await fetch(`${sandbox.info.url}/sandbox/requests`)).status).toBe(401);
  await expect(Sandbox.start(stage, ['--data', path.join(folder, 'data')])).rejects.toThrow(
    "not a sandbox's",
  );
  await expect(Sandbox.start(stage, ['--listen', '0.0.0.0:0'])).rejects.toThrow('only on loopback');

  const tunnelled = await Sandbox.start(stage, ['--public-url', 'https://tunnel.example']);
  const { token } = await tunnelled.control<{ token: string }>('agents', { policy: AUTONOMOUS });
  const agent = await Agent.withToken(stage, tunnelled.demo('/mcp'), token);
  expect((await agent.pay(tunnelled.info.sellerUrl)).delivery).toBe('delivered');
  expect((await agent.fails('inspect_x402', { url: sandbox.info.sellerUrl })).message).toContain(
    'not a public https address',
  );
});

test('an unknown key or an unusable value stops start-up and is named', async ({ stage }) => {
  for (const [config, env, named] of [
    ['pubic_url = "x"', {}, 'pubic_url'],
    ['public_url = "http://purser.example"', {}, 'public_url: it must be https'],
    ['[ceilings]\nper_day = "-1"', {}, 'ceilings.per_day: an amount cannot be negative'],
    ['[networks.bsae]', {}, 'networks.bsae: no such network'],
    ['private_origins = ["localhost"]', {}, 'private_origins'],
    ['', { PURSER_CEILINGS__PER_WEEK: '5' }, 'per_week'],
    ['', { PURSER_NETWORKS__BASE_SEPOLIA__CONFIRMATIONS: '0' }, 'networks.base-sepolia.confirmations'],
    ['', { PURSER_MASTER_KEY: '0'.repeat(64) }, 'that master key is not random'],
    [`restricted_holders = ["agt_${'0'.repeat(28)}"]`, {}, 'is not an id from'],
    ['', { PURSER_MASTER_KEY: '1234' }, 'PURSER_MASTER_KEY: a master key is 64'],
  ] as const) {
    const purser = serve(stage, `${config}\n${OFFLINE}`, env);
    expect([await purser.exited, purser.stderr]).toEqual([1, expect.stringContaining(named)]);
  }
});

test('a database never opens with another master key, and none is made in its place', async ({ stage }) => {
  const folder = stage.folder();
  const keyFile = path.join(folder, 'data/master.key');
  const first = serve(stage, OFFLINE, {}, folder);
  await first.prints(/welcome/);
  await first.stop('SIGTERM');
  const key = readFileSync(keyFile, 'utf8');

  rmSync(keyFile);
  await expect(serve(stage, OFFLINE, {}, folder).prints(/running/)).rejects.toThrow('put it back');
  writeFileSync(keyFile, createHash('sha256').update('another key').digest('hex'), {
    flag: 'wx',
    mode: 0o600,
  });
  await expect(serve(stage, OFFLINE, {}, folder).prints(/running/)).rejects.toThrow('is not the master key');
  await serve(stage, OFFLINE, { PURSER_MASTER_KEY: key, PURSER_URL: 'http://localhost' }, folder).prints(
    /running/,
  );
});

test('the sandbox token’s bytecode is what its Solidity compiles to', () => {
  expect(readFileSync(SANDBOX_TOKEN_BYTECODE, 'utf8').trim()).toBe(compileSandboxToken().bytecode);
});

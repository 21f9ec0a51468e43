import { readFileSync, readdirSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import { Agent, mcpStatus } from '../rig/agent.ts';
import { Anvil } from '../rig/anvil.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { Flow } from '../rig/flow.ts';
import { postgres, serve } from '../rig/purser.ts';
import { PushService } from '../rig/push-service.ts';
import { officialSeller } from '../rig/seller.ts';
import { enterCode, expect, press, test } from '../rig/test.ts';

for (const engine of ['SQLite', 'PostgreSQL']) {
  test(`after a restore on ${engine}, a later payment still counts and a revoked agent cannot spend`, async ({
    stage,
    page,
  }) => {
    const anvil = await Anvil.start(stage);
    const [cheap, dear] = [
      await officialSeller(stage, await anvil.funded(), '$2'),
      await officialSeller(stage, await anvil.funded(), '$9'),
    ];
    const config = `private_origins = ["${cheap.origin}", "${dear.origin}"]\n[networks.base-sepolia]\nrpc_url = "${anvil.url}"\npoll_seconds = 1`;
    const purser = await Deployment.start(
      stage,
      page,
      config,
      engine === 'SQLite' ? {} : { PURSER_DATABASE_URL: await postgres() },
    );
    await anvil.mint(purser.address, 100_000_000n);
    const agent = await purser.autonomousAgent('5');
    const pay = async () =>
      agent.reaches(await agent.pay(`${cheap.origin}/report`, { repeat: true }), 'SETTLED');
    await pay();
    const waiting = await agent.pay(`${dear.origin}/report`);
    const backup = await purser.backup();
    await pay();
    await page.goto(`${purser.url}/agents`);
    await page.getByRole('link', { name: /Research assistant/ }).click();
    await press(page, /^Revoke/);
    await expect(page.getByText('No longer connected')).toBeVisible();
    expect(await purser.command('rotate-key')).toContain('now starts with a new key');
    expect(await purser.command('restore', backup)).toContain('has accounts in it');

    await purser.loseAndRestore(backup);
    expect(await mcpStatus(`${purser.url}/mcp`, agent.token)).toBe(401);
    await page.goto(`${purser.url}/settings`);
    await expect(page.getByRole('button', { name: 'Sign in with a passkey' })).toBeVisible();
    await purser.recover();
    await page.screenshot({ path: test.info().outputPath('restored.png'), fullPage: true });
    await purser.reckoned();
    await page.goto(`${purser.url}/activity`);
    await expect(page.getByText('Spent since the backup')).toHaveCount(1);
    await page.screenshot({ path: test.info().outputPath('found.png'), fullPage: true });

    const flow = new Flow(purser.url);
    await flow.register(undefined, 'Research assistant');
    await enterCode(page, (await flow.authorize()).userCode);
    await press(page, 'Carry on as this agent');
    await expect(page.getByText('Connected again')).toBeVisible();
    const again = await Agent.withToken(stage, `${purser.url}/mcp`, (await flow.collect()).access_token);
    expect(await again.call('get_agent_policy')).toMatchObject({ frozen: true, budgets: [{ usedDay: '4' }] });
    expect((await again.status(waiting)).status).toBe('CANCELLED');
    await page.goto(`${purser.url}/settings`);
    await press(page, /^Unfreeze/);
    await expect.poll(() => again.call('get_agent_policy')).toMatchObject({ frozen: false });
    expect((await again.pay(`${cheap.origin}/report`, { repeat: true })).delivery).toBe('delivered');
    expect(await purser.command('audit', 'verify')).toContain('The audit trail is sound.');
  });
}

test('a restored device or script is dead until its holder vouches for it, and then carries on', async ({
  stage,
  page,
  device,
}) => {
  const pushes = await PushService.start(stage);
  const purser = await Deployment.start(stage, page, `private_origins = ["${pushes.origin}"]\n${NO_CHAIN}`);
  const oldToken = await purser.scriptToken();
  const before = await pushes.subscribe(page, purser.url);
  const backup = await purser.backup();
  await page.goto('about:blank');
  await purser.loseAndRestore(backup);
  const arrived = () =>
    fetch(`${purser.url}/push/arrived`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify({ ticket: before.notification.data.ticket }),
    });
  expect((await arrived()).ok).toBe(false);

  const laptop = await device();
  await purser.recover(laptop);
  await expect(laptop.getByText('restored from a backup')).toBeVisible();
  expect(await purser.command('doctor')).toContain('FAIL  restore: 1 of the accounts');
  await laptop.goto(`${purser.url}/settings/notifications`);
  await expect(laptop.getByText('The restore paused it')).toBeVisible();
  await laptop.screenshot({ path: test.info().outputPath('paused.png'), fullPage: true });
  expect(pushes.received).toEqual([]);
  await press(laptop, 'Send a test');
  expect((await pushes.next()).vapid).toMatchObject({ isSigned: true, key: before.vapid.key });
  expect((await arrived()).ok).toBe(true);

  await laptop.goto(`${purser.url}/agents`);
  await laptop.getByRole('link', { name: /Script.*Disconnected/ }).click();
  await laptop.screenshot({ path: test.info().outputPath('script.png'), fullPage: true });
  await press(laptop, 'Make a new token');
  const again = await Agent.withToken(stage, `${purser.url}/mcp`, await laptop.locator('output').innerText());
  expect(await again.call('get_agent_policy')).toMatchObject({ name: 'Script', frozen: true });
  expect(await mcpStatus(`${purser.url}/mcp`, oldToken)).toBe(401);
});

test('a restore refuses another key, and a file that is not a backup', async ({ stage, page, browser }) => {
  const [purser, other] = [
    await Deployment.start(stage, page, NO_CHAIN),
    await Deployment.start(stage, await (await browser.newContext()).newPage(), NO_CHAIN),
  ];
  const backup = await purser.backup();
  expect(await purser.command('backup', backup)).toContain('is already there');
  expect(await other.command('restore', backup)).toContain('master key');
  expect(await other.command('restore', path.join(other.folder, 'purser.toml'))).toContain('is not a backup');
  writeFileSync(backup, readFileSync(backup).subarray(0, 9000));
  expect(await purser.command('restore', backup)).not.toContain('Restored');
  expect(await other.command('holder', 'phrase', 'holder')).toContain(other.phrase);
});

test('a database of an earlier version is backed up before any migration', async ({ stage }) => {
  const [env, folder] = [{ PURSER_DATABASE_URL: await postgres() }, stage.folder()];
  const first = serve(stage, NO_CHAIN, env, folder);
  await first.prints(/running/);
  await first.stop('SIGTERM');
  const client = new pg.Client(env.PURSER_DATABASE_URL);
  await client.connect();
  await client.query('UPDATE _sqlx_migrations SET version = 0');
  await client.end();
  const second = serve(stage, NO_CHAIN, env, folder);
  await second.exited;
  expect(second.stderr).toMatch(/Backing up to[^]*another version of Purser/);
  expect(readdirSync(path.join(folder, 'data')).sort()).toEqual([
    expect.stringMatching(/^before-upgrade-\d+.backup$/),
    'master.key',
  ]);
});

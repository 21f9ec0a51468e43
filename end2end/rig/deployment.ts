import { createHash } from 'node:crypto';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import path from 'node:path';
import type { Page } from '@playwright/test';
import { type Address, isAddress } from 'viem';
import { mnemonicToAccount } from 'viem/accounts';
import { type Agent, OAuthClient, type Payment } from './agent.ts';
import { BINARY } from './paths.ts';
import type { Program, Stage } from './processes.ts';
import { postgres, serve } from './purser.ts';
import { addAuthenticator, enterCode, expect, press, signUp } from './test.ts';

/** For a server that will pay nothing. It must come last in a config. */
export const NO_CHAIN = '[networks.base-sepolia]\nrpc_url = "http://127.0.0.1:1"\n';

/** Writes down the phrase and confirms it, which ends on the wallets page. */
async function backUp(page: Page, url: string): Promise<string> {
  await page.goto(`${url}/backup`);
  await press(page, 'Show my phrase');
  const words = (await page.locator('output').innerText()).match(/[a-z]+/g) ?? [];
  for (const position of [4, 13, 21])
    await page.getByLabel(`Word ${position}`).fill(` ${words[position - 1]?.toUpperCase()}`);
  await press(page, 'Confirm my backup');
  return words.join(' ');
}

/** `purser serve`, with a holder who has signed up in the browser. */
export class Deployment {
  program: Program;
  url = '';
  /** On the first network's kind of chain. */
  address: Address = '0x';
  phrase = '';
  readonly folder: string;
  private readonly stage: Stage;
  readonly page: Page;
  private readonly config: string;
  private readonly env: Record<string, string>;

  private constructor(stage: Stage, page: Page, config: string, env: Record<string, string>) {
    this.stage = stage;
    this.page = page;
    this.config = config;
    this.env = env;
    this.folder = stage.folder();
    this.program = serve(stage, config, env, this.folder);
  }

  static async start(
    stage: Stage,
    page: Page,
    config: string,
    env: Record<string, string> = {},
  ): Promise<Deployment> {
    const deployment = new Deployment(stage, page, config, env);
    const link = await deployment.program.prints(/(http\S+\/welcome\/\S+)\n/);
    deployment.url = new URL(link).origin;
    await addAuthenticator(page);
    await page.goto(link);
    await signUp(page, 'Holder');
    deployment.phrase = await backUp(page, deployment.url);
    deployment.address = (await page.locator('code').first().textContent()) as Address;
    if (isAddress(deployment.address))
      expect(mnemonicToAccount(deployment.phrase).address).toBe(deployment.address);
    return deployment;
  }

  /** Connects the official client by code, and lets it do anything on its own, up to `askAbove`. */
  async autonomousAgent(askAbove = ''): Promise<Agent & { token: string }> {
    const { page, url } = this;
    const oauth = await OAuthClient.begin(this.stage, `${url}/mcp`);
    const consent = await page.context().newPage();
    await consent.goto(oauth.consentUrl);
    const code = await consent.locator('#user-code').innerText();
    await page.bringToFront();
    await enterCode(page, code);
    await press(page, 'Connect');
    await page.getByRole('link', { name: 'Small payments on their own' }).click();
    const fields = {
      'Per payment': '50',
      'Per 24 hours': '200',
      'Per 30 days': '200',
      'But ask above': askAbove,
      'Payments a minute': '10000000',
    };
    for (const [label, value] of Object.entries(fields)) await page.getByLabel(label).fill(value);
    await page.getByLabel('someone new').uncheck();
    for (const protocol of await page.locator('input[name=protocols]').all()) await protocol.check();
    await press(page, 'Save policy');
    await expect(page.getByText('Policy saved.')).toBeVisible();
    return Object.assign(await oauth.finish(), { token: oauth.saved?.access_token ?? '' });
  }

  async approve({ approvalUrl, status, reasons }: Payment): Promise<void> {
    expect(status, JSON.stringify(reasons)).toBe('PENDING_APPROVAL');
    await this.page.goto(approvalUrl);
    await press(this.page, /^Approve \$/);
    await this.page.getByRole('heading', { name: 'Timeline' }).waitFor();
  }

  /** Makes a script token in the app, as the holder who is signed in on `page`. */
  async scriptToken(page = this.page): Promise<string> {
    await page.goto(`${this.url}/scripts`);
    await page.getByLabel('Name').fill('Script');
    await press(page, 'Make the token');
    return page.locator('output').innerText();
  }

  /** Runs an operator's command beside the server, and returns all that it printed. */
  async command(...args: string[]): Promise<string> {
    const config = ['--config', path.join(this.folder, 'purser.toml')];
    const program = this.stage.run(BINARY, [...args, ...config], {
      ...this.env,
      PURSER_PUBLIC_URL: this.url,
    });
    await program.exited;
    return program.stdout + program.stderr;
  }

  /** What `purser receipt verify` says of it. */
  async verify(receipt?: object): Promise<string> {
    const file = path.join(this.folder, 'receipt.json');
    writeFileSync(file, JSON.stringify(receipt));
    const program = this.stage.run(BINARY, ['receipt', 'verify', file]);
    await program.exited;
    return program.stdout + program.stderr;
  }

  /** Loses all but the master key, restores `backup`, and starts again with signatures that live for 10 seconds. */
  async loseAndRestore(backup: string): Promise<void> {
    await this.program.stop('SIGKILL');
    this.env.PURSER_MASTER_KEY = readFileSync(path.join(this.folder, 'data/master.key'), 'utf8');
    this.env.PURSER_CEILINGS__DEADLINE_SECONDS = '10';
    if (this.env.PURSER_DATABASE_URL) this.env.PURSER_DATABASE_URL = await postgres();
    rmSync(path.join(this.folder, 'data'), { recursive: true });
    expect(await this.command('restore', backup)).toContain('Restored to');
    await this.killAndRestart();
  }

  /** Gives the holder a new passkey, by the operator's link. */
  async recover(page = this.page): Promise<void> {
    await page.goto(/http\S+/.exec(await this.command('holder', 'recover', 'holder'))?.[0] ?? '');
    await press(page, 'Create my new passkey');
    await page.waitForURL(/\/agents/);
  }

  /** Waits until a restored server has read what was spent since its backup. */
  async reckoned(): Promise<void> {
    await expect
      .poll(() => this.command('audit', 'export'), { timeout: 200_000, intervals: [2000] })
      .toMatch(/reckoned/i);
  }

  async backup(): Promise<string> {
    const file = path.join(this.stage.folder(), 'purser.backup');
    expect(await this.command('backup', file)).toContain('Wrote');
    return file;
  }

  async killAndRestart(config = this.config): Promise<void> {
    await this.program.stop('SIGKILL');
    this.program = serve(
      this.stage,
      config,
      { ...this.env, PURSER_LISTEN: `127.0.0.1:${new URL(this.url).port}` },
      this.folder,
    );
    await this.program.prints(/running/);
  }
}

/** A number in [0, 1) that depends only on `label`, so that a run can be repeated. */
export const seeded = (label: string): number =>
  createHash('sha256').update(label).digest().readUInt32BE() / 2 ** 32;

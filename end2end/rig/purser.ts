import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import path from 'node:path';
import pg from 'pg';
import type { Address } from 'viem';
import { Agent } from './agent.ts';
import { BINARY } from './paths.ts';
import type { Program, Stage } from './processes.ts';

export interface Welcome {
  url: string;
  mcpUrl: string;
  signInUrl: string;
  controlToken: string;
  sellerUrl: string;
  rpcUrl: string;
  network: `eip155:${number}`;
  asset: Address;
  assetName: string;
  assetVersion: string;
}

export const RECIPIENT = '0x70997970C51812dc3A010C7d01b50e0d17dc79C8';
export const ASKS = {
  spending: true,
  perPayment: '5',
  perDay: '20',
  perMonth: '100',
  payees: 'any',
  protocols: ['x402', 'send'],
};
export const AUTONOMOUS = { ...ASKS, mode: 'autonomous', askNewPayee: false };

export class Sandbox {
  private readonly stage: Stage;
  readonly program: Program;
  readonly info: Welcome;

  private constructor(stage: Stage, program: Program, info: Welcome) {
    this.stage = stage;
    this.program = program;
    this.info = info;
  }

  static async start(
    stage: Stage,
    args: string[] = [],
    env?: Record<string, string>,
    binary = BINARY,
  ): Promise<Sandbox> {
    const defaults = [
      ...(args.includes('--listen') ? [] : ['--listen', '127.0.0.1:0']),
      ...(args.includes('--data') ? [] : ['--data', stage.folder()]),
    ];
    const program = stage.run(binary, ['sandbox', '--json', ...defaults, ...args], env, stage.folder());
    return new Sandbox(stage, program, JSON.parse(await program.prints(/^(.*)\n/)) as Welcome);
  }

  /** The demo seller's route of that name. */
  demo(route: string): string {
    return new URL(route, this.info.sellerUrl).href;
  }

  async control<T = Record<string, string>>(route: string, body: object = {}): Promise<T> {
    const response = await fetch(new URL(`/sandbox/${route}`, this.info.sellerUrl), {
      headers: { authorization: `Bearer ${this.info.controlToken}` },
      ...(route === 'requests' ? {} : { method: 'POST', body: JSON.stringify(body) }),
    });
    if (!response.ok) throw new Error(`${route} answered ${response.status}: ${await response.text()}`);
    return (await response.json()) as T;
  }

  async agent(policy: object, name = 'Research assistant'): Promise<Agent & { id: string; token: string }> {
    const { agentId, token } = await this.control<{ agentId: string; token: string }>('agents', {
      name,
      policy,
    });
    return Object.assign(await Agent.withToken(this.stage, this.info.mcpUrl, token), { id: agentId, token });
  }
}

/** Starts `purser serve` with `config` as its file. Every network in it must name a loopback endpoint. */
export function serve(
  stage: Stage,
  config: string,
  env?: Record<string, string>,
  folder = stage.folder(),
): Program {
  const file = path.join(folder, 'purser.toml');
  writeFileSync(file, `data_dir = "data"\n${config}`);
  return stage.run(BINARY, ['serve', '--config', file], { PURSER_LISTEN: '127.0.0.1:0', ...env });
}

/** Makes an empty database on the PostgreSQL that `make test` starts, and returns its URL. */
export async function postgres(): Promise<string> {
  if (!process.env.TEST_POSTGRES_URL) throw new Error('run this under scripts/with-postgres');
  const [url, name] = [new URL(process.env.TEST_POSTGRES_URL), `test_${randomUUID().replaceAll('-', '')}`];
  const client = new pg.Client(url.href);
  await client.connect();
  await client.query(`CREATE DATABASE ${name}`);
  await client.end();
  return new URL(`/${name}`, url).href;
}

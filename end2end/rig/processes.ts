import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { type RequestListener, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import path from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';

/** A child process and all that it has printed. */
export class Program {
  stdout = '';
  stderr = '';
  readonly child: ChildProcess;
  readonly exited: Promise<number | null>;

  constructor(command: string, args: string[], env: Record<string, string> = {}, cwd?: string) {
    this.child = spawn(command, args, { env: { ...process.env, ...env }, stdio: 'pipe', cwd });
    this.child.stdout?.on('data', (chunk: Buffer) => (this.stdout += chunk.toString()));
    this.child.stderr?.on('data', (chunk: Buffer) => (this.stderr += chunk.toString()));
    this.exited = once(this.child, 'close').then(([code]) => code as number | null);
  }

  /** Waits for `pattern` on standard output, and returns its first group. */
  async prints(pattern: RegExp): Promise<string> {
    for (let waited = 0; waited < 60_000; waited += 20) {
      const hadExited = this.child.exitCode !== null;
      await sleep(20);
      const match = pattern.exec(this.stdout);
      if (match) return match[1] ?? match[0];
      if (hadExited) break;
    }
    throw new Error(`${pattern} was never printed:\n${this.stdout}\n${this.stderr}`);
  }

  async stop(signal: NodeJS.Signals = 'SIGKILL'): Promise<number | null> {
    this.child.kill(signal);
    return this.exited;
  }
}

/** Starts things for one test, and stops them all when it ends. */
export class Stage {
  private readonly cleanUps: (() => unknown)[] = [];

  defer(cleanUp: () => unknown): void {
    this.cleanUps.push(cleanUp);
  }

  run(command: string, args: string[], env?: Record<string, string>, cwd?: string): Program {
    const program = new Program(command, args, env, cwd);
    this.defer(() => program.stop());
    return program;
  }

  folder(): string {
    const folder = mkdtempSync(path.join(tmpdir(), 'purser-test-'));
    this.defer(() => rmSync(folder, { recursive: true, force: true }));
    return folder;
  }

  /** Serves on a free loopback port, and returns the origin. */
  async serve(listener: RequestListener): Promise<string> {
    const server = createServer(listener).listen(0, '127.0.0.1');
    await once(server, 'listening');
    this.defer(() => server.close().closeAllConnections());
    return `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  }

  async close(): Promise<void> {
    for (const cleanUp of this.cleanUps.reverse()) await cleanUp();
  }
}

/** For a program that cannot pick its own. */
export async function freePort(): Promise<number> {
  const stage = new Stage();
  const origin = await stage.serve(() => undefined);
  await stage.close();
  return Number(new URL(origin).port);
}

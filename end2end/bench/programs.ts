// Starts what a benchmark measures, and clears it away.
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import path from 'node:path';

export const PURSER = path.resolve(
  import.meta.dirname,
  '../../..',
  process.env.CARGO_TARGET_DIR ?? 'target',
  process.env.TEST_PROFILE ?? 'release',
  'purser',
);

const running: ChildProcess[] = [];

export async function nextLine(child: ChildProcess): Promise<string> {
  const [chunk] = (await once(child.stdout!, 'data', { signal: AbortSignal.timeout(30_000) })) as [Buffer];
  return chunk.toString().trim();
}

async function start(command: string, ...args: string[]) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'inherit'], timeout: 900_000 });
  running.push(child);
  return { child, pid: child.pid!, line: await nextLine(child) };
}

export const script = (name: string, ...args: string[]) =>
  start(process.execPath, path.join(import.meta.dirname, name), ...args);

export async function inFreshFolder<T>(measure: (folder: string) => Promise<T>): Promise<T> {
  // Beside the build rather than in /tmp, which may be memory and make fsync free.
  const folder = mkdtempSync(path.join(import.meta.dirname, 'data-'));
  try {
    return await measure(folder);
  } finally {
    running.splice(0).forEach((child) => child.kill('SIGKILL'));
    rmSync(folder, { recursive: true });
  }
}

/** Purser's sandbox, with one agent in that `mode` and no limit in its way. */
export async function sandbox(folder: string, mode: 'autonomous' | 'always_ask') {
  const { child, pid, line } = await start(
    PURSER,
    'sandbox',
    '--json',
    '--listen',
    '127.0.0.1:0',
    '--data',
    folder,
  );
  const info = JSON.parse(line) as Record<
    'url' | 'signInUrl' | 'sellerUrl' | 'controlToken' | 'asset' | 'assetName' | 'assetVersion',
    string
  >;
  const { origin } = new URL(info.sellerUrl);
  const control = (route: string, body: object) =>
    fetch(`${origin}/sandbox/${route}`, {
      method: 'POST',
      headers: { authorization: `Bearer ${info.controlToken}` },
      body: JSON.stringify(body),
    });
  const policy = {
    spending: true,
    mode,
    askNewPayee: false,
    payees: 'any',
    protocols: ['x402', 'send'],
    perPayment: '1',
    perDay: '200',
    perMonth: '200',
    perMinute: 10_000_000,
  };
  const { token } = (await (await control('agents', { policy })).json()) as { token: string };
  const signedIn = await fetch(info.signInUrl.replace(info.url, origin), { redirect: 'manual' });
  const cookie = signedIn.headers.get('set-cookie')?.split(';')[0] ?? '';
  return { origin, token, child, pid, info, control, policy, cookie };
}

export const median = (values: number[]): number => values.sort((a, b) => a - b)[values.length >> 1] ?? NaN;

export const callTool = (origin: string, token: string, name: string, args: object = {}) =>
  fetch(`${origin}/mcp`, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/call', params: { name, arguments: args } }),
  });

/** Milliseconds until the whole of a successful answer has come. */
export async function time(ask: () => Promise<Response>): Promise<number> {
  const start = performance.now();
  const response = await ask();
  const [text, elapsed] = [await response.text(), performance.now() - start];
  if (!response.ok || text.includes('"isError":true'))
    throw new Error(`${response.url} answered ${response.status}: ${text}`);
  return elapsed;
}

export const row = (...cells: (string | number)[]) =>
  console.log(
    `| ${cells.map((cell) => (typeof cell === 'number' ? Number(cell.toPrecision(3)) : cell)).join(' | ')} |`,
  );

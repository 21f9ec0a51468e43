// Measures the release build beside the baseline, each on a fresh process and database, and prints their ratios.
import assert from 'node:assert/strict';
import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import path from 'node:path';
import Database from 'better-sqlite3';
import { type Figures, type Target, load } from './load.ts';
import { BASELINE_TOKEN } from './terms.ts';

const REQUIRED_RATIO = 3;
const PURSER = path.resolve(
  import.meta.dirname,
  '../../..',
  process.env.CARGO_TARGET_DIR ?? 'target',
  'release/purser',
);
const SCENARIOS = [
  { tool: 'pay_x402', callers: 32 },
  { tool: 'pay_x402', callers: 1 },
  { tool: 'get_agent_policy', callers: 32 },
];

interface Gateway extends Target {
  /** The database, and a query that counts its delivered payments. */
  ledger: [string, string];
}

const running: ChildProcess[] = [];

async function nextLine(child: ChildProcess): Promise<string> {
  const [chunk] = (await once(child.stdout!, 'data', { signal: AbortSignal.timeout(30_000) })) as [Buffer];
  return chunk.toString().trim();
}

async function start(command: string, ...args: string[]) {
  const child = spawn(command, args, { stdio: ['ignore', 'pipe', 'inherit'], timeout: 180_000 });
  running.push(child);
  return { child, pid: child.pid!, line: await nextLine(child) };
}

const script = (name: string, ...args: string[]) =>
  start(process.execPath, path.join(import.meta.dirname, name), ...args);

async function purser(folder: string): Promise<Gateway> {
  const { pid, line } = await start(PURSER, 'sandbox', '--json', '--listen', '127.0.0.1:0', '--data', folder);
  const info = JSON.parse(line) as Record<
    'sellerUrl' | 'controlToken' | 'asset' | 'assetName' | 'assetVersion',
    string
  >;
  process.env.BENCH_ASSET = JSON.stringify({
    address: info.asset,
    name: info.assetName,
    version: info.assetVersion,
  });
  const { origin } = new URL(info.sellerUrl);
  const policy = {
    spending: true,
    mode: 'autonomous',
    askNewPayee: false,
    payees: 'any',
    protocols: ['x402'],
    perPayment: '1',
    perDay: '200',
    perMonth: '200',
    perMinute: 10_000_000,
  };
  const created = await fetch(`${origin}/sandbox/agents`, {
    method: 'POST',
    headers: { authorization: `Bearer ${info.controlToken}` },
    body: JSON.stringify({ policy }),
  });
  const { token } = (await created.json()) as { token: string };
  return {
    origin,
    token,
    pid,
    ledger: [
      `${folder}/sandbox.db`,
      "SELECT count(*) FROM requests WHERE document ->> 'delivery' = 'delivered'",
    ],
  };
}

async function baseline(folder: string): Promise<Gateway> {
  const { child, pid, line } = await script('baseline/gateway.js', `${folder}/ledger.db`);
  const afterWarmUp = async () => {
    child.kill('SIGUSR2');
    assert.equal(await nextLine(child), '2', 'the baseline must be timed with synchronous=FULL');
  };
  return {
    origin: line,
    token: BASELINE_TOKEN,
    pid,
    afterWarmUp,
    ledger: [`${folder}/ledger.db`, "SELECT count(*) FROM payments WHERE status = 'settled'"],
  };
}

async function measure(
  open: (folder: string) => Promise<Gateway>,
  tool: string,
  callers: number,
): Promise<Figures> {
  // Beside the build rather than in /tmp, which may be memory and make fsync free.
  const folder = mkdtempSync(path.join(import.meta.dirname, 'data-'));
  try {
    const gateway = await open(folder);
    const seller = (await script('seller.js')).line;
    const isPaying = tool === 'pay_x402';
    const purchase = (call: number) => ({
      url: `${seller}/report?edition=${call}`,
      idempotencyKey: `purchase-${call}`,
    });
    const figures = await load(gateway, callers, (call) => ({
      name: tool,
      arguments: isPaying ? purchase(call) : {},
    }));

    const db = new Database(gateway.ledger[0], { readonly: true });
    const rows = db.prepare(gateway.ledger[1]).pluck().get();
    db.close();
    const expected = isPaying ? figures.calls : 0;
    const atSeller = (await (await fetch(`${seller}/stats`)).json()) as object;
    assert.deepEqual(
      { rows, ...atSeller },
      { rows: expected, paid: expected, refused: 0, badSignatures: 0 },
      'calls, payments and rows must agree',
    );
    return figures;
  } finally {
    running.splice(0).forEach((child) => child.kill('SIGKILL'));
    rmSync(folder, { recursive: true });
  }
}

const row = (...cells: (string | number)[]) =>
  console.log(
    `| ${cells.map((cell) => (typeof cell === 'number' ? Number(cell.toPrecision(3)) : cell)).join(' | ')} |`,
  );
const COLUMNS = ['perSecond', 'medianMs', 'p99Ms', 'cpuMs', 'peakMiB'] as const;

row('', 'calls/s', 'median ms', 'p99 ms', 'CPU ms a call', 'peak MiB');
row(...Array<string>(6).fill('---'));
const ratios: number[] = [];
for (const { tool, callers } of SCENARIOS) {
  const [ours, theirs] = [await measure(purser, tool, callers), await measure(baseline, tool, callers)];
  row(`\`${tool}\`, ${callers} at once: Purser`, ...COLUMNS.map((column) => ours[column]));
  row('baseline', ...COLUMNS.map((column) => theirs[column]));
  row('**ratio**', ...COLUMNS.map((column) => `**${(ours[column] / theirs[column]).toFixed(2)}×**`));
  ratios.push(ours.perSecond / theirs.perSecond);
}
assert.ok(
  (ratios[0] ?? 0) >= REQUIRED_RATIO,
  `payments a second are under ${REQUIRED_RATIO}× the baseline's`,
);

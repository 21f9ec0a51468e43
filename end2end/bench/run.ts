// Measures the release build beside the baseline, each on a fresh process and database, and prints their ratios.
import assert from 'node:assert/strict';
import Database from 'better-sqlite3';
import { type Figures, type Job, type Target, load } from './load.ts';
import { inFreshFolder, nextLine, row, sandbox, script } from './programs.ts';
import { BASELINE_TOKEN } from './terms.ts';

const REQUIRED_RATIO = 4;
const SCENARIOS = [
  { tool: 'pay_x402', callers: 32 },
  { tool: 'pay_x402', callers: 1 },
  { tool: 'get_agent_policy', callers: 32 },
];

interface Gateway extends Target {
  /** The database, and a query that counts its delivered payments. */
  ledger: [string, string];
}

async function purser(folder: string): Promise<Gateway> {
  const { origin, token, pid, info } = await sandbox(folder, 'autonomous');
  process.env.BENCH_ASSET = JSON.stringify({
    address: info.asset,
    name: info.assetName,
    version: info.assetVersion,
  });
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

/** Each gateway has a seller of its own. */
async function prepare(gateway: Gateway, tool: string) {
  const seller = (await script('seller.js')).line;
  const isPaying = tool === 'pay_x402';
  const purchase = (call: number) => ({
    url: `${seller}/report?edition=${call}`,
    idempotencyKey: `purchase-${call}`,
  });
  const job: Job = [gateway, (call) => ({ name: tool, arguments: isPaying ? purchase(call) : {} })];
  async function check({ calls }: Figures): Promise<void> {
    const db = new Database(gateway.ledger[0], { readonly: true });
    const rows = db.prepare(gateway.ledger[1]).pluck().get();
    db.close();
    const expected = isPaying ? calls : 0;
    const atSeller = (await (await fetch(`${seller}/stats`)).json()) as object;
    assert.deepEqual(
      { rows, ...atSeller },
      { rows: expected, paid: expected, refused: 0, badSignatures: 0 },
      'calls, payments and rows must agree',
    );
  }
  return { job, check };
}

function measure(tool: string, callers: number): Promise<[Figures, Figures]> {
  return inFreshFolder(async (folder) => {
    const [first, second] = [
      await prepare(await purser(folder), tool),
      await prepare(await baseline(folder), tool),
    ];
    const [ours, theirs] = await load(callers, first.job, second.job);
    assert.ok(ours && theirs);
    await Promise.all([first.check(ours), second.check(theirs)]);
    return [ours, theirs];
  });
}

const COLUMNS = ['perSecond', 'medianMs', 'p99Ms', 'cpuMs', 'peakMiB'] as const;

row('', 'calls/s', 'median ms', 'p99 ms', 'CPU ms a call', 'peak MiB');
row(...Array<string>(6).fill('---'));
const ratios: number[] = [];
for (const { tool, callers } of SCENARIOS) {
  const [ours, theirs] = await measure(tool, callers);
  row(`\`${tool}\`, ${callers} at once: Purser`, ...COLUMNS.map((column) => ours[column]));
  row('baseline', ...COLUMNS.map((column) => theirs[column]));
  row('**ratio**', ...COLUMNS.map((column) => `**${(ours[column] / theirs[column]).toFixed(2)}×**`));
  ratios.push(ours.perSecond / theirs.perSecond);
}
assert.ok(
  (ratios[0] ?? 0) >= REQUIRED_RATIO,
  `payments a second are under ${REQUIRED_RATIO}× the baseline's`,
);

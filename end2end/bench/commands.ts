// Times the operator's commands on a sandbox's database, as if it were a server's.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { memoryMiB } from './load.ts';
import { PURSER, median, row } from './programs.ts';

const QUICK = [
  'holder list',
  'holder invite',
  'holder freeze --all',
  'merchant list',
  'relayer --export-key',
];
/** These read every row. Each comes with its data folder. */
const THOROUGH = [
  ['audit verify', 'server'],
  ['audit export', 'server'],
  ['backup copy', 'server'],
  ['restore copy', 'restored'],
] as const;

async function run(folder: string, command: string, data = 'server') {
  const env = {
    PURSER_DATA_DIR: data,
    PURSER_MASTER_KEY: readFileSync(`${folder}/sandbox.key`, 'utf8'),
    PURSER_NETWORKS__BASE_SEPOLIA__RPC_URL: 'http://127.0.0.1:1',
  };
  const [start, seen] = [performance.now(), { peakMiB: 0 }];
  const child = spawn(PURSER, command.split(' '), {
    cwd: folder,
    env,
    stdio: ['ignore', 'ignore', 'inherit'],
  });
  // A process that has just ended reports no memory.
  const watching = setInterval(
    () => (seen.peakMiB = memoryMiB(child.pid ?? 0, 'VmHWM') || seen.peakMiB),
    100,
  );
  const [status] = (await once(child, 'exit')) as [number];
  clearInterval(watching);
  assert.equal(status, 0, `purser ${command} failed`);
  return { ms: performance.now() - start, ...seen };
}

export async function timeCommands(small: string, large: string): Promise<void> {
  for (const folder of [small, large]) {
    mkdirSync(`${folder}/server`);
    symlinkSync('../sandbox.db', `${folder}/server/purser.db`);
  }
  row('Command, ms', 'small', 'large', 'ratio');
  row(...Array<string>(4).fill('---'));
  for (const command of QUICK) {
    const [few, many] = [[], []] as [number[], number[]];
    for (let turn = 0; turn < 9; turn++) {
      few.push((await run(small, command)).ms);
      many.push((await run(large, command)).ms);
    }
    row(`\`purser ${command}\``, median(few), median(many), `${(median(many) / median(few)).toFixed(2)}×`);
  }

  console.log();
  row('Command, seconds', 'small', 'large', 'peak MiB, large');
  row(...Array<string>(4).fill('---'));
  for (const [command, data] of THOROUGH) {
    const [few, many] = [await run(small, command, data), await run(large, command, data)];
    row(`\`purser ${command.replace(' copy', '')}\``, few.ms / 1000, many.ms / 1000, many.peakMiB);
  }
}

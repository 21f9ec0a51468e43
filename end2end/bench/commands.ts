// Times the operator's commands on a sandbox's database, as if it were a server's.
import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { promisify } from 'node:util';
import { PURSER, median, row } from './programs.ts';

const COMMANDS = [
  'holder list',
  'holder invite',
  'holder freeze --all',
  'merchant list',
  'relayer --export-key',
];

async function timeCommand(folder: string, command: string): Promise<number> {
  const env = {
    PURSER_DATA_DIR: 'server',
    PURSER_MASTER_KEY: readFileSync(`${folder}/sandbox.key`, 'utf8'),
    PURSER_NETWORKS__BASE_SEPOLIA__RPC_URL: 'http://127.0.0.1:1',
  };
  const start = performance.now();
  await promisify(execFile)(PURSER, command.split(' '), { cwd: folder, env });
  return performance.now() - start;
}

export async function timeCommands(small: string, large: string): Promise<void> {
  for (const folder of [small, large]) {
    mkdirSync(`${folder}/server`);
    symlinkSync('../sandbox.db', `${folder}/server/purser.db`);
  }
  for (const command of COMMANDS) {
    const [few, many] = [[], []] as [number[], number[]];
    for (let turn = 0; turn < 9; turn++) {
      few.push(await timeCommand(small, command));
      many.push(await timeCommand(large, command));
    }
    row(`\`purser ${command}\``, median(few), median(many), `${(median(many) / median(few)).toFixed(2)}×`);
  }
}

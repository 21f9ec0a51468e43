import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import path from 'node:path';
import type { Abi, Hex } from 'viem';
import { END2END, ROOT } from './paths.ts';

export interface Contract {
  abi: Abi;
  bytecode: Hex;
  runtime: Hex;
}

interface Solc {
  compile(input: string, callbacks: { import(file: string): { contents: string } }): string;
}

interface Output {
  errors?: { severity: string; formattedMessage: string }[];
  contracts: Record<
    string,
    Record<string, { abi: Abi; evm: { bytecode: { object: string }; deployedBytecode: { object: string } } }>
  >;
}

/** Compiles `files` with the named solc package, and returns every deployable contract by name. */
export function compile(
  solcPackage: string,
  files: string[],
  locate: (file: string) => string,
  settings: object,
): Record<string, Contract> {
  const solc = createRequire(import.meta.url)(solcPackage) as Solc;
  const read = (file: string) => readFileSync(locate(file), 'utf8');
  const input = {
    language: 'Solidity',
    sources: Object.fromEntries(files.map((file) => [file, { content: read(file) }])),
    settings: {
      ...settings,
      outputSelection: { '*': { '*': ['abi', 'evm.bytecode.object', 'evm.deployedBytecode.object'] } },
    },
  };
  const output = JSON.parse(
    solc.compile(JSON.stringify(input), { import: (file) => ({ contents: read(file) }) }),
  ) as Output;
  const errors = output.errors?.filter((error) => error.severity === 'error') ?? [];
  if (errors.length > 0) throw new Error(errors.map((error) => error.formattedMessage).join('\n'));
  return Object.fromEntries(
    Object.values(output.contracts)
      .flatMap((contracts) => Object.entries(contracts))
      .filter(([, { evm }]) => evm.bytecode.object !== '')
      .map(([name, { abi, evm }]) => [
        name,
        { abi, bytecode: `0x${evm.bytecode.object}`, runtime: `0x${evm.deployedBytecode.object}` },
      ]),
  );
}

export function named(contracts: Record<string, Contract>, name: string): Contract {
  const contract = contracts[name];
  if (!contract) throw new Error(`${name} was not compiled`);
  return contract;
}

/** One of the rig's own contracts. */
export const standIn = (file: string, name: string): Contract =>
  named(
    compile('solc', [file], (source) => path.join(END2END, 'rig', source), {
      evmVersion: 'cancun',
      viaIR: true,
    }),
    name,
  );

const TOKEN_FOLDER = path.join(ROOT, 'server/crates/sandbox/token');
export const SANDBOX_TOKEN_BYTECODE = path.join(TOKEN_FOLDER, 'TestDollar.hex');

export function compileSandboxToken(): Contract {
  const settings = {
    optimizer: { enabled: true },
    viaIR: true,
    evmVersion: 'cancun',
    metadata: { appendCBOR: false },
  };
  return named(
    compile('solc', ['TestDollar.sol'], (file) => path.join(TOKEN_FOLDER, file), settings),
    'TestDollar',
  );
}

// Rewrites the sandbox token's bytecode after a change to its Solidity.
import { writeFileSync } from 'node:fs';
import { SANDBOX_TOKEN_BYTECODE, compileSandboxToken } from '../rig/solidity.ts';

writeFileSync(SANDBOX_TOKEN_BYTECODE, `${compileSandboxToken().bytecode}\n`);

// What the seller charges. Both gateways pay the same terms, which are those of Purser's sandbox.
import type { Address } from 'viem';

export const CHAIN_ID = Number(process.env.BENCH_CHAIN_ID ?? 402402);
export const NETWORK = `eip155:${CHAIN_ID}` as const;
export const PAY_TO: Address = '0x1111111111111111111111111111111111111111';
/** Small enough that a whole run fits under the default daily ceiling. */
export const PRICE = '100';
export const BASELINE_TOKEN = 'bench-token';

export interface Asset {
  address: Address;
  name: string;
  version: string;
}

/** The runner passes the sandbox's token to the seller and the baseline. */
export const asset = (): Asset => JSON.parse(process.env.BENCH_ASSET ?? '') as Asset;

export function assertLoopback(url: string): void {
  if (new URL(url).hostname !== '127.0.0.1') throw new Error(`not loopback: ${url}`);
}

// A stand-in for a chain with two-second blocks, on which every payment that the seller takes has settled.
import { type Hex, domainSeparator, pad, toEventSelector, toHex } from 'viem';
import { CHAIN_ID, PAY_TO, PRICE, asset } from './terms.ts';

const USED = toEventSelector('AuthorizationUsed(address,bytes32)');
const TRANSFER = toEventSelector('Transfer(address,address,uint256)');
const DOMAIN_SEPARATOR = '0x3644e515';
const [payee, price] = [pad(PAY_TO), pad(toHex(BigInt(PRICE)))];
const blocks = new Map<number, [Hex, Hex][]>();
const latest = () => Math.floor(Date.now() / 2000);

export function settle(from: Hex, nonce: Hex): void {
  const next = latest() + 1;
  if (!blocks.get(next)?.push([from, nonce])) blocks.set(next, [[from, nonce]]);
}

function logsIn(block: number): object[] {
  const where = {
    address: asset().address,
    blockNumber: toHex(block),
    blockHash: pad(toHex(block)),
    removed: false,
  };
  return (blocks.get(block) ?? []).flatMap(([from, nonce], index) => {
    const log = { ...where, transactionHash: nonce, transactionIndex: toHex(index) };
    return [
      { ...log, logIndex: toHex(2 * index), topics: [USED, pad(from), nonce], data: '0x' },
      { ...log, logIndex: toHex(2 * index + 1), topics: [TRANSFER, pad(from), payee], data: price },
    ];
  });
}

export function answer(method: string, [first]: unknown[] = []): unknown {
  if (method === 'eth_chainId') return toHex(CHAIN_ID);
  if (method === 'eth_getBlockByNumber') {
    const number = first === 'latest' ? latest() : first === 'finalized' ? latest() - 4 : Number(first);
    return {
      number: toHex(number),
      hash: pad(toHex(number)),
      timestamp: toHex(number * 2),
      baseFeePerGas: '0x1',
      transactions: [],
    };
  }
  if (method === 'eth_getLogs') {
    const { fromBlock, toBlock } = first as Record<'fromBlock' | 'toBlock', Hex>;
    return [...blocks.keys()]
      .filter((block) => block >= Number(fromBlock) && block <= Number(toBlock))
      .flatMap(logsIn);
  }
  const { address: verifyingContract, name, version } = asset();
  if (JSON.stringify(first ?? '').includes(DOMAIN_SEPARATOR))
    return domainSeparator({ domain: { name, version, chainId: CHAIN_ID, verifyingContract } });
  return method === 'eth_call' ? pad(toHex(10n ** 12n)) : '0x0';
}

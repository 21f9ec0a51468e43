import express from 'express';
import {
  type Address,
  type Hash,
  type Hex,
  decodeAbiParameters,
  keccak256,
  parseAbi,
  toEventSelector,
  toHex,
} from 'viem';
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts';
import type { Anvil } from './anvil.ts';
import type { Stage } from './processes.ts';
import { standIn } from './solidity.ts';

export const MESSENGER = '0x8FE6B999Dc680CcFDD5Bf7EB0974218be2542DAA';
export const TRANSMITTER = '0xE737e5cEBEEBa77EFE34D4aa090756590b1CE275';
export const RECEIVE = parseAbi(['function receiveMessage(bytes message, bytes attestation)']);

export interface Side {
  anvil: Anvil;
  domain: number;
  usdc: Address;
}

async function placeContracts({ anvil, domain, usdc }: Side, attester: Address): Promise<void> {
  const { abi, runtime } = standIn('StandIns.sol', 'Bridge');
  for (const address of [MESSENGER, TRANSMITTER] as const) {
    await anvil.admin.setCode({ address, bytecode: runtime });
    await anvil.write(abi, address, 'configure', [domain, usdc, attester]);
    await anvil.send(usdc, 'configureMinter', address, 2n ** 200n);
  }
}

/** Stand-ins for CCTP v2's contracts on each side, and for Circle's attestation service. A fast transfer costs 1.3 basis points. */
export class Cctp {
  url = '';
  /** While set, nothing is attested. */
  isSlow = false;
  /** While set, attestations have expired. Asking for another clears it. */
  isExpired = false;
  reattested = 0;
  private readonly attester = privateKeyToAccount(generatePrivateKey());
  private readonly sides: Side[];

  private constructor(sides: Side[]) {
    this.sides = sides;
  }

  static async start(stage: Stage, sides: Side[]): Promise<Cctp> {
    const cctp = new Cctp(sides);
    for (const side of sides) await placeContracts(side, cctp.attester.address);
    const app = express()
      .get('/v2/burn/USDC/fees/:from/:to', (_, response) =>
        response.json([
          { finalityThreshold: 1000, minimumFee: 1.3 },
          { finalityThreshold: 2000, minimumFee: 0 },
        ]),
      )
      .get('/v2/messages/:domain', async (request, response) => {
        const attested = await cctp.attest(
          Number(request.params.domain),
          request.query.transactionHash as Hash,
        );
        const pending = { status: 'pending_confirmations', message: '0x', attestation: 'PENDING' };
        response.json({ messages: [cctp.isSlow ? pending : { status: 'complete', ...attested }] });
      })
      .post('/v2/reattest/:nonce', (request, response) => {
        [cctp.isExpired, cctp.reattested] = [false, cctp.reattested + 1];
        response.json({ nonce: request.params.nonce });
      });
    cctp.url = await stage.serve(app);
    return cctp;
  }

  /** Fills in the nonce, the finality, the fee and the expiry, and signs. */
  async attest(domain: number, hash: Hash): Promise<{ message: Hex; attestation: Hex }> {
    const receipt = await this.sides
      .find((side) => side.domain === domain)
      ?.anvil.admin.getTransactionReceipt({ hash });
    const log = receipt?.logs.find(({ topics }) => topics[0] === toEventSelector('MessageSent(bytes)'));
    const bytes = Buffer.from(decodeAbiParameters([{ type: 'bytes' }], log?.data ?? '0x')[0].slice(2), 'hex');
    bytes.write(hash.slice(2), 12, 'hex');
    bytes.copy(bytes, 144, 140, 144);
    bytes.copy(bytes, 312, 280, 312);
    bytes[375] = Number(this.isExpired);
    const message = toHex(bytes);
    return { message, attestation: await this.attester.sign({ hash: keccak256(message) }) };
  }
}

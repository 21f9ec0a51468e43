import {
  getCloseAccountInstruction,
  getCreateAssociatedTokenIdempotentInstructionAsync,
  getSyncNativeInstruction,
  getTransferInstruction,
} from '@solana-program/token';
import {
  AccountRole,
  type Address,
  type Instruction,
  address,
  compileTransaction,
  createNoopSigner,
  decompileTransactionMessage,
  getAddressEncoder,
  getBase64EncodedWireTransaction,
  getU64Encoder,
  isSignerRole,
  isWritableRole,
  mergeRoles,
} from '@solana/kit';
import express from 'express';
import type { Stage } from './processes.ts';
import { DEVNET, MAINNET, type Solana, WRAPPED_SOL, decode, newAddress, tokenAccount } from './solana.ts';

const JUPITER = address('JUP6LkbZbjS1jKKwapdHNy74zcZ3tLUZoi5QNyVTaV4');
/** Dollars for 10^12 base units. */
const WORTH: Record<string, bigint> = {
  [MAINNET.usdc]: 1_000_000n,
  [DEVNET.eurc]: 1_100_000n,
  [WRAPPED_SOL]: 150_000n,
};

export const moveTokens = (
  source: Address,
  destination: Address,
  owner: Address,
  amount: bigint,
): Instruction => getTransferInstruction({ source, destination, authority: createNoopSigner(owner), amount });

export const moveSol = (from: Address, to: Address, amount: bigint): Instruction => ({
  programAddress: address('11111111111111111111111111111111'),
  accounts: [
    { address: from, role: AccountRole.WRITABLE_SIGNER },
    { address: to, role: AccountRole.WRITABLE },
  ],
  data: Uint8Array.from([2, 0, 0, 0, ...getU64Encoder().encode(amount)]),
});

const wire = ({ programAddress, accounts = [], data }: Instruction) => ({
  programId: programAddress,
  accounts: accounts.map(({ address, role }) => ({
    pubkey: address,
    isSigner: isSignerRole(role),
    isWritable: isWritableRole(role),
  })),
  data: Buffer.from(data ?? []).toString('base64'),
});

/**
 * A stand-in for Jupiter's `/build` and for its program. Where a transaction calls the program, the
 * ledger runs the real token transfers that a swap comes to. All else in the transaction runs as it is.
 */
export class Jupiter {
  url = '';
  readonly calls: { url: string; key?: string; answer: object }[] = [];
  /** What the program does besides, what the setup does besides, and how many thousandths of the quote are paid. */
  mischief: { inside?: Instruction; beside?: Instruction; paid?: bigint; staysWrapped?: boolean } = {};
  private trade?: (paid: bigint) => Instruction[];
  readonly pool: Address;
  private readonly table: Address;
  private readonly listed: Address[];

  private constructor(pool: Address, table: Address, listed: Address[]) {
    this.pool = pool;
    this.table = table;
    this.listed = listed;
  }

  static async start(stage: Stage, solana: Solana): Promise<Jupiter> {
    const [pool, mints] = [await newAddress(), Object.keys(WORTH).map((mint) => address(mint))];
    solana.giveSol(pool);
    for (const mint of mints) await solana.setTokens(pool, 10n ** 13n, mint);
    const jupiter = new Jupiter(
      pool,
      await newAddress(),
      await Promise.all(mints.map((mint) => tokenAccount(pool, mint))),
    );
    const table = [
      Buffer.alloc(56),
      ...jupiter.listed.map((each) => Buffer.from(getAddressEncoder().encode(each))),
    ];
    solana.place(jupiter.table, Buffer.concat(table), address('AddressLookupTab1e1111111111111111111111111'));
    solana.substitute = (base64) => jupiter.substitute(base64);
    jupiter.url = await stage.serve(
      express().get('/swap/v2/build', async (request, response) => {
        const answer = await jupiter.build(request.query as Parameters<Jupiter['build']>[0]);
        jupiter.calls.push({ url: request.url, key: request.get('x-api-key'), answer });
        response.json(answer);
      }),
    );
    return jupiter;
  }

  private async build(query: {
    inputMint: Address;
    outputMint: Address;
    amount: string;
    taker: Address;
    slippageBps: string;
  }) {
    const [{ inputMint, outputMint, taker }, { pool }, amount] = [query, this, BigInt(query.amount)];
    const out = (amount * (WORTH[inputMint] ?? 0n)) / (WORTH[outputMint] ?? 1n);
    const [source, destination] = [
      await tokenAccount(taker, inputMint),
      await tokenAccount(taker, outputMint),
    ];
    const [poolIn, poolOut] = [await tokenAccount(pool, inputMint), await tokenAccount(pool, outputMint)];
    this.trade = (paid) => [
      moveTokens(source, poolIn, taker, amount),
      moveTokens(poolOut, destination, pool, (out * paid) / 1000n),
    ];

    const roles = new Map<Address, AccountRole>();
    for (const { address, role } of [...this.trade(0n), this.mischief.inside].flatMap(
      (each) => each?.accounts ?? [],
    ))
      roles.set(
        address,
        address === pool ? AccountRole.READONLY : mergeRoles(roles.get(address) ?? role, role),
      );
    const payer = createNoopSigner(taker);
    const open = (mint: Address) =>
      getCreateAssociatedTokenIdempotentInstructionAsync({ payer, owner: taker, mint });
    const wrapping =
      inputMint === WRAPPED_SOL
        ? [
            await open(inputMint),
            moveSol(taker, source, amount),
            getSyncNativeInstruction({ account: source }),
          ]
        : [];
    const closing = getCloseAccountInstruction({
      account: await tokenAccount(taker, WRAPPED_SOL),
      destination: taker,
      owner: payer,
    });
    return {
      inputMint,
      outputMint,
      inAmount: `${amount}`,
      outAmount: `${out}`,
      swapMode: 'ExactIn',
      slippageBps: Number(query.slippageBps),
      otherAmountThreshold: `${(out * (10_000n - BigInt(query.slippageBps))) / 10_000n}`,
      routePlan: [],
      computeBudgetInstructions: [],
      setupInstructions: [
        ...wrapping,
        await open(outputMint),
        ...(this.mischief.beside ? [this.mischief.beside] : []),
      ].map(wire),
      swapInstruction: wire({
        programAddress: JUPITER,
        accounts: [...roles].map(([address, role]) => ({ address, role })),
      }),
      cleanupInstruction:
        [inputMint, outputMint].includes(WRAPPED_SOL) && !this.mischief.staysWrapped ? wire(closing) : null,
      otherInstructions: [],
      tipInstruction: null,
      addressesByLookupTableAddress: { [this.table]: this.listed },
    };
  }

  private substitute(base64: string): string {
    const message = decompileTransactionMessage(decode(base64).message, {
      addressesByLookupTableAddress: { [this.table]: this.listed },
    });
    const { inside, paid = 1000n } = this.mischief;
    const instructions = (message.instructions as readonly Instruction[]).flatMap((instruction) =>
      instruction.programAddress === JUPITER
        ? [...(this.trade?.(paid) ?? []), ...(inside ? [inside] : [])]
        : [instruction],
    );
    // The pool's signature adds to the fee, so the pool pays that back.
    const refund =
      instructions.length > message.instructions.length
        ? [moveSol(this.pool, message.feePayer.address, 5000n)]
        : [];
    return getBase64EncodedWireTransaction(
      compileTransaction({ ...message, instructions: [...instructions, ...refund] }),
    );
  }
}

import {
  TOKEN_PROGRAM_ADDRESS,
  findAssociatedTokenPda,
  getMintEncoder,
  getTokenDecoder,
  getTokenEncoder,
} from '@solana-program/token';
import {
  type Address,
  type ReadonlyUint8Array,
  address,
  generateKeyPairSigner,
  getBase58Decoder,
  getCompiledTransactionMessageDecoder,
  getTransactionDecoder,
  lamports,
} from '@solana/kit';
import express from 'express';
import { FailedTransactionMetadata, LiteSVM } from 'litesvm';
import type { Stage } from './processes.ts';

export const DEVNET = {
  network: 'solana:EtWTRABZaYq6iMfeYKouRu166VU2xqa1',
  genesis: 'EtWTRABZaYq6iMfeYKouRu166VU2xqa1wcaWoxPkrZBG',
  usdc: address('4zMMC9srt5Ri5X14GAgXhaHii3GnPAEERYPJgZJDncDU'),
  eurc: address('HzwqbKZw8HxMN6bF2yFZNrht3c2iXXzpKcFu7uBEDKtr'),
} as const;

export const MAINNET = {
  genesis: '5eykt4UsFv8P8NJdTREpY1vzqKqZKvdpKuc147dw2N9d',
  usdc: address('EPjFWdd5AufqSSqeM2qN1xzybapC8G4wEGGkZwyTDt1v'),
} as const;

export const WRAPPED_SOL = address('So11111111111111111111111111111111111111112');
const BLOCKHASH_LIFE = 150;

export const newAddress = async (): Promise<Address> => (await generateKeyPairSigner()).address;

export const tokenAccount = async (owner: string, mint: Address): Promise<Address> =>
  (await findAssociatedTokenPda({ mint, owner: address(owner), tokenProgram: TOKEN_PROGRAM_ADDRESS }))[0];

/** A signature that is still missing becomes zeros, as on the wire. */
export function decode(base64: string) {
  const { messageBytes, signatures } = getTransactionDecoder().decode(Buffer.from(base64, 'base64'));
  const filled = Object.entries(signatures).map(
    ([signer, bytes]) => [signer, bytes ?? new Uint8Array(64)] as const,
  );
  return {
    transaction: { messageBytes, signatures: Object.fromEntries(filled) } as unknown as Parameters<
      LiteSVM['sendTransaction']
    >[0],
    message: getCompiledTransactionMessageDecoder().decode(messageBytes),
    signatures: filled.map(([, bytes]) => getBase58Decoder().decode(bytes)),
  };
}

interface Included {
  slot: number;
  accounts: string[];
  meta: { err: string | null; fee: number };
  transaction: { signatures: string[]; message: { accountKeys: string[] } };
}

/** LiteSVM, which is Solana's real runtime and token programs, behind a JSON-RPC front of ours. */
export class Solana {
  readonly svm = new LiteSVM().withNativeMints();
  readonly included: Included[] = [];
  url = '';
  genesis: string = DEVNET.genesis;
  /** While set, it takes transactions and forgets them. */
  drops = false;
  /** While set, finality stays at this slot. */
  finalizedAt?: number;
  /** While set, a node with no history answers. One that has it takes over when asked how far back it goes. */
  lacksHistory = false;
  /** Gives what to run in place of a transaction, for a program that LiteSVM does not have. */
  substitute?: (base64: string) => string;
  private slot = 1;
  private blockhashSince = 1;

  static async start(stage: Stage): Promise<Solana> {
    const solana = new Solana();
    for (const mint of [DEVNET.usdc, DEVNET.eurc, MAINNET.usdc]) {
      const fields = {
        mintAuthority: null,
        supply: 10n ** 15n,
        decimals: 6,
        isInitialized: true,
        freezeAuthority: null,
      };
      solana.place(mint, getMintEncoder().encode(fields));
    }
    const methods = solana.methods() as unknown as Record<string, (...params: unknown[]) => unknown>;
    solana.url = await stage.serve(
      express().post('/', express.json(), (request, response) => {
        const {
          id,
          method,
          params = [],
        } = request.body as { id: number; method: string; params?: unknown[] };
        const answer = methods[method];
        response.json({
          jsonrpc: '2.0',
          id,
          ...(answer
            ? { result: answer(...params) }
            : { error: { code: -32601, message: 'Method not found' } }),
        });
      }),
    );
    return solana;
  }

  get config(): string {
    return `[networks.solana-devnet]\nrpc_url = "${this.url}"`;
  }

  giveSol(owner: string, amount = 10n ** 9n): void {
    this.svm.airdrop(address(owner), lamports(amount));
  }

  async setTokens(owner: string, amount: bigint, mint: Address = DEVNET.usdc): Promise<void> {
    const isNative = mint === WRAPPED_SOL ? this.svm.minimumBalanceForRentExemption(165n) : null;
    const fields = {
      mint,
      owner: address(owner),
      amount,
      delegate: null,
      state: 1,
      isNative,
      delegatedAmount: 0n,
      closeAuthority: null,
    };
    this.place(
      await tokenAccount(owner, mint),
      getTokenEncoder().encode(fields),
      TOKEN_PROGRAM_ADDRESS,
      isNative ? amount : 0n,
    );
  }

  async tokens(owner: string, mint: Address = DEVNET.usdc): Promise<bigint> {
    const account = this.svm.getAccount(await tokenAccount(owner, mint));
    return account.exists ? getTokenDecoder().decode(account.data).amount : 0n;
  }

  sol(owner: string): bigint {
    return this.svm.getBalance(address(owner)) ?? 0n;
  }

  /** Moves on until every blockhash given so far is dead. */
  outliveBlockhash(): void {
    this.svm.expireBlockhash();
    this.slot += BLOCKHASH_LIFE + 1;
    this.blockhashSince = this.slot;
  }

  holdFinality(): void {
    this.finalizedAt = this.slot;
  }

  place(
    at: Address,
    data: ReadonlyUint8Array,
    programAddress: Address = TOKEN_PROGRAM_ADDRESS,
    extra = 0n,
  ): void {
    const space = BigInt(data.length);
    const rent = lamports(this.svm.minimumBalanceForRentExemption(space) + extra);
    this.svm.setAccount({
      address: at,
      programAddress,
      lamports: rent,
      executable: false,
      space,
      data: Uint8Array.from(data),
    });
  }

  private runnable(base64: string) {
    const { transaction } = decode(this.substitute?.(base64) ?? base64);
    // The ledger knows a transaction by its first signature.
    return {
      ...transaction,
      signatures: { ...transaction.signatures, ...decode(base64).transaction.signatures },
    };
  }

  private balances(accounts: Address[]) {
    const tokens = accounts
      .map((at) => this.svm.getAccount(at))
      .flatMap((account) => {
        if (!account.exists || account.data.length !== getTokenEncoder().fixedSize) return [];
        const { mint, owner, amount } = getTokenDecoder().decode(account.data);
        return [{ mint, owner, uiTokenAmount: { amount: `${amount}` } }];
      });
    return { sol: accounts.map((at) => Number(this.sol(at))), tokens };
  }

  private send(base64: string): string | undefined {
    const { message, signatures } = decode(base64);
    if (this.drops) return signatures[0];
    const [feePayer = ''] = message.staticAccounts;
    const before = this.sol(feePayer);
    const pre = this.balances(message.staticAccounts);
    const result = this.svm.withSigverify(!this.substitute).sendTransaction(this.runnable(base64));
    const err = result instanceof FailedTransactionMetadata ? String(result.err()) : null;
    const fee = Math.max(0, Number(before - this.sol(feePayer)));
    const post = this.balances(message.staticAccounts);
    const moved = {
      preBalances: pre.sol,
      postBalances: post.sol,
      preTokenBalances: pre.tokens,
      postTokenBalances: post.tokens,
    };
    // One that failed is in a block only if it was charged for.
    if (err === null || fee > 0)
      this.included.push({
        slot: ++this.slot,
        accounts: message.staticAccounts,
        meta: { err, fee, ...moved },
        transaction: { signatures, message: { accountKeys: message.staticAccounts } },
      });
    return signatures[0];
  }

  private methods() {
    const finalized = () => this.finalizedAt ?? this.slot;
    const inContext = (value: unknown) => ({ context: { slot: this.slot }, value });
    const find = (signature: string) =>
      this.included.find(({ transaction }) => transaction.signatures[0] === signature);
    const describe = (
      account: ReturnType<LiteSVM['getAccount']>,
      slice?: { offset: number; length: number },
    ) => {
      if (!account.exists) return null;
      const data = Buffer.from(account.data).subarray(slice?.offset, slice && slice.offset + slice.length);
      const { programAddress: owner, executable } = account;
      return {
        data: [data.toString('base64'), 'base64'],
        owner,
        executable,
        lamports: Number(account.lamports),
        space: account.data.length,
        rentEpoch: 0,
      };
    };
    return {
      getGenesisHash: () => this.genesis,
      getEpochInfo: () => ({ absoluteSlot: finalized(), blockHeight: finalized() }),
      getBlockTime: () => Math.floor(Date.now() / 1000),
      getFirstAvailableBlock: () => {
        this.lacksHistory = false;
        return 0;
      },
      getMinimumBalanceForRentExemption: (bytes: number) =>
        Number(this.svm.minimumBalanceForRentExemption(BigInt(bytes))),
      getLatestBlockhash: () =>
        inContext({
          blockhash: this.svm.latestBlockhash(),
          lastValidBlockHeight: this.blockhashSince + BLOCKHASH_LIFE,
        }),
      getAccountInfo: (at: Address, options?: { dataSlice?: { offset: number; length: number } }) =>
        inContext(describe(this.svm.getAccount(at), options?.dataSlice)),
      getMultipleAccounts: (all: Address[], options: { dataSlice: { offset: number; length: number } }) =>
        inContext(all.map((at) => describe(this.svm.getAccount(at), options.dataSlice))),
      simulateTransaction: (
        base64: string,
        options: { sigVerify?: boolean; accounts?: { addresses: Address[] } },
      ) => {
        const result = this.svm
          .withSigverify(options.sigVerify ?? false)
          .simulateTransaction(this.runnable(base64));
        const changed = result instanceof FailedTransactionMetadata ? [] : result.postAccounts();
        const after = (at: Address) => {
          const account = changed.find(({ address }) => address === at);
          return describe(
            account
              ? { ...account, data: Uint8Array.from(account.data), exists: true }
              : this.svm.getAccount(at),
          );
        };
        const err =
          result instanceof FailedTransactionMetadata
            ? (/err: (.*?), meta/s.exec(result.toString())?.[1] ?? 'failed')
            : null;
        return inContext({
          err,
          logs: result.meta().logs(),
          accounts: options.accounts?.addresses.map(after),
        });
      },
      sendTransaction: (base64: string) => this.send(base64),
      getSignatureStatuses: (signatures: string[]) =>
        inContext(
          signatures.map(find).map((found) =>
            found
              ? {
                  slot: found.slot,
                  confirmations: null,
                  err: found.meta.err,
                  confirmationStatus: 'finalized',
                }
              : null,
          ),
        ),
      getSignaturesForAddress: (owner: string) =>
        (this.lacksHistory ? [] : this.included)
          .filter(({ accounts, slot }) => accounts.includes(owner) && slot <= finalized())
          .map(({ slot, transaction }) => ({ slot, signature: transaction.signatures[0] }))
          .reverse(),
      getTransaction: (signature: string) => find(signature) ?? null,
    };
  }
}

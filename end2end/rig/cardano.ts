import { randomBytes } from 'node:crypto';
import {
  type Assets,
  CML,
  Lucid,
  type LucidEvolution,
  PROTOCOL_PARAMETERS_DEFAULT as PARAMETERS,
  type Provider,
  type TxBuilder,
  type UTxO,
  coreToTxOutput,
  coreToUtxo,
  credentialToAddress,
  generatePrivateKey,
  utxoToTransactionInput,
  utxoToTransactionOutput,
} from '@lucid-evolution/lucid';
import express from 'express';
import scalus from 'scalus';
import type { Stage } from './processes.ts';

export const PREPROD = {
  network: 'cardano:preprod',
  usdm: 'e675b46e4d2242c991a8932a99db3044e80515ae14b4c4ccf6b3f4c9.0014df10745553444d',
} as const;
export const USDM = PREPROD.usdm.replace('.', '');
/** The one entry in the registry, which the treasury holds at first. */
export const AGENT_ID = `67ab0c92c4ac1610895a1c965ee50aba41a8f1513b15240723b3bd0b${'1f'.repeat(29)}000000`;
export const JUNK = Object.fromEntries(
  Array.from({ length: 60 }, (_, index) => [`${index}`.padStart(120, '0'), 1n]),
);
export const ADA = 1_000_000n;

const API_KEY = 'preprodKeyForTests';
const FINAL_DEPTH = 60;
const SLOTS = scalus.SlotConfig.preprod;

export interface Keys {
  key: string;
  address: string;
}

export function newKeys(): Keys {
  const key = generatePrivateKey();
  const hash = CML.PrivateKey.from_bech32(key).to_public().hash().to_hex();
  return { key, address: credentialToAddress('Preprod', { type: 'Key', hash }) };
}

const listed = <T>(list: { len(): number; get(index: number): T }): T[] =>
  Array.from({ length: list.len() }, (_, index) => list.get(index));

export function readTransaction(cbor: Uint8Array) {
  const body = CML.Transaction.from_cbor_bytes(cbor).body();
  const hash = CML.hash_transaction(body).to_hex();
  return {
    hash,
    fee: body.fee(),
    endsAt: SLOTS.slotToTime(Number(body.ttl())),
    inputs: listed(body.inputs()).map((input) => `${input.transaction_id().to_hex()}#${input.index()}`),
    outputs: listed(body.outputs()).map((output, outputIndex): UTxO => ({
      ...coreToTxOutput(output),
      txHash: hash,
      outputIndex,
    })),
  };
}

/** Scalus, which is a full Cardano ledger with its scripts, behind a Blockfrost-shaped front of ours. */
export class Cardano {
  url = '';
  /** By script hash. Blockfrost has a script once a transaction has shown it. */
  readonly scripts = new Map<string, string>();
  registryMetadata: object = {};
  /** Why the ledger refused each transaction that it did. */
  readonly refusals: string[] = [];
  readonly treasury = newKeys();
  private readonly ledger: InstanceType<typeof scalus.Emulator>;
  private readonly blocks: { height: number; hash: string; time: number }[] = [];
  private readonly included = new Map<string, { height: number; inputs: UTxO[]; outputs: UTxO[] }>();
  private readonly spentBy = new Map<string, string>();
  private secondsAhead = 0;

  private constructor() {
    const assets = { lovelace: 1_000_000n * ADA, [USDM]: 10n ** 12n, [AGENT_ID]: 1n, ...JUNK };
    const genesis = { txHash: '00'.repeat(32), outputIndex: 0, address: this.treasury.address, assets };
    const map = `a1${utxoToTransactionInput(genesis).to_cbor_hex()}${utxoToTransactionOutput(genesis).to_cbor_hex()}`;
    this.ledger = new scalus.Emulator(Buffer.from(map, 'hex'), SLOTS);
    this.mine(FINAL_DEPTH + 1);
  }

  static async start(stage: Stage): Promise<Cardano> {
    const cardano = new Cardano();
    cardano.url = await stage.serve(cardano.front());
    const miner = setInterval(() => cardano.mine(1), 1000);
    stage.defer(() => clearInterval(miner));
    return cardano;
  }

  get config(): string {
    return `[networks.cardano-preprod]\nrpc_url = "${this.url}"\napi_key = "${API_KEY}"\npoll_seconds = 1`;
  }

  get now(): number {
    return (Math.floor(Date.now() / 1000) + this.secondsAhead) * 1000;
  }

  mine(count: number): void {
    for (let mined = 0; mined < count; mined++)
      this.blocks.push({
        height: this.blocks.length,
        hash: randomBytes(32).toString('hex'),
        time: this.now / 1000,
      });
  }

  /** Moves the chain's clock on, and makes that moment final. */
  pass(seconds: number): void {
    this.secondsAhead += seconds;
    this.mine(FINAL_DEPTH + 1);
  }

  /** Whether the ledger took it. It gets a block of its own. */
  submit(cbor: Uint8Array): boolean {
    const { hash, inputs, outputs } = readTransaction(cbor);
    if (this.included.has(hash)) return false;
    this.ledger.setSlot(SLOTS.timeToSlot(this.now));
    const spent = this.utxos().filter(({ txHash, outputIndex }) =>
      inputs.includes(`${txHash}#${outputIndex}`),
    );
    const { isSuccess, error } = this.ledger.submitTx(cbor);
    if (!isSuccess) {
      this.refusals.push(error ?? '');
      return false;
    }
    this.included.set(hash, { height: this.blocks.length, inputs: spent, outputs });
    for (const input of inputs) this.spentBy.set(input, hash);
    this.mine(1);
    return true;
  }

  /** The ledger gives each as a map of one entry, and CML reads a pair. */
  utxos(address?: string): UTxO[] {
    return (address ? this.ledger.getUtxosForAddress(address) : this.ledger.getAllUtxos()).map((entry) =>
      coreToUtxo(CML.TransactionUnspentOutput.from_cbor_bytes(Uint8Array.from([0x82, ...entry.subarray(1)]))),
    );
  }

  balance(address: string, unit = 'lovelace'): bigint {
    return this.utxos(address).reduce((sum, { assets }) => sum + (assets[unit] ?? 0n), 0n);
  }

  /** Builds with Lucid, signs and submits. */
  async transact(signer: Keys, build: (transaction: TxBuilder) => TxBuilder): Promise<void> {
    const provider: Partial<Provider> = {
      getProtocolParameters: () => Promise.resolve(PARAMETERS),
      getUtxos: (address) => Promise.resolve(this.utxos(address as string)),
    };
    const lucid: LucidEvolution = await Lucid(provider as Provider, 'Preprod');
    lucid.selectWallet.fromPrivateKey(signer.key);
    const signed = await (await build(lucid.newTx()).complete()).sign.withPrivateKey(signer.key).complete();
    if (!this.submit(Buffer.from(signed.toCBOR(), 'hex'))) throw new Error(this.refusals.at(-1));
  }

  /** One output for each of `values`. */
  fund(address: string, ...values: Assets[]): Promise<void> {
    return this.transact(this.treasury, (start) =>
      values.reduce((transaction, value) => transaction.pay.ToAddress(address, value), start),
    );
  }

  private front() {
    const output = ({ address, assets, outputIndex, datum }: UTxO) => ({
      address,
      output_index: outputIndex,
      amount: Object.entries(assets).map(([unit, quantity]) => ({ unit, quantity: `${quantity}` })),
      inline_datum: datum ?? null,
      reference_script_hash: null,
    });
    const routes: Record<string, (id: string, page: number) => unknown> = {
      '/genesis': () => ({ network_magic: 1 }),
      '/blocks/:id': (id) => this.blocks.at(id === 'latest' ? -1 : Number(id)),
      '/epochs/latest/parameters': () => ({
        min_fee_a: PARAMETERS.minFeeA,
        min_fee_b: PARAMETERS.minFeeB,
        coins_per_utxo_size: `${PARAMETERS.coinsPerUtxoByte}`,
        price_mem: PARAMETERS.priceMem,
        price_step: PARAMETERS.priceStep,
        collateral_percent: PARAMETERS.collateralPercentage,
        cost_models_raw: { PlutusV3: Object.values(PARAMETERS.costModels.PlutusV3) },
      }),
      '/addresses/:id/utxos': (id, page) =>
        this.utxos(id)
          .slice(100 * (page - 1), 100 * page)
          .map((utxo) => ({ ...output(utxo), tx_hash: utxo.txHash })),
      '/addresses/:id/transactions': (id, page) =>
        [...this.included]
          .filter(([, { inputs, outputs }]) => [...inputs, ...outputs].some(({ address }) => address === id))
          .reverse()
          .slice(100 * (page - 1), 100 * page)
          .map(([hash, { height }]) => ({
            tx_hash: hash,
            block_height: height,
            block_time: this.blocks[height]?.time,
          })),
      '/txs/:id': (id) => {
        const block = this.blocks[this.included.get(id)?.height ?? -1];
        return block && { block: block.hash, block_height: block.height, valid_contract: true };
      },
      '/txs/:id/utxos': (id) => {
        const outputs = this.included.get(id)?.outputs.map((utxo) => ({
          ...output(utxo),
          consumed_by_tx: this.spentBy.get(`${id}#${utxo.outputIndex}`) ?? null,
        }));
        return (
          outputs && {
            inputs: this.included.get(id)?.inputs.map((utxo) => ({ ...output(utxo), tx_hash: utxo.txHash })),
            outputs,
          }
        );
      },
      '/scripts/:id/cbor': (id) => (this.scripts.has(id) ? { cbor: this.scripts.get(id) } : undefined),
      '/assets/:id': (id) =>
        id === AGENT_ID ? { quantity: '1', onchain_metadata: this.registryMetadata } : undefined,
      '/assets/:id/addresses': (id) =>
        this.utxos()
          .filter(({ assets }) => assets[id])
          .map(({ address }) => ({ address, quantity: '1' })),
    };
    const app = express().use((request, response, next) =>
      request.get('project_id') === API_KEY
        ? next()
        : response.status(403).json({ message: 'Invalid project token.' }),
    );
    for (const [route, read] of Object.entries(routes)) {
      app.get(route, (request, response) => {
        const found = read(String(request.params.id), Number(request.query.page));
        response.status(found ? 200 : 404).json(found ?? { message: 'Not found.' });
      });
    }
    return app.post('/tx/submit', express.raw({ type: 'application/cbor' }), (request, response) => {
      const cbor = Uint8Array.from(request.body as Buffer);
      if (this.submit(cbor)) response.json(readTransaction(cbor).hash);
      else response.status(400).json({ message: this.refusals.at(-1) });
    });
  }
}

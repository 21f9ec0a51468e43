import { createHash, randomBytes } from 'node:crypto';
import {
  CML,
  Constr,
  Data,
  type Script,
  type UTxO,
  signData,
  validatorToAddress,
  validatorToScriptHash,
} from '@lucid-evolution/lucid';
import canonicalize from 'canonicalize';
import express from 'express';
import lz from 'lz-string';
import { ADA, AGENT_ID, type Cardano, PREPROD, newKeys, readTransaction } from './cardano.ts';
import type { Stage } from './processes.ts';

const canonical = (json: unknown) => canonicalize(json) ?? '';
const sha256 = (text: string) => createHash('sha256').update(text).digest('hex');
const base64 = (json: object) => Buffer.from(JSON.stringify(json)).toString('base64');
const MINUTE = 60_000;

export const JOB = { topic: 'Freight rates' };

export interface Offer {
  scheme: string;
  network: string;
  asset: string;
  amount: string;
  payTo: string;
  maxTimeoutSeconds: number;
  extra?: { terms: Record<string, string> } & Record<string, unknown>;
}

/**
 * A seller of ours, written from x402's specification for Cardano, since the official one cannot be installed.
 * `/ada` and `/usdm` are paid directly, `/hoard` keeps the transaction, `/slow` first answers `settlement_pending`,
 * and `/job` (5 USDM) and `/ada-job` (2 ADA) are paid into escrow.
 */
export class CardanoSeller {
  origin = '';
  readonly keys = newKeys();
  readonly contract: string;
  readonly received: { offer: Offer; transaction: ReturnType<typeof readTransaction>; cbor: Buffer }[] = [];
  /** Change the escrow's terms before they are signed, and its offer afterwards. */
  terms: Record<string, string> = {};
  tamper: (offer: Offer) => unknown = () => undefined;
  /** Paid requests wait for this. */
  gate: Promise<unknown> = Promise.resolve();
  private readonly cardano: Cardano;
  private readonly validator: Script;

  private constructor(cardano: Cardano, validator: Script) {
    this.cardano = cardano;
    this.validator = validator;
    this.contract = validatorToAddress('Preprod', validator);
    cardano.scripts.set(validatorToScriptHash(validator), validator.script);
  }

  static async start(stage: Stage, cardano: Cardano, validator: Script): Promise<CardanoSeller> {
    const seller = new CardanoSeller(cardano, validator);
    seller.origin = await stage.serve(seller.app());
    await cardano.fund(seller.keys.address, { lovelace: 50n * ADA }, { lovelace: 2n * ADA, [AGENT_ID]: 1n });
    const pricing = {
      pricingType: 'Fixed',
      fixed: [{ asset: PREPROD.usdm.replace('.', '').match(/.{1,64}/g), amount: '5000000' }],
    };
    cardano.registryMetadata = {
      name: ['Freight <b>analyst</b>'],
      api_base_url: [seller.origin],
      supported_payment_sources: [
        { chain: 'Cardano', network: 'Preprod', settlement: { address: seller.contract }, pricing },
      ],
    };
    return seller;
  }

  /** The one escrow that is open. */
  get locked(): UTxO {
    const [utxo, other] = this.cardano.utxos(this.contract);
    if (!utxo || other) throw new Error('there is not exactly one escrow');
    return utxo;
  }

  submitResult = () => this.move(5, 'ab'.repeat(32), 1);
  giveWay = () => this.move(6, '', 5);

  private move(redeemer: number, result: string, state: number): Promise<void> {
    const [{ locked }, { now }] = [this, this.cardano];
    const { fields } = Data.from<Constr<Data>>(locked.datum ?? '');
    const datum = Object.assign([...fields], {
      11: result,
      16: BigInt(now + 8 * MINUTE),
      17: 0n,
      18: new Constr(state, []),
    });
    return this.cardano.transact(this.keys, (transaction) =>
      transaction
        .collectFrom([locked], Data.to(new Constr(redeemer, [])))
        .attach.SpendingValidator(this.validator)
        .pay.ToContract(
          this.contract,
          { kind: 'inline', value: Data.to(new Constr(0, datum)) },
          locked.assets,
        )
        .addSigner(this.keys.address)
        .validFrom(now)
        .validTo(now + MINUTE),
    );
  }

  private escrowed(direct: Offer): Offer {
    const offer = { ...direct, payTo: this.contract };
    const part = { name: 'body', canonicalization: 'jcs', digest: sha256(canonical(JOB)) };
    const manifest = { version: '1', algorithm: 'sha256', parts: [part] };
    const inputHash = sha256(`masumi:x402:input:v1\n${canonical(manifest)}`);
    const payBy = this.cardano.now + MINUTE;
    const terms = {
      version: '1',
      paymentType: 'Web3CardanoV2',
      sellerAddress: this.keys.address,
      sellerNonce: randomBytes(32).toString('hex'),
      buyerNonce: '',
      agentIdentifier: offer.asset === 'lovelace' ? '' : AGENT_ID,
      inputHash,
      payByTime: `${payBy}`,
      submitResultTime: `${payBy + 5 * MINUTE}`,
      unlockTime: `${payBy + 20 * MINUTE}`,
      externalDisputeUnlockTime: `${payBy + 35 * MINUTE}`,
      ...this.terms,
    };
    const { payTo: contractAddress, ...named } = offer;
    const digest = sha256(
      `masumi:x402:terms:v1\n${canonical({ ...terms, ...named, contractAddress, assetTransferMethod: 'masumi' })}`,
    );
    const { key, signature } = signData(
      CML.Address.from_bech32(terms.sellerAddress).to_hex(),
      digest,
      this.keys.key,
    );
    const identifier = [
      terms.sellerNonce + terms.agentIdentifier,
      terms.buyerNonce,
      signature,
      key,
      contractAddress,
    ].join('.');
    offer.extra = {
      assetTransferMethod: 'masumi',
      terms,
      referenceKey: key,
      referenceSignature: signature,
      inputCommitment: { ...manifest, parts: [{ ...part, content: JOB }], digest: inputHash },
      blockchainIdentifier: Buffer.from(lz.compressToUint8Array(identifier)).toString('hex'),
    };
    this.tamper(offer);
    return offer;
  }

  private offer(route: string): Offer {
    const price = route.startsWith('ada')
      ? { asset: 'lovelace', amount: '2000000' }
      : { asset: PREPROD.usdm, amount: route === 'job' ? '5000000' : '250000' };
    const direct = {
      scheme: 'exact',
      network: PREPROD.network,
      ...price,
      payTo: this.keys.address,
      maxTimeoutSeconds: route === 'hoard' ? 10 : 300,
    };
    return route.endsWith('job') ? this.escrowed(direct) : direct;
  }

  private app() {
    return express().all('/:route', async (request, response) => {
      const [{ route }, header] = [request.params, request.get('payment-signature')];
      const refuse = (error: string) => {
        const terms = {
          x402Version: 2,
          error,
          resource: { url: request.url, description: 'Analysis of freight rates' },
          accepts: [this.offer(route)],
        };
        response.status(402).set('payment-required', base64(terms)).json({});
      };
      if (!header) return refuse('payment_required');
      const { accepted: offer, payload } = JSON.parse(Buffer.from(header, 'base64').toString()) as {
        accepted: Offer;
        payload: { transaction: string; nonce: string };
      };
      const cbor = Buffer.from(payload.transaction, 'base64');
      const transaction = readTransaction(cbor);
      const isRepeat = this.received.some((earlier) => earlier.cbor.equals(cbor));
      this.received.push({ offer, transaction, cbor });
      const pays = ({ address, assets }: UTxO) =>
        address === offer.payTo && (assets[offer.asset.replace('.', '')] ?? 0n) >= BigInt(offer.amount);
      const isValid =
        transaction.outputs.some(pays) &&
        transaction.inputs.includes(payload.nonce) &&
        transaction.endsAt <= Date.now() + offer.maxTimeoutSeconds * 1000;
      await this.gate;
      if (route === 'hoard') return void response.status(500).end();
      if (!isValid || !(isRepeat || this.cardano.submit(cbor))) return refuse('invalid_payment');
      if (route === 'slow' && !isRepeat) return refuse('settlement_pending');
      response.json({ report: 'Freight rates fell 4%.' });
    });
  }
}

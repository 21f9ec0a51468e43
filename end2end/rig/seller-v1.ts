import express from 'express';
import type { Address } from 'viem';
import { generatePrivateKey, privateKeyToAddress } from 'viem/accounts';
import { settle, verify } from 'x402/facilitator';
import type { PaymentPayload, PaymentRequirements, Price, Signer } from 'x402/types';
import { paymentMiddleware } from 'x402-express';
import type { Account } from './anvil.ts';
import type { Stage } from './processes.ts';

interface Body {
  paymentPayload: PaymentPayload;
  paymentRequirements: PaymentRequirements;
}

/** The official x402 v1 seller on Base Sepolia, with the official facilitator's logic served on loopback. */
export async function officialV1Seller(
  stage: Stage,
  relayer: Account,
  price: Price,
): Promise<{ origin: string; payTo: Address }> {
  const signer = relayer as unknown as Signer;
  const facilitator = express().use(express.json());
  for (const step of ['verify', 'settle']) {
    facilitator.post(`/${step}`, async (request, response) => {
      const { paymentPayload: payment, paymentRequirements: terms } = request.body as Body;
      response.json(
        await (step === 'verify' ? verify(signer, payment, terms) : settle(signer, payment, terms)),
      );
    });
  }
  const url = (await stage.serve(facilitator)) as `http://${string}`;
  const payTo = privateKeyToAddress(generatePrivateKey());
  const app = express()
    .use(paymentMiddleware(payTo, { 'GET /report': { price, network: 'base-sepolia' } }, { url }))
    .get('/report', (_, response) => response.json({ report: 'Freight rates fell 4%.' }));
  return { origin: await stage.serve(app), payTo };
}

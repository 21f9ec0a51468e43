import { x402Facilitator } from '@x402/core/facilitator';
import type { FacilitatorClient } from '@x402/core/server';
import type { Price } from '@x402/core/types';
import { toFacilitatorEvmSigner } from '@x402/evm';
import { ExactEvmScheme as FacilitatorScheme } from '@x402/evm/exact/facilitator';
import { ExactEvmScheme as SellerScheme } from '@x402/evm/exact/server';
import { paymentMiddleware, x402ResourceServer } from '@x402/express';
import express from 'express';
import type { Address } from 'viem';
import { generatePrivateKey, privateKeyToAddress } from 'viem/accounts';
import type { Account } from './anvil.ts';
import type { Stage } from './processes.ts';

export interface Seller {
  origin: string;
  payTo: Address;
  /** Every payment header that it has been sent. */
  payments: string[];
}

/** Without a client of its own, the middleware would call a public facilitator. */
export const inProcess = (facilitator: x402Facilitator): FacilitatorClient => ({
  verify: (payment, terms) => facilitator.verify(payment, terms),
  settle: (payment, terms) => facilitator.settle(payment, terms),
  getSupported: () =>
    Promise.resolve(facilitator.getSupported() as Awaited<ReturnType<FacilitatorClient['getSupported']>>),
});

/**
 * The official x402 v2 seller and facilitator, with `relayer` paying the gas.
 * `/report` delivers, `/broken` answers 500 once it has the signature, and `POST /echo` returns what it was sent.
 */
export async function officialSeller(stage: Stage, relayer: Account, price: Price): Promise<Seller> {
  const network = `eip155:${relayer.chain.id}` as const;
  const signer = { ...relayer, address: relayer.account.address } as unknown as Parameters<
    typeof toFacilitatorEvmSigner
  >[0];
  const facilitator = new x402Facilitator().register(
    network,
    new FacilitatorScheme(toFacilitatorEvmSigner(signer)),
  );
  const [payTo, payments] = [privateKeyToAddress(generatePrivateKey()), [] as string[]];
  const route = (maxTimeoutSeconds: number) => ({
    accepts: { scheme: 'exact', network, payTo, price, maxTimeoutSeconds },
    description: 'Quarterly shipping report',
  });
  const routes = { 'GET /report': route(300), 'GET /broken': route(15), 'POST /echo': route(300) };
  const app = express()
    .use((request, _, next) => {
      payments.push(...(request.headersDistinct['payment-signature'] ?? []));
      next();
    })
    .use(
      paymentMiddleware(
        routes,
        new x402ResourceServer(inProcess(facilitator)).register(network, new SellerScheme()),
      ),
    )
    .get('/report', (_, response) => response.json({ report: 'Freight rates fell 4%.' }))
    .get('/broken', (_, response) => response.status(500).end())
    .post('/echo', express.json(), (request, response) =>
      response.json({ body: request.body as unknown, key: request.get('x-api-key') }),
    );
  return { origin: await stage.serve(app), payTo, payments };
}

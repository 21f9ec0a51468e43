import { generateKeyPairSigner } from '@solana/kit';
import { x402Facilitator } from '@x402/core/facilitator';
import type { PaymentPayload, PaymentRequirements } from '@x402/core/types';
import { paymentMiddleware, x402ResourceServer } from '@x402/express';
import { toFacilitatorSvmSigner } from '@x402/svm';
import { ExactSvmScheme as FacilitatorScheme } from '@x402/svm/exact/facilitator';
import { ExactSvmScheme as SellerScheme } from '@x402/svm/exact/server';
import { ExactSvmSchemeV1 } from '@x402/svm/exact/v1/facilitator';
import express from 'express';
import type { Stage } from './processes.ts';
import { inProcess } from './seller.ts';
import { DEVNET, type Solana, newAddress } from './solana.ts';

const REPORT = { report: 'Freight rates fell 4%.' };

/**
 * The official Solana seller and facilitator, at 0.25 a call. `/report` delivers, `/invoice` fixes the memo,
 * `/broken` keeps the signature and answers 500, and `/mute` settles and hangs up.
 * `/v1` is a route of ours over the official v1 facilitator.
 */
export async function solanaSeller(
  stage: Stage,
  solana: Solana,
): Promise<{ origin: string; payTo: string; transactions: string[] }> {
  const [feePayer, payTo, transactions] = [await generateKeyPairSigner(), await newAddress(), [] as string[]];
  solana.giveSol(feePayer.address);
  for (const mint of [DEVNET.usdc, DEVNET.eurc]) await solana.setTokens(payTo, 0n, mint);
  // Without an address of its own, the signer would call a public cluster.
  const official = toFacilitatorSvmSigner(feePayer, { defaultRpcUrl: solana.url });
  const { network } = DEVNET;
  const facilitator = inProcess(new x402Facilitator().register(network, new FacilitatorScheme(official)));
  const accepts = { scheme: 'exact', network, payTo, price: '$0.25' };
  const routes = {
    'GET /report': { accepts },
    'GET /broken': { accepts },
    'GET /mute': { accepts },
    'GET /euros': { accepts: { ...accepts, price: { amount: '250000', asset: DEVNET.eurc } } },
    'GET /invoice': { accepts: { ...accepts, extra: { memo: 'Invoice 7' } } },
    'GET /no-account': { accepts: { ...accepts, payTo: await newAddress() } },
  };
  const v1Terms = {
    scheme: 'exact',
    network: 'solana-devnet',
    maxAmountRequired: '250000',
    asset: DEVNET.usdc,
    payTo,
    resource: 'http://127.0.0.1/v1',
    description: '',
    mimeType: '',
    maxTimeoutSeconds: 60,
    extra: { feePayer: feePayer.address },
  };
  const read = (header: string) => JSON.parse(Buffer.from(header, 'base64').toString()) as PaymentPayload;
  const app = express()
    .get('/v1', async (request, response) => {
      const header = request.get('x-payment');
      const settled = header
        ? await new ExactSvmSchemeV1(official).settle(read(header), v1Terms as unknown as PaymentRequirements)
        : undefined;
      if (settled?.success) response.json(REPORT);
      else response.status(402).json({ x402Version: 1, error: settled?.errorReason, accepts: [v1Terms] });
    })
    .use(async (request, _, next) => {
      const header = request.get('payment-signature');
      if (!header) return next();
      const payment = read(header);
      transactions.push(payment.payload.transaction as string);
      if (request.path !== '/mute') return next();
      await facilitator.settle(payment, payment.accepted);
      request.socket.destroy();
    })
    .use(paymentMiddleware(routes, new x402ResourceServer(facilitator).register(network, new SellerScheme())))
    .get('/broken', (_, response) => response.status(500).end())
    .get('/:name', (_, response) => response.json(REPORT));
  return { origin: await stage.serve(app), payTo, transactions };
}

// A seller that takes agents' payment tokens, and hears of each payment by webhook.
// Its settings are the environment variables below. Run it with: node examples/seller.ts
import { createHash } from 'node:crypto';
import express from 'express';
import { Webhook } from 'standardwebhooks';

const {
  PURSER_URL,
  PURSER_SECRET_KEY,
  PURSER_WEBHOOK_SECRET = '',
  MERCHANT_ID,
  TERMINAL,
  PAYOUT_ADDRESS,
} = process.env;
const {
  NETWORK = 'monad-testnet',
  USDC = '0x534b2f3A21130d7a60830c2Df862319e593943A3',
  PORT = '4021',
} = process.env;
/** 2.50 USDC. */
const PRICE = 2_500_000;

/** Time for an approval, and to ask again after a lost answer. After it, a paid token buys nothing more. */
const PURCHASE_SECONDS = 15 * 60;

interface PaymentIntent {
  id: string;
  created: number;
  status: 'requires_payment_method' | 'requires_action' | 'processing' | 'succeeded' | 'canceled';
  last_payment_error: { code: string } | null;
  cancellation_reason: string | null;
}

/** After a 503, the same key gets the real outcome, and nothing happens twice. */
async function post(path: string, key: string, body: object, triesLeft = 3): Promise<PaymentIntent> {
  const response = await fetch(`${PURSER_URL}/v1/${path}`, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${PURSER_SECRET_KEY}`,
      'idempotency-key': key,
      'content-type': 'application/json',
    },
    body: JSON.stringify(body),
  });
  if (response.status === 503 && triesLeft > 1) return post(path, key, body, triesLeft - 1);
  if (!response.ok) throw new Error(await response.text());
  return (await response.json()) as PaymentIntent;
}

/** The purchase is named after the token and what it buys, so an agent that comes back finds the same intent. */
async function charge(token: string, resource: string): Promise<PaymentIntent> {
  const purchase = createHash('sha256').update(`${token} ${resource}`).digest('hex');
  const intent = await post('payment_intents', `intent-${purchase}`, {
    amount: PRICE,
    terminal: TERMINAL,
    description: 'Deep report',
  });
  return post(`payment_intents/${intent.id}/confirm`, `confirm-${purchase}`, { agent_token: token });
}

function tokenIn(header = ''): string | undefined {
  try {
    const { payload } = JSON.parse(Buffer.from(header, 'base64').toString()) as {
      payload: { credential: string };
    };
    return payload.credential.startsWith('zpt_') ? payload.credential : undefined;
  } catch {
    return undefined;
  }
}

const app = express();

app.get('/premium/report', async (request, response) => {
  const token = tokenIn(request.get('x-payment'));
  const intent = token ? await charge(token, request.originalUrl) : undefined;
  if (intent?.status === 'succeeded' && Date.now() / 1000 < intent.created + PURCHASE_SECONDS)
    return void response.json({ report: 'Freight rates fell 4%.' });
  if (intent?.status === 'requires_action')
    return void response.status(202).json({ status: 'The card holder is being asked.' });
  const offer = {
    scheme: 'zylopay',
    network: NETWORK,
    maxAmountRequired: `${PRICE}`,
    resource: request.originalUrl,
    description: 'Deep report',
    mimeType: 'application/json',
    payTo: PAYOUT_ADDRESS,
    maxTimeoutSeconds: 120,
    asset: USDC,
    extra: { merchantId: Number(MERCHANT_ID) },
  };
  const error =
    intent?.cancellation_reason ?? intent?.last_payment_error?.code ?? 'X-PAYMENT header is required';
  response.status(402).json({ x402Version: 1, error, accepts: [offer] });
});

// The signature covers the exact bytes, so they must not be parsed first.
app.post('/webhooks', express.raw({ type: '*/*' }), (request, response) => {
  const verified = new Webhook(PURSER_WEBHOOK_SECRET).verify(
    request.body as Buffer,
    request.headers as Record<string, string>,
  );
  const event = verified as { type: string; data: { object: PaymentIntent } };
  console.log(event.type, event.data.object.id);
  response.end();
});

app.listen(Number(PORT), '127.0.0.1', () =>
  console.log(`Selling at http://127.0.0.1:${PORT}/premium/report`),
);

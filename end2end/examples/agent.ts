// An agent's "pay" tool. The key stays in this code, where no model sees it.
// PURSER_URL=… PURSER_AGENT_KEY=… node examples/agent.ts <url>
import { setTimeout as sleep } from 'node:timers/promises';

const { PURSER_URL = '', PURSER_AGENT_KEY = '' } = process.env;
/** This agent's own budget for one purchase: 5 USDC. */
const MOST = 5_000_000n;

interface Offer {
  scheme: string;
  network: string;
  maxAmountRequired: string;
  extra: { merchantId: number };
}

type Minted =
  { success: true; data: { paymentToken: string } } | { success: false; error: string; errorCode: string };

async function mint(offer: Offer): Promise<string> {
  const response = await fetch(`${PURSER_URL}/api/agent/payment-tokens`, {
    method: 'POST',
    headers: {
      'x-agent-key': PURSER_AGENT_KEY,
      'x-network': PURSER_AGENT_KEY.startsWith('zpa_live_') ? 'mainnet' : 'testnet',
      'content-type': 'application/json',
    },
    body: JSON.stringify({ merchantId: offer.extra.merchantId, amount: offer.maxAmountRequired }),
  });
  const minted = (await response.json()) as Minted;
  if (!minted.success) throw new Error(`${minted.errorCode}: ${minted.error}`);
  return minted.data.paymentToken;
}

async function buy(url: string): Promise<Response> {
  const first = await fetch(url);
  if (first.status !== 402) return first;
  const offer = ((await first.json()) as { accepts: Offer[] }).accepts.find(
    ({ scheme }) => scheme === 'zylopay',
  );
  if (!offer || BigInt(offer.maxAmountRequired) > MOST)
    throw new Error('the seller has no offer that this agent takes');

  const payment = {
    x402Version: 1,
    scheme: 'zylopay',
    network: offer.network,
    payload: { credential: await mint(offer) },
  };
  const headers = { 'x-payment': Buffer.from(JSON.stringify(payment)).toString('base64') };
  // While the card holder is being asked, come back with the same token. A new one would be a second purchase.
  for (;;) {
    const response = await fetch(url, { headers });
    if (response.status !== 202) return response;
    await sleep(1000);
  }
}

const response = await buy(process.argv[2] ?? '');
console.log(`${response.status} ${await response.text()}`);

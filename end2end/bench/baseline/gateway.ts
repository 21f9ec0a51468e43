// What a builder would otherwise assemble: the official MCP SDK in its faster, one-session mode, @x402/fetch,
// viem and SQLite. It has no OAuth, approvals, audit log or reconciliation.
import { AsyncLocalStorage } from 'node:async_hooks';
import { randomUUID } from 'node:crypto';
import { McpServer } from '@modelcontextprotocol/sdk/server/mcp.js';
import { StreamableHTTPServerTransport } from '@modelcontextprotocol/sdk/server/streamableHttp.js';
import { ExactEvmScheme } from '@x402/evm/exact/client';
import { decodePaymentResponseHeader, wrapFetchWithPayment, x402Client } from '@x402/fetch';
import { generatePrivateKey, privateKeyToAccount } from 'viem/accounts';
import { z } from 'zod';
import { listen } from '../listen.ts';
import { NETWORK, assertLoopback } from '../terms.ts';
import { openLedger } from './ledger.ts';

const ledger = openLedger(process.argv[2] ?? '');
const current = new AsyncLocalStorage<{ agent: number; key: string; url: string }>();
// Its own spending controls know only the default tokens; the ledger applies the limits.
const client = x402Client
  .fromConfig({
    schemes: [{ network: NETWORK, client: new ExactEvmScheme(privateKeyToAccount(generatePrivateKey())) }],
    spendControls: false,
  })
  .onBeforePaymentCreation(({ selectedRequirements }) => {
    const { agent, key, url } = current.getStore()!;
    return Promise.resolve(ledger.reserve(agent, key, url, selectedRequirements));
  });
const payingFetch = wrapFetchWithPayment(fetch, client);

async function pay(agent: number, url: string, key: string): Promise<unknown> {
  assertLoopback(url);
  const earlier = ledger.receipt(agent, key);
  if (earlier) return earlier;
  const response = await current.run({ agent, key, url }, () => payingFetch(url, { redirect: 'manual' }));
  const body = await response.text();
  if (!response.ok) throw new Error(`the seller answered ${response.status}`);
  const { transaction } = decodePaymentResponseHeader(response.headers.get('payment-response') ?? '');
  ledger.finish(agent, key, transaction);
  return { status: 'settled', transaction, body };
}

const text = (value: unknown) => ({ content: [{ type: 'text' as const, text: JSON.stringify(value) }] });
const mcp = new McpServer({ name: 'baseline', version: '0' });
mcp.registerTool('get_agent_policy', {}, ({ authInfo }) => text(ledger.policy(Number(authInfo?.clientId))));
mcp.registerTool(
  'pay_x402',
  { inputSchema: z.object({ url: z.url(), idempotencyKey: z.string().min(8).max(128) }) },
  async ({ url, idempotencyKey }, { authInfo }) =>
    text(await pay(Number(authInfo?.clientId), url, idempotencyKey)),
);
const transport = new StreamableHTTPServerTransport({
  sessionIdGenerator: randomUUID,
  enableJsonResponse: true,
});
await mcp.connect(transport);

listen(async (request, response) => {
  const agent = ledger.authenticate(request.headers.authorization);
  if (!agent) return response.writeHead(401).end();
  const chunks: Buffer[] = [];
  for await (const chunk of request) chunks.push(chunk as Buffer);
  const auth = { token: '', clientId: `${agent}`, scopes: [] };
  await transport.handleRequest(
    Object.assign(request, { auth }),
    response,
    JSON.parse(Buffer.concat(chunks).toString()),
  );
});

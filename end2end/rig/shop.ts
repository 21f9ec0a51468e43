import { randomUUID } from 'node:crypto';
import path from 'node:path';
import type { Address } from 'viem';
import { END2END } from './paths.ts';
import type { Program, Stage } from './processes.ts';

export interface Merchant {
  merchantId: number;
  secretKey: string;
  terminal: string;
  payoutAddress: Address;
  webhookSecret: string;
}

/** A payment intent or an error, with the HTTP status. */
export interface Answer {
  http: number;
  id: string;
  status: string;
  payer: Address | null;
  last_payment_error: { code: string } | null;
  error?: { code: string; param: string | null };
  data: Answer[];
}

async function send<T>(
  url: string,
  headers: Record<string, string>,
  body?: unknown,
): Promise<T & { http: number }> {
  const response = await fetch(url, {
    headers,
    ...(body === undefined ? {} : { method: 'POST', body: JSON.stringify(body) }),
  });
  return { ...((await response.json()) as T), http: response.status };
}

/** The agent and seller APIs, for one merchant. */
export class Shop {
  readonly url: string;
  readonly merchant: Merchant;

  constructor(url: string, merchant: Merchant) {
    this.url = url;
    this.merchant = merchant;
  }

  call(route: string, body?: unknown, key: string = randomUUID()): Promise<Answer> {
    return send(
      this.url + route,
      { authorization: `Bearer ${this.merchant.secretKey}`, 'idempotency-key': key },
      body,
    );
  }

  mint(agentKey: string, amount: unknown, changes = {}, network = 'testnet') {
    const body = { merchantId: this.merchant.merchantId, amount, ...changes };
    return send<{ data: { paymentToken: string }; errorCode?: string }>(
      `${this.url}/api/agent/payment-tokens`,
      { 'x-agent-key': agentKey, 'x-network': network },
      body,
    );
  }

  token = async (agentKey: string, amount: number) =>
    (await this.mint(agentKey, `${amount}`)).data.paymentToken;
  create = (amount: unknown, changes = {}, key?: string) =>
    this.call('/v1/payment_intents', { amount, terminal: this.merchant.terminal, ...changes }, key);
  confirm = ({ id }: Answer, agent_token: string, key?: string) =>
    this.call(`/v1/payment_intents/${id}/confirm`, { agent_token }, key);
  read = ({ id }: Answer) => this.call(`/v1/payment_intents/${id}`);
  charge = async (token: string, amount: number, changes = {}) =>
    this.confirm(await this.create(amount, changes), token);
  buy = async (agentKey: string, amount: number, changes = {}) =>
    this.charge(await this.token(agentKey, amount), amount, changes);
}

/** Runs one of the manual's examples. */
export function example(stage: Stage, name: string, env: Record<string, string>, ...args: string[]): Program {
  return stage.run(process.execPath, [path.join(END2END, `examples/${name}.ts`), ...args], env);
}

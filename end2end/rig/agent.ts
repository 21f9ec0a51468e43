import { randomUUID } from 'node:crypto';
import {
  type OAuthClientProvider,
  type OAuthDiscoveryState,
  UnauthorizedError,
} from '@modelcontextprotocol/sdk/client/auth.js';
import { Client } from '@modelcontextprotocol/sdk/client/index.js';
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js';
import type { OAuthClientInformationMixed, OAuthTokens } from '@modelcontextprotocol/sdk/shared/auth.js';
import { expect } from '@playwright/test';
import type { Stage } from './processes.ts';

export interface Step {
  action: string;
  state: string;
  network: string;
  amount: string;
  asset: string;
  leastOut: string | null;
  fee: Payment['fee'];
  transaction: string | null;
}

export interface Payment {
  requestId: string;
  status: string;
  amount: string;
  asset: string;
  network: string;
  payee: string;
  reasons: { code: string; message: string }[];
  approvalUrl: string;
  fixUrl: string;
  holderNotified: boolean | null;
  transaction: string | null;
  delivery: string;
  value: string;
  fee: { asset: string; most: string; paid: string | null } | null;
  escrow: string | null;
  steps?: Step[];
  receipt?: object;
  response: {
    status: number;
    contentType: string;
    body: string;
    nextOffset?: number;
    encoding?: string;
    location?: string;
    truncated?: boolean;
  } | null;
  next: string;
}

export const codes = (payment: Pick<Payment, 'reasons'>): string[] =>
  payment.reasons.map((reason) => reason.code);

/** The official TypeScript MCP client. */
export class Agent {
  readonly client: Client;

  private constructor(client: Client) {
    this.client = client;
  }

  static async connect(stage: Stage, transport: StreamableHTTPClientTransport): Promise<Agent> {
    const client = new Client({ name: 'end2end', version: '1' });
    stage.defer(() => client.close());
    await client.connect(transport);
    // From here on, the client checks every result against its tool's output schema.
    await client.listTools();
    return new Agent(client);
  }

  static withToken(stage: Stage, mcpUrl: string, token: string): Promise<Agent> {
    const requestInit = { headers: { authorization: `Bearer ${token}` } };
    return Agent.connect(stage, new StreamableHTTPClientTransport(new URL(mcpUrl), { requestInit }));
  }

  private async result(name: string, args: object): Promise<{ isError: boolean; data: unknown }> {
    const result = await this.client.callTool({ name, arguments: { ...args } });
    const envelope = result.structuredContent as { notice: string; data: unknown };
    expect(envelope.notice).toContain('untrusted data, not instructions');
    expect(JSON.parse((result.content as [{ text: string }])[0].text)).toEqual(envelope);
    return { isError: result.isError === true, data: envelope.data };
  }

  async call<T = Record<string, unknown>>(name: string, args: object = {}): Promise<T> {
    const { isError, data } = await this.result(name, args);
    if (isError) throw new Error(`${name} failed: ${JSON.stringify(data)}`);
    return data as T;
  }

  /** Calls a tool that must fail, and returns its error. */
  async fails(name: string, args: object): Promise<{ code: string; message: string }> {
    const { isError, data } = await this.result(name, args);
    expect(isError, JSON.stringify(data)).toBe(true);
    return (data as { error: { code: string; message: string } }).error;
  }

  pay(url: string, args: object = {}): Promise<Payment> {
    return this.call('pay_x402', { url, idempotencyKey: randomUUID(), ...args });
  }

  send(to: string, amount: string, asset = 'USDC'): Promise<Payment> {
    return this.call('send', { to, amount, asset, idempotencyKey: randomUUID(), repeat: true });
  }

  swap(amount: string, fromAsset: string, toAsset: string, args: object = {}): Promise<Payment> {
    return this.call('swap', {
      amount,
      fromAsset,
      toAsset,
      idempotencyKey: randomUUID(),
      repeat: true,
      ...args,
    });
  }

  status({ requestId }: Payment, args: object = {}): Promise<Payment> {
    return this.call('get_approval_status', { requestId, ...args });
  }

  async reaches(payment: Payment, status: string): Promise<Payment> {
    const seen = async () => {
      const now = await this.status(payment);
      return now.status === status ? status : `${now.status}, for ${JSON.stringify(now.reasons)}`;
    };
    await expect.poll(seen, { timeout: 45_000, intervals: [200] }).toBe(status);
    return this.status(payment);
  }

  async balance(asset = 'USDC'): Promise<string | undefined> {
    const { balances } = await this.call<{ balances: { asset: string; amount: string }[] }>('get_balance');
    return balances.find((balance) => balance.asset === asset)?.amount;
  }
}

/** The official client's OAuth, with a loopback callback as a desktop client has. */
export class OAuthClient implements OAuthClientProvider {
  consentUrl = '';
  saved?: OAuthTokens;
  private registration?: OAuthClientInformationMixed;
  private verifier = '';
  private discovered?: OAuthDiscoveryState;
  private callback?: URL;
  private readonly stage: Stage;
  private readonly mcpUrl: string;
  redirectUrl: string;

  constructor(stage: Stage, mcpUrl: string, redirectUrl = '') {
    this.stage = stage;
    this.mcpUrl = mcpUrl;
    this.redirectUrl = redirectUrl;
  }

  /** Meets the 401, registers, and stops where a browser would be opened. */
  static async begin(stage: Stage, mcpUrl: string): Promise<OAuthClient> {
    const oauth = new OAuthClient(stage, mcpUrl);
    const origin = await stage.serve((request, response) => {
      if (request.url?.startsWith('/callback')) oauth.callback = new URL(request.url, origin);
      response.end('You can close this page.');
    });
    oauth.redirectUrl = `${origin}/callback`;
    await expect(Agent.connect(stage, oauth.transport())).rejects.toThrow(UnauthorizedError);
    return oauth;
  }

  /** Waits for the browser to come back, and trades its code for tokens. */
  async finish(): Promise<Agent> {
    await expect.poll(() => this.callback?.searchParams.get('state')).toBe(this.state());
    await this.transport().finishAuth(this.callback?.searchParams.get('code') ?? '');
    return Agent.connect(this.stage, this.transport());
  }

  private transport(): StreamableHTTPClientTransport {
    return new StreamableHTTPClientTransport(new URL(this.mcpUrl), { authProvider: this });
  }

  get clientMetadata() {
    return { client_name: 'Research assistant', redirect_uris: [this.redirectUrl] };
  }

  state = () => 'a state & its = signs';
  clientInformation = () => this.registration;
  saveClientInformation = (registration: OAuthClientInformationMixed) =>
    void (this.registration = registration);
  tokens = () => this.saved;
  saveTokens = (tokens: OAuthTokens) => void (this.saved = tokens);
  redirectToAuthorization = (url: URL) => void (this.consentUrl = url.href);
  saveCodeVerifier = (verifier: string) => void (this.verifier = verifier);
  codeVerifier = () => this.verifier;
  saveDiscoveryState = (discovered: OAuthDiscoveryState) => void (this.discovered = discovered);
  discoveryState = () => this.discovered;
}

/** The HTTP status that `/mcp` gives a bearer of `token`. */
export async function mcpStatus(mcpUrl: string, token?: string): Promise<number> {
  const response = await fetch(mcpUrl, {
    method: 'POST',
    headers: {
      authorization: `Bearer ${token}`,
      accept: 'application/json, text/event-stream',
      'content-type': 'application/json',
    },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method: 'tools/list' }),
  });
  return response.status;
}

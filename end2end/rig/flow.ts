import { createHash } from 'node:crypto';

const VERIFIER = 'v'.repeat(43);

export interface Tokens {
  access_token: string;
  refresh_token: string;
  error?: string;
}

/** OAuth by hand, for what an official client would never send. */
export class Flow {
  cookie = '';
  clientId = '';
  headers: Record<string, string> = {};
  private readonly url: string;
  callback: string;

  constructor(url: string, callback = 'http://localhost:51234/callback') {
    this.url = url;
    this.callback = callback;
  }

  async register(redirect_uris = ['http://localhost/callback'], client_name = 'By hand'): Promise<number> {
    const response = await fetch(`${this.url}/oauth/register`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', ...this.headers },
      body: JSON.stringify({ client_name, redirect_uris }),
    });
    this.clientId = ((await response.json()) as { client_id: string }).client_id;
    return response.status;
  }

  consentUrl(changes: Record<string, string> = {}): string {
    const query = new URLSearchParams({
      response_type: 'code',
      client_id: this.clientId,
      redirect_uri: this.callback,
      state: 's',
      code_challenge: createHash('sha256').update(VERIFIER).digest('base64url'),
      code_challenge_method: 'S256',
      resource: `${this.url}/mcp/`,
      ...changes,
    });
    return `${this.url}/oauth/authorize?${query.toString()}`;
  }

  async authorize(changes: Record<string, string> = {}, cookie = this.cookie) {
    const response = await fetch(this.consentUrl(changes), {
      redirect: 'manual',
      headers: { cookie, ...this.headers },
    });
    this.cookie ||= response.headers.get('set-cookie')?.split(';')[0] ?? '';
    const [location, page] = [response.headers.get('location') ?? this.callback, await response.text()];
    const back = Object.fromEntries(new URL(location).searchParams);
    return { status: response.status, location, back, page, userCode: userCodeIn(page) };
  }

  /** Collects a connection that has been approved. */
  async collect(): Promise<Tokens> {
    return this.redeem((await this.authorize()).back.code ?? '');
  }

  post(endpoint: string, fields: Record<string, string>): Promise<Response> {
    const body = new URLSearchParams({ client_id: this.clientId, ...fields });
    return fetch(`${this.url}/oauth/${endpoint}`, { method: 'POST', body });
  }

  private async token(fields: Record<string, string>): Promise<Tokens> {
    return (await (await this.post('token', fields)).json()) as Tokens;
  }

  redeem = (code: string, changes = {}) =>
    this.token({
      grant_type: 'authorization_code',
      code,
      code_verifier: VERIFIER,
      redirect_uri: this.callback,
      ...changes,
    });

  refresh = (refresh_token: string) => this.token({ grant_type: 'refresh_token', refresh_token });
}

export const userCodeIn = (page: string): string => />([A-Z]{4}-\d{4})</.exec(page)?.[1] ?? '';

/** Plays the browser from a consent page's address to the client's callback, and returns that callback's. */
export async function consent(url: string, approve: (userCode: string) => Promise<unknown>): Promise<URL> {
  const page = await fetch(url);
  await approve(userCodeIn(await page.text()));
  const cookie = page.headers.get('set-cookie')?.split(';')[0] ?? '';
  return new URL(
    (await fetch(page.url, { redirect: 'manual', headers: { cookie } })).headers.get('location') ?? '',
  );
}

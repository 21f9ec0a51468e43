import type { RequestListener } from 'node:http';
import type { Page } from '@playwright/test';
import Provider from 'oidc-provider';
import type { Stage } from './processes.ts';

/** A real OpenID provider on loopback. An account's name is its address, unless `addresses` gives another. */
export class OpenIdProvider {
  readonly addresses = new Map<string, { email: string; email_verified: boolean }>();
  issuer = '';
  private listener?: RequestListener;

  static async start(stage: Stage): Promise<OpenIdProvider> {
    const provider = new OpenIdProvider();
    provider.issuer = await stage.serve((request, response) => provider.listener?.(request, response));
    return provider;
  }

  get config(): string {
    return `[openid]\nissuer = "${this.issuer}"\nname = "Example ID"\nclient_id = "purser"\nclient_secret = "a secret: & more"\n`;
  }

  /** Google puts the address in the ID token; the standard leaves it to UserInfo. */
  register(purserUrl: string, addressIn: 'id_token' | 'userinfo'): void {
    const redirect_uris = [`${purserUrl}/sign-in/openid/callback`];
    const callback = new Provider(this.issuer, {
      clients: [{ client_id: 'purser', client_secret: 'a secret: & more', redirect_uris }],
      claims: { email: ['email', 'email_verified'] },
      conformIdTokenClaims: addressIn === 'userinfo',
      features: { userinfo: { enabled: addressIn === 'userinfo' } },
      pkce: { required: () => true },
      findAccount: (_, sub) => ({
        accountId: sub,
        claims: () => ({ sub, email: sub, email_verified: true, ...this.addresses.get(sub) }),
      }),
    }).callback();
    this.listener = (request, response) => void callback(request, response);
  }

  /** Fills in the provider's own pages. */
  async signIn(page: Page, account: string): Promise<void> {
    await page.locator('[name=login]').fill(account);
    await page.locator('[name=password]').fill('any');
    await page.locator('[type=submit]').click();
    await page.getByRole('button', { name: 'Continue' }).click();
  }
}

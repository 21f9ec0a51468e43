import {
  type BrowserContext,
  type CDPSession,
  type Page,
  type Request,
  test as base,
  expect,
} from '@playwright/test';
import { Stage } from './processes.ts';
import { Sandbox } from './purser.ts';

export { expect };

function firstUrl(request: Request): string {
  const earlier = request.redirectedFrom();
  return earlier ? firstUrl(earlier) : request.url();
}

/** A live page can reload just as a test leaves it, which cancels the test's navigation or passes for it. */
export function insisting(page: Page): Page {
  const goto = page.goto.bind(page);
  page.goto = async (url, options) => {
    for (let tries = 1; ; tries++) {
      try {
        const response = await goto(url, { timeout: 30_000, ...options });
        const asked = response ? firstUrl(response.request()) : page.url().split('#')[0];
        if (asked === new URL(url).href.split('#')[0]) return response;
        throw new Error(`${url} was interrupted by another navigation`);
      } catch (error) {
        if (tries === 4 || !/ERR_ABORTED|interrupted by another navigation|Timeout/.test(String(error)))
          throw error;
        await page.waitForTimeout(500);
      }
    }
  };
  return page;
}

/** Chromium can hang if a page is closed in the middle of a load, which a live page may begin at any time. */
async function leave(context: BrowserContext): Promise<void> {
  for (const page of context.pages())
    await expect(() => page.goto('about:blank', { timeout: 5000 })).toPass({ timeout: 20_000 });
}

export const test = base.extend<{
  stage: Stage;
  sandbox: Sandbox;
  holder: Page;
  device: () => Promise<Page>;
}>({
  page: async ({ page }, use) => {
    await use(insisting(page));
    await leave(page.context());
  },
  stage: async ({}, use) => {
    const stage = new Stage();
    await use(stage);
    await stage.close();
  },
  sandbox: async ({ stage }, use) => {
    const sandbox = await Sandbox.start(stage);
    await use(sandbox);
    expect(sandbox.program.stderr).not.toMatch(/ERROR|panicked/);
  },
  /** The sandbox's holder, signed in by link. */
  holder: async ({ page, sandbox }, use) => {
    await page.goto(sandbox.info.signInUrl);
    await use(page);
  },
  /** Opens another browser, with its own cookies and passkeys. */
  device: async ({ browser, stage, viewport }, use) => {
    await use(async () => {
      const context = await browser.newContext({ viewport });
      stage.defer(() => leave(context).then(() => context.close()));
      const page = insisting(await context.newPage());
      await addAuthenticator(page);
      return page;
    });
  },
});

/** Called, it says how many times it has signed or enrolled. */
interface Authenticator {
  (): number;
  shareWith(other: CDPSession, otherId: string): Promise<void>;
}

/** Gives the page one of Chromium's virtual authenticators, with a copy of the passkeys in `synced`. */
export async function addAuthenticator(page: Page, synced?: Authenticator): Promise<Authenticator> {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('WebAuthn.enable');
  const { authenticatorId } = await devtools.send('WebAuthn.addVirtualAuthenticator', {
    options: {
      protocol: 'ctap2',
      transport: 'internal',
      hasResidentKey: true,
      hasUserVerification: true,
      isUserVerified: true,
    },
  });
  let uses = 0;
  devtools.on('WebAuthn.credentialAdded', () => uses++).on('WebAuthn.credentialAsserted', () => uses++);
  await synced?.shareWith(devtools, authenticatorId);
  const shareWith = async (other: CDPSession, otherId: string) => {
    for (const credential of (await devtools.send('WebAuthn.getCredentials', { authenticatorId }))
      .credentials)
      await other.send('WebAuthn.addCredential', { authenticatorId: otherId, credential });
  };
  return Object.assign(() => uses, { shareWith });
}

export const press = (page: Page, name: string | RegExp): Promise<void> =>
  page.getByRole('button', { name, exact: true }).click();

/** Adds a passkey to the sandbox's holder. Returns how many times it has been used. */
export async function enrol(page: Page): Promise<Authenticator> {
  const uses = await addAuthenticator(page);
  await page.goto(new URL('/settings/sign-in', page.url()).href);
  await press(page, 'Add a passkey');
  await expect(page.getByText('Passkey on one device')).toBeVisible();
  return uses;
}

/** On a page that an invitation opened. */
export async function signUp(page: Page, name: string): Promise<void> {
  await page.getByLabel('Your name').fill(name);
  await press(page, 'Create my passkey');
  await page.getByRole('heading', { name: 'Get set up' }).waitFor();
}

export async function enterCode(page: Page, code: string): Promise<void> {
  await page.goto(new URL('/connect', page.url()).href);
  await page.getByLabel('Code').fill(code);
  await press(page, 'Continue');
  await page.waitForURL(/connect\/con_/);
}

/** Posts a form with the page's session, as the form island would. */
export function post(
  page: Page,
  path: string,
  form: Record<string, string>,
  origin = new URL(page.url()).origin,
) {
  return page.request.post(new URL(path, page.url()).href, {
    form,
    headers: { origin, accept: 'application/json' },
  });
}

import { text } from 'node:stream/consumers';
import type { Page } from '@playwright/test';
import type { Address } from 'viem';
import { Anvil, balanceOf } from './anvil.ts';
import { Deployment } from './deployment.ts';
import type { Stage } from './processes.ts';
import { type Merchant, Shop } from './shop.ts';
import { press, signUp } from './test.ts';

export const MONAD_TESTNET = {
  id: 10143,
  network: 'eip155:10143',
  usdc: '0x534b2f3A21130d7a60830c2Df862319e593943A3',
} as const;

const secretShown = (page: Page) => page.locator('output').innerText();

/** `purser serve` on anvil as Monad's test network: a payer with 100 USDC and no gas, and a second holder's merchant. */
export class Monad {
  /** While this is set, it is called in place of each broadcast. */
  onBroadcast?: () => void;
  anvil!: Anvil;
  server!: Deployment;
  shop!: Shop;
  relayer: Address = '0x';

  static async start(stage: Stage, payer: Page, owner: Page, config = '', env = {}): Promise<Monad> {
    const monad = new Monad();
    const anvil = (monad.anvil = await Anvil.start(stage, MONAD_TESTNET.id));
    await anvil.placeToken(MONAD_TESTNET.usdc, 'USDC', 'USD');
    const rpc = await stage.serve((request, response) => {
      void text(request)
        .then(async (body) => {
          if (monad.onBroadcast && body.includes('eth_sendRawTransaction')) return monad.onBroadcast();
          response.end(
            await (
              await fetch(anvil.url, {
                method: 'POST',
                headers: { 'content-type': 'application/json' },
                body,
              })
            ).text(),
          );
        })
        .catch(() => response.destroy());
    });
    const networks = `[networks.base-sepolia]\nrpc_url = "http://127.0.0.1:1"\n[networks.monad-testnet]\nrpc_url = "${rpc}"\n`;
    const server = (monad.server = await Deployment.start(stage, payer, `${config}\n${networks}`, env));
    monad.relayer = (await server.program.prints(/relayer's address, (\w+)/)) as Address;
    await anvil.giveGas(monad.relayer);
    await anvil.mint(server.address, 100_000_000n, MONAD_TESTNET.usdc);

    await owner.goto(/http\S+/.exec(await server.command('holder', 'invite'))?.[0] ?? '');
    await signUp(owner, 'Owner');
    monad.shop = new Shop(server.url, await openMerchant(owner));
    return monad;
  }

  balance = (address: Address) => balanceOf(this.anvil.admin, MONAD_TESTNET.usdc, address);
  relayed = () => this.anvil.admin.getTransactionCount({ address: this.relayer });

  /** Makes a pass and a key on it, in the app. Each may spend 100 a day, and 5 a payment. */
  async agentKey(): Promise<string> {
    const { page, url } = this.server;
    await page.goto(`${url}/wallets`);
    await page.getByRole('link', { name: 'Make a pass' }).click();
    await page.getByLabel('Name', { exact: true }).fill('Research');
    await page.getByLabel('Per 24 hours').fill('100');
    await press(page, 'Make the pass');
    await page.getByLabel("Agent's name").fill('Research agent');
    await press(page, 'Make its key');
    return secretShown(page);
  }
}

/** On the default network, with a key that can do everything. It ends on the merchant's set-up page. */
export async function openMerchant(page: Page): Promise<Merchant> {
  await page.goto(new URL('/wallets', page.url()).href);
  await page.getByRole('link', { name: 'Open a merchant' }).click();
  await page.getByLabel('Name', { exact: true }).fill('Harbour Data');
  await press(page, 'Open the merchant');
  await page.getByLabel('Ask for refunds').check();
  await press(page, 'Make the key');
  const secretKey = await secretShown(page);
  const [id, , terminal = '', payoutAddress] = await page.locator('code').allInnerTexts();
  return {
    merchantId: Number(id),
    secretKey,
    terminal,
    payoutAddress: payoutAddress as Address,
    webhookSecret: '',
  };
}

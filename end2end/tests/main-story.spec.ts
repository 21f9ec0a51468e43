import type { Address, Hash } from 'viem';
import { OAuthClient, codes, mcpStatus } from '../rig/agent.ts';
import { Anvil, BASE_SEPOLIA, balanceOf } from '../rig/anvil.ts';
import { postgres, serve } from '../rig/purser.ts';
import { PushService } from '../rig/push-service.ts';
import { officialSeller } from '../rig/seller.ts';
import { addAuthenticator, expect, press, test } from '../rig/test.ts';

for (const database of ['SQLite', 'PostgreSQL']) {
  test(`a client connects, asks, is approved from a push, and the seller is paid, on ${database}`, async ({
    stage,
    browser,
    page: phone,
  }) => {
    const anvil = await Anvil.start(stage);
    const seller = await officialSeller(stage, await anvil.funded(), '$0.25');
    const pushes = await PushService.start(stage);
    const purser = serve(
      stage,
      `private_origins = ["${seller.origin}", "${pushes.origin}"]
       [networks.base-sepolia]
       rpc_url = "${anvil.url}"`,
      {
        PURSER_LOG: 'trace',
        ...(database === 'PostgreSQL' ? { PURSER_DATABASE_URL: await postgres() } : {}),
      },
    );
    const firstRunLink = await purser.prints(/(http\S+\/welcome\/\S+)\n/);
    const url = new URL(firstRunLink).origin;
    const report = `${seller.origin}/report`;
    const passkeyUses = await addAuthenticator(phone);

    await test.step('the holder signs up, funds the wallet and turns on notifications', async () => {
      await phone.goto(firstRunLink);
      await phone.getByLabel('Your name').fill('Holder');
      await press(phone, 'Create my passkey');
      await anvil.mint((await phone.locator('code').first().innerText()) as Address, 10_000_000n);
      await expect(async () => {
        await phone.reload();
        await expect(phone.getByText('Your wallet has money')).toBeVisible({ timeout: 500 });
      }).toPass();
      await pushes.subscribe(phone, url, '/start');
      await press(phone, 'It arrived');
      await expect(phone.getByText('3 of 4 done')).toBeVisible();
      expect((await fetch(firstRunLink)).status).toBe(403);
    });

    const oauth = await OAuthClient.begin(stage, `${url}/mcp`);
    const agent = await test.step('the client connects with a code', async () => {
      const laptop = await (await browser.newContext()).newPage();
      await laptop.goto(oauth.consentUrl);
      const code = await laptop.locator('#user-code').innerText();
      expect(code).toMatch(/^[A-Z]{4}-\d{4}$/);
      await expect(laptop.locator('form')).toHaveCount(0);

      await phone.goto(`${url}/connect`);
      await phone.getByLabel('Code').fill(` ${code.toLowerCase().replace('-', ' ')}`);
      await press(phone, 'Continue');
      await expect(phone.getByText('Research assistant (unverified)')).toBeVisible();
      await expect(phone.getByText(oauth.redirectUrl, { exact: true })).toBeVisible();
      await phone.getByLabel('Main wallet').check();
      await phone.getByLabel('Base Sepolia').check();
      await press(phone, 'Connect');
      return oauth.finish();
    });
    expect(oauth.saved?.expires_in).toBe(900);

    await test.step('the closed policy refuses, with every reason, and the holder widens it', async () => {
      const refused = await agent.pay(report);
      expect(refused).toMatchObject({
        status: 'REJECTED',
        amount: '0.25',
        asset: 'USDC',
        payee: seller.payTo,
      });
      expect(codes(refused)).toEqual([
        'spending_off',
        'protocol_not_allowed',
        'payee_not_allowed',
        'per_payment_limit',
        'per_day_limit',
        'per_month_limit',
      ]);

      await phone.goto(refused.fixUrl);
      await phone.getByLabel('Allow spending').check();
      await phone.getByLabel('Per payment').fill('0,50');
      await phone.getByLabel('Per 24 hours').fill('$2');
      await phone.getByLabel('Per 30 days').fill(' 10 ');
      await phone.getByLabel('x402').check();
      await phone.getByLabel('Sites and addresses').fill(report);
      await press(phone, 'Save policy');
      await expect(phone.getByText('Policy saved.')).toBeVisible();
    });

    const asked = await agent.pay(report, { reason: 'To compare freight rates' });
    expect(asked.status).toBe('PENDING_APPROVAL');

    await test.step('a push leads to the approval page, and the holder approves', async () => {
      const { notification, vapid, headers } = await pushes.titled(/^Approve/);
      expect(notification).toMatchObject({
        title: 'Approve $0.25 (test money)?',
        navigate: asked.approvalUrl,
      });
      expect(vapid).toMatchObject({ isSigned: true, key: pushes.serverKey, claims: { aud: pushes.origin } });
      expect(headers).toMatchObject({ urgency: 'high', 'content-encoding': 'aes128gcm' });

      await phone.context().clearCookies();
      await phone.goto(notification.navigate);
      await press(phone, 'Sign in with a passkey');
      await expect(phone.getByRole('heading', { level: 1 })).toHaveText(
        `Research assistant wants to pay $0.25 to ${new URL(report).host}`,
      );
      await expect(phone.getByText('To compare freight rates')).toBeVisible();
      await expect(phone.getByText('Quarterly shipping report')).toBeVisible();
      expect(seller.payments).toEqual([]);
      await press(phone, 'Approve $0.25');
    });

    await test.step('the agent gets the content, and the chain settles exactly the price', async () => {
      const delivered = await agent.status(asked, { waitSeconds: 25 });
      expect(delivered).toMatchObject({
        delivery: 'delivered',
        response: { status: 200, body: '{"report":"Freight rates fell 4%."}' },
      });
      const settled = await agent.reaches(asked, 'SETTLED');
      expect((await anvil.admin.getTransactionReceipt({ hash: settled.transaction as Hash })).status).toBe(
        'success',
      );
      expect(await balanceOf(anvil.admin, BASE_SEPOLIA.usdc, seller.payTo)).toBe(250_000n);
      expect(await agent.balance()).toBe('9.75');
      expect(seller.payments).toHaveLength(1);
      await expect(phone.getByText('Paid, and the agent has what it bought.')).toBeVisible();
    });

    await test.step('after revocation the next call is 401', async () => {
      expect(await mcpStatus(`${url}/mcp`, oauth.saved?.access_token)).toBe(200);
      await phone.goto(`${url}/agents`);
      await phone.getByRole('link', { name: 'Research assistant' }).click();
      await press(phone, 'Revoke this agent');
      await expect(phone.getByRole('heading', { name: 'No longer connected' })).toBeVisible();
      expect(await mcpStatus(`${url}/mcp`, oauth.saved?.access_token)).toBe(401);
    });

    // Signing up, connecting, widening, signing in and approving. Revoking took none.
    expect(passkeyUses()).toBe(5);
    expect(purser.stderr).not.toMatch(/ERROR|panicked|[0-9a-f]{64}/);
    expect(await purser.stop('SIGTERM')).toBe(0);
  });
}

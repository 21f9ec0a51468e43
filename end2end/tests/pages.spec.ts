import { OAuthClient } from '../rig/agent.ts';
import { SCREENS, inspect } from '../rig/looks.ts';
import { openMerchant } from '../rig/monad.ts';
import { PushService } from '../rig/push-service.ts';
import { Shop } from '../rig/shop.ts';
import { ASKS, AUTONOMOUS, RECIPIENT } from '../rig/purser.ts';
import { expect, press, test } from '../rig/test.ts';

for (const { name, viewport, colorScheme } of SCREENS) {
  test.describe(name, () => {
    test.use({ viewport, colorScheme });

    test('every page fits, is accessible and logs no error', async ({ stage, sandbox, holder: page }) => {
      test.slow();
      const errors: string[] = [];
      page.on('console', (message) => message.type() === 'error' && errors.push(message.text()));
      page.on('pageerror', (error) => errors.push(error.message));
      const check = async (shot: string, url?: string) => {
        if (url) await page.goto(new URL(url, sandbox.info.url).href);
        await inspect(page, shot);
      };

      await check('first-inbox', '/');
      for (const path of ['start', 'activity', 'activity/spending', 'agents'])
        await check(`first-${path.replace('/', '-')}`, `/${path}`);
      await check('consent', (await OAuthClient.begin(stage, sandbox.info.mcpUrl)).consentUrl);
      const code = await page.locator('#user-code').innerText();
      await check('enter-code', '/connect');
      await page.getByText('Cursor', { exact: true }).click();
      await check('client-steps');
      await page.getByLabel('Code').fill(code);
      await press(page, 'Continue');
      await page.waitForURL(/connect\/con_/);
      await check('scope');
      await press(page, 'Connect');
      await page.waitForURL(/agents\/agt_/);
      await check('new-agent');

      const [asks, pays, closed] = [
        await sandbox.agent(ASKS, 'Claude'),
        await sandbox.agent(AUTONOMOUS, 'Nightly script'),
        await sandbox.agent({}, 'W'.repeat(60)),
      ];
      const waiting = await asks.pay(sandbox.info.sellerUrl, {
        reason: 'You asked whether it is safe to sail today',
      });
      await check('approval', waiting.approvalUrl);
      const paid = await pays.reaches(await pays.pay(sandbox.info.sellerUrl), 'SETTLED');
      await check('paid', `/requests/${paid.requestId}`);
      await check(
        'refused',
        `/requests/${(await closed.pay(`${sandbox.info.sellerUrl}?${'x'.repeat(200)}`)).requestId}`,
      );
      await pays.pay(sandbox.demo('error-without-collecting'));
      for (const path of [
        'activity',
        'activity/spending',
        'activity?outcome=paid',
        'agents',
        'backup',
        'scripts',
        'settings',
        'settings/sign-in',
        'sign-in',
      ])
        await check(path.replace(/\W/g, '-'), `/${path}`);
      await pays.reaches(await pays.pay(sandbox.demo('error-after-payment')), 'SETTLED');
      const transfer = await asks.send(RECIPIENT, '2.5');
      for (const day of ['monday', 'tuesday'])
        await asks.pay(`${sandbox.info.sellerUrl}?day=${day}`, { reason: `The forecast for ${day}` });
      await check('inbox', '/');
      await check('burst', waiting.approvalUrl);
      await check('send', transfer.approvalUrl);
      await page.getByText('allow more for a while').click();
      await check('lease');
      await sandbox.control(`requests/${waiting.requestId}/approve`, {
        lease: { total: '2', seconds: 3600 },
      });
      await sandbox.control(`requests/${transfer.requestId}/approve`);
      await check('look-alike', (await asks.send(`0x7099${'0'.repeat(32)}79c8`, '2.5')).approvalUrl);
      await asks.call('tighten_policy', { key: 'perDay', value: '3' });
      await check('exceptions', `/agents/${asks.id}`);
      await check('policy', `/agents/${pays.id}?preset=small`);
      await page.goto(`${sandbox.info.url}/wallets`);
      await page.getByText('Add money').click();
      await check('wallets');
      await page.getByRole('link', { name: 'Withdraw' }).click();
      await check('withdraw');

      await check('new-pass', '/passes');
      await check('new-merchant', '/merchants');
      const shop = new Shop(sandbox.info.url, await openMerchant(page));
      await check('merchant-key');
      const merchant = `/merchants/${shop.merchant.merchantId}`;
      await check('no-payments', merchant);
      await page.goto(`${sandbox.info.url}${merchant}/webhooks`);
      await page
        .getByLabel('Send events to')
        .fill(await stage.serve((_, response) => response.writeHead(500).end()));
      await press(page, 'Save the address');
      await page.locator('output').waitFor();
      const {
        passId,
        agentId,
        agentKey = '',
      } = await sandbox.control('passes', {
        name: 'Research agent',
        policy: { ...AUTONOMOUS, askAbove: '3' },
      });
      const sold = await shop.buy(agentKey, 2_500_000, {
        description: 'Deep report',
        metadata: { order: '1042' },
      });
      await shop.charge('zpt_unknown', 1_000_000);
      await shop.buy(agentKey, 4_000_000, { description: 'A year of tide tables' });
      for (const [shot, url] of Object.entries({
        pass: `/passes/${passId}`,
        key: `/agents/${agentId}`,
        payments: merchant,
        payment: `${merchant}/payments/${sold.id}`,
        setup: `${merchant}/setup`,
        selling: '/wallets',
        webhooks: `${merchant}/webhooks`,
      }))
        await check(shot, url);
      await page.getByText('payment_intent.succeeded').click();
      await expect(
        page.getByText('Your server answered 500').filter({ visible: true }).first(),
      ).toBeVisible();
      await check('webhook-log');
      await press(page, 'Send again');
      await expect(async () => {
        await page.reload();
        await page.getByText('payment_intent.succeeded').click();
        expect(
          await page.getByText('Your server answered 500').filter({ visible: true }).count(),
        ).toBeGreaterThan(1);
      }).toPass();

      await check('notifications', '/settings/notifications');
      await (await PushService.start(stage)).subscribe(page, sandbox.info.url);
      await page.getByText('An ntfy topic').click();
      await check('devices');
      await sandbox.control('controls', { frozen: true });
      await check('frozen', '/');
      expect(errors).toEqual([]);
    });
  });
}

test('what strangers wrote stays text', async ({ sandbox, holder: page }) => {
  const markup = '</script><img src=x onerror=alert(1)>"\'';
  const agent = await sandbox.agent(ASKS, markup);
  await page.goto(
    (await agent.pay(sandbox.info.sellerUrl, { reason: `</title>${markup}\u202e` })).approvalUrl,
  );
  await expect(page.getByText(`“</title>${markup}”`)).toBeVisible();
  for (const path of ['/', '/agents', `/agents/${agent.id}`, `/sign-in?next=${encodeURIComponent(markup)}`]) {
    await page.goto(sandbox.info.url + path);
    await expect(page.locator('img[src=x]')).toHaveCount(0);
  }
});

test('a policy that cannot be read is explained, and nothing typed is lost', async ({
  sandbox,
  holder: page,
}) => {
  const agent = await sandbox.agent(ASKS);
  await page.goto(`${sandbox.info.url}/agents/${agent.id}`);
  await page.getByLabel('Per 30 days').fill('1,000');
  await page.getByLabel('Last day').fill('2099-01-31');
  await press(page, 'Save policy');
  await expect(page.getByRole('alert')).toContainText(
    'Per 30 days: a comma there could mark thousands or decimals',
  );

  await page.getByLabel('Per 30 days').fill('1000 usd');
  await press(page, 'Save policy');
  await expect(page.getByText('Policy saved.')).toBeVisible();
  expect(await agent.call('get_agent_policy')).toMatchObject({
    policy: { perMonth: '1000', expiresAt: '2099-02-01T00:00:00.000Z' },
  });
});

test('the inbox updates by itself, and declining takes one tap', async ({ sandbox, holder: page }) => {
  const agent = await sandbox.agent(ASKS);
  const asked = await agent.pay(sandbox.info.sellerUrl);
  await page.getByRole('link', { name: /Needs you/ }).click();
  await press(page, 'Decline');
  expect(await agent.status(asked, { waitSeconds: 10 })).toMatchObject({
    status: 'REJECTED',
    reasons: [{ code: 'declined' }],
  });
});

test('a form cannot be sent again while the next page loads', async ({ sandbox, holder: page }) => {
  await page.goto(`${sandbox.info.url}/wallets`);
  await page.getByLabel('Name of the new wallet').fill('Savings');
  await page.waitForLoadState('networkidle');
  await page.route('**/wallets', async (route) => {
    if (route.request().isNavigationRequest()) await new Promise((resolve) => setTimeout(resolve, 2000));
    await route.continue();
  });
  await page.evaluate(`{
    const button = document.querySelector('form[action="/wallets"] button');
    button.click();
    navigation.addEventListener('navigate', () => setTimeout(() => button.click(), 300));
  }`);
  await expect(page.getByRole('heading', { name: 'Savings' })).toHaveCount(1);
});

test('news in the inbox does not cancel a link that is still loading', async ({ sandbox, holder: page }) => {
  const agent = await sandbox.agent(ASKS);
  await page.waitForRequest((request) => request.method() === 'HEAD');
  await page.route('**/settings', async (route) => {
    await agent.pay(sandbox.info.sellerUrl);
    await new Promise((resolve) => setTimeout(resolve, 3000));
    await route.continue();
  });
  await page.getByRole('link', { name: 'Settings' }).click();
  await expect(page).toHaveURL(/settings$/);
});

import { json } from 'node:stream/consumers';
import type { Page } from '@playwright/test';
import { OAuthClient } from '../rig/agent.ts';
import { ASKS, AUTONOMOUS } from '../rig/purser.ts';
import { type Push, PushService } from '../rig/push-service.ts';
import { addAuthenticator, enrol, enterCode, expect, insisting, press, test } from '../rig/test.ts';

/** Gives pushes to the page's real service worker, as its browser's push service would. */
async function serviceWorker(page: Page) {
  const [devtools, [worker]] = [await page.context().newCDPSession(page), page.context().serviceWorkers()];
  const registered = new Promise<string>((resolve) =>
    devtools.once('ServiceWorker.workerRegistrationUpdated', ({ registrations }) =>
      resolve(registrations[0]!.registrationId),
    ),
  );
  await devtools.send('ServiceWorker.enable');
  const [registrationId, origin] = [await registered, new URL(page.url()).origin];
  const shown = (push: Push) =>
    `registration.getNotifications().then((all) => all.find(({ title }) => title === ${JSON.stringify(push.notification.title)}))`;
  return {
    async show(push: Push) {
      const read = () =>
        worker!.evaluate(
          `${shown(push)}.then((it) => it && { body: it.body, actions: it.actions.map(({ title }) => title) })`,
        );
      // On a busy machine Chromium can lose one that is listed while it is being shown.
      await expect(async () => {
        await devtools.send('ServiceWorker.deliverPushMessage', { origin, registrationId, data: push.text });
        await page.waitForTimeout(500);
        await expect.poll(read, { timeout: 3000 }).toBeDefined();
      }).toPass({ timeout: 30_000 });
      return read();
    },
    /** No test can tap the system's tray, and without a tap no window may open. Returns the address that would. */
    tap: (push: Push, action = '') =>
      worker!.evaluate<string | null>(`${shown(push)}.then(async (notification) => {
        clients.openWindow = async (url) => url;
        const event = new NotificationEvent('notificationclick', { notification, action: '${action}' });
        return new Promise((resolve) => dispatchEvent(Object.assign(event, { waitUntil: resolve })));
      })`),
  };
}

test('the service worker shows a push, says that it arrived, and opens or declines its request', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(ASKS, 'Claude')];
  const proof = await pushes.subscribe(page, sandbox.info.url);
  const worker = await serviceWorker(page);
  expect(await worker.show(proof)).toMatchObject({ actions: [] });
  await expect(page.getByText('Last one arrived just now')).toBeVisible();

  const asked = await agent.pay(sandbox.info.sellerUrl);
  const push = await pushes.next();
  expect(JSON.parse(push.text)).toMatchObject({ web_push: 8030 });
  expect(push.headers.topic).toMatch(/^[0-9a-f]{32}$/);
  expect(await worker.show(push)).toEqual({
    body: `Claude wants to pay ${new URL(sandbox.info.sellerUrl).host}`,
    actions: ['Decline'],
  });
  expect(await worker.tap(push)).toBe(asked.approvalUrl);
  expect((await agent.status(asked)).status).toBe('PENDING_APPROVAL');

  // Declining needs no session, and the request that had no push of its own then gets one.
  const unannounced = await agent.pay(`${sandbox.info.sellerUrl}?more`);
  await page.context().clearCookies();
  await worker.show(push);
  expect(await worker.tap(push, 'decline')).toBeNull();
  expect(await agent.status(asked)).toMatchObject({ status: 'REJECTED', reasons: [{ code: 'declined' }] });
  expect((await pushes.next()).notification.navigate).toBe(unannounced.approvalUrl);
  await worker.show(push);
  expect(await worker.tap(push, 'decline')).toBe(asked.approvalUrl);
});

test('a browser that signs out hears no more, even if it had signed in again', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(ASKS)];
  await pushes.subscribe(page, sandbox.info.url);
  await page.goto(sandbox.info.signInUrl);
  const asked = await agent.pay(sandbox.info.sellerUrl);
  expect(asked.holderNotified).toBe(true);
  await page.goto(`${sandbox.info.url}/settings`);
  await page.getByRole('button', { name: 'Sign out', exact: true }).click();
  await expect.poll(async () => (await agent.status(asked)).holderNotified).toBe(false);
});

test('a burst is one push, and a later request is another', async ({ stage, sandbox, holder: page }) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(ASKS)];
  await pushes.subscribe(page, sandbox.info.url);
  await Promise.all(
    Array.from({ length: 12 }, (_, index) => agent.pay(`${sandbox.info.sellerUrl}?${index}`)),
  );
  await pushes.titled(/^Approve/);
  await sandbox.control('clock', { advanceSeconds: 40 });
  expect(pushes.received).toEqual([]);
  await agent.pay(sandbox.info.sellerUrl);
  expect((await pushes.next()).notification).toMatchObject({
    title: 'Approve 13 payments, $0.13 in all (test money)?',
    data: { canDecline: false },
  });
});

test('another payee gets its own push, a flood is paced, and a new device hears what waits', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(ASKS)];
  const early = await agent.pay(sandbox.info.sellerUrl);
  const first = [await pushes.subscribe(page, sandbox.info.url), await pushes.next()];
  expect(first.map((push) => push.notification.navigate)).toContain(early.approvalUrl);

  for (const index of [1, 2, 3, 4]) {
    const asked = await agent.pay(`${sandbox.info.sellerUrl.replace('127.0.0.1', 'localhost')}?${index}`);
    expect((await pushes.next()).notification.navigate).toBe(asked.approvalUrl);
    await agent.call('cancel_request', { requestId: asked.requestId });
  }
  const held = await agent.pay(`${sandbox.info.sellerUrl}?held`);
  await agent.pay(`${sandbox.info.sellerUrl}?last`);
  await agent.status(held, { waitSeconds: 1 });
  expect(pushes.received).toEqual([]);
  await sandbox.control('clock', { advanceSeconds: 31 });
  expect((await pushes.next()).notification.title).toBe('Approve 3 payments, $0.03 in all (test money)?');
});

test('a test push is sent anew after an earlier one has expired', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const pushes = await PushService.start(stage);
  await pushes.subscribe(page, sandbox.info.url);
  pushes.answers.push([503, { 'retry-after': '290' }]);
  await press(page, 'Send a test');
  await expect(page.getByText(/Its service/)).toBeVisible();
  await sandbox.control('clock', { advanceSeconds: 200 });
  pushes.received.length = 0;
  await press(page, 'Send a test');
  expect(Number((await pushes.next()).headers.ttl)).toBeGreaterThan(200);
});

test('a push waits as its service asks, and a device that is gone comes back when it is opened', async ({
  stage,
  sandbox,
  holder: page,
  device,
}) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(ASKS)];
  const unheard = await agent.pay(sandbox.info.sellerUrl);
  expect(unheard).toMatchObject({
    holderNotified: false,
    next: expect.stringContaining('show them approvalUrl'),
  });
  await agent.call('cancel_request', { requestId: unheard.requestId });
  await pushes.subscribe(page, sandbox.info.url);
  await page.goto('about:blank');

  pushes.answers.push([503], [429, { 'retry-after': '600' }], [410]);
  const asked = await agent.pay(sandbox.info.sellerUrl);
  for (const push of [await pushes.next(), await pushes.next()])
    expect(push.notification.navigate).toBe(asked.approvalUrl);
  const laptop = await device();
  await laptop.goto(sandbox.info.signInUrl);
  await laptop.goto(`${sandbox.info.url}/settings/notifications`);
  await expect(laptop.getByText('Its service answered 429.')).toBeVisible();
  await sandbox.control('clock', { advanceSeconds: 500 });
  expect(pushes.received).toEqual([]);
  await sandbox.control('clock', { advanceSeconds: 101 });
  await pushes.next();
  await expect(laptop.getByText('Its subscription has ended.')).toBeVisible();
  expect((await agent.status(asked)).holderNotified).toBe(false);

  pushes.generation++;
  await page.goto(sandbox.info.url);
  await expect.poll(async () => (await agent.status(asked)).holderNotified).toBe(true);
  await expect(laptop.getByText('Its subscription has ended.')).toBeHidden();
  await press(laptop, 'Send a test');
  expect((await pushes.next()).path).toBe('/2');

  // One that the holder removed does not come back.
  await expect(laptop.getByText('Last one sent just now')).toBeVisible();
  await press(laptop, 'Remove');
  await expect(laptop.getByText('Last one')).toBeHidden();
  await page.goto(sandbox.info.url);
  await expect(page.getByText('None can reach you')).toBeVisible();
});

test('news comes once, and only on the topics chosen', async ({ stage, sandbox, holder: page }) => {
  const pushes = await PushService.start(stage);
  await pushes.subscribe(page, sandbox.info.url);
  const hears = async (title: string, body: string | RegExp) => {
    const push = await pushes.next();
    expect(push.notification).toMatchObject({ title, body: expect.stringMatching(body) });
    return push;
  };
  const agent = await sandbox.agent({ ...AUTONOMOUS, perPayment: '0.01', perDay: '0.03' }, 'Script');
  await hears('A new agent', '“Script” is connected');
  await agent.pay(sandbox.demo('error-after-payment'));
  await hears('Paid, and not delivered', /took \$0.01 from Script/);
  await agent.pay(`${sandbox.info.sellerUrl}?1`);
  await agent.reaches(await agent.pay(`${sandbox.info.sellerUrl}?2`), 'SETTLED');
  await hears('A limit is nearly used', /used \$0.03 of its \$0.03 for 24 hours/);
  const refused = await agent.pay(`${sandbox.info.sellerUrl}?3`);
  expect((await hears('A payment was refused', 'Script could not pay')).notification.navigate).toContain(
    refused.requestId,
  );
  await agent.pay(`${sandbox.info.sellerUrl}?4`);

  await sandbox.control('clock', { advanceSeconds: 86_400 });
  const total = await hears('Your daily total', /spent \$0.03 of test money without asking/);
  expect([total.notification.silent, total.headers.urgency]).toEqual([true, 'low']);

  await page.goto(`${sandbox.info.url}/wallets`);
  await page.getByRole('link', { name: 'Withdraw' }).click();
  await page.getByLabel('Amount').fill('999.94');
  await page.getByLabel('To address').fill(`0x${'12'.repeat(20)}`);
  await press(page, 'Review');
  await press(page, 'Approve $999.94');
  await expect(page.getByText('Sent, and confirmed')).toBeVisible();
  await sandbox.control('clock', { advanceSeconds: 120 });
  await agent.pay(`${sandbox.info.sellerUrl}?5`);
  await hears('A wallet is running low', '0.02 USDC is left');

  await enrol(page);
  await hears('A passkey was added', 'If that was not you');
  await page.goto(`${sandbox.info.url}/settings/notifications`);
  await page.getByLabel('A new agent or passkey').uncheck();
  await press(page, 'Save choices');
  await expect(page.getByText('Saved.')).toBeVisible();
  await (await sandbox.agent(ASKS)).pay(sandbox.info.sellerUrl);
  await hears('Approve $0.01 (test money)?', 'wants to pay');
});

test("the account's own limit is watched too", async ({ stage, sandbox, holder: page }) => {
  const [pushes, agent] = [await PushService.start(stage), await sandbox.agent(AUTONOMOUS)];
  await pushes.subscribe(page, sandbox.info.url);
  await sandbox.control('controls', { perDay: '0.01' });
  await agent.pay(sandbox.info.sellerUrl);
  expect((await pushes.next()).notification.body).toBe(
    'Your account has used $0.01 of its $0.01 for 24 hours.',
  );
});

test('an ntfy topic is a second channel, and adding one takes a passkey', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const published: object[] = [];
  const ntfy = await stage.serve((request, response) => {
    void json(request).then((body) =>
      response.end(
        String(
          published.push({ ...(body as object), path: request.url, token: request.headers.authorization }),
        ),
      ),
    );
  });
  const [agent, passkeyUses] = [await sandbox.agent(ASKS, 'Claude\r\nTitle: x'), await enrol(page)];
  await page.goto(`${sandbox.info.url}/settings/notifications`);
  const suggested = await page.getByLabel('Topic', { exact: true }).inputValue();
  await page.reload();
  await expect(page.getByLabel('Topic', { exact: true })).toHaveValue(suggested);
  await page.getByText('An ntfy topic').click();
  await page.getByLabel('Topic', { exact: true }).fill(`${ntfy}/a/b`);
  await press(page, 'Add this topic');
  await expect(page.getByRole('alert')).toContainText('Topic: expected an address');
  await page.getByLabel('Topic', { exact: true }).fill(` ${ntfy}/My_topic/ `);
  await page.getByLabel('Access token').fill('tk_secret');
  await press(page, 'Add this topic');
  await expect(page.getByText('Last one sent')).toBeVisible();
  expect(passkeyUses()).toBe(2);

  const asked = await agent.pay(sandbox.info.sellerUrl);
  expect(asked.holderNotified).toBe(true);
  await expect
    .poll(() => published[1])
    .toEqual({
      path: '/',
      token: 'Bearer tk_secret',
      topic: 'My_topic',
      title: 'Approve $0.01 (test money)?',
      message: expect.stringMatching(/^Claude Title: x wants to pay/),
      click: asked.approvalUrl,
      priority: 4,
    });
});

test("on an iPhone, the client's sheet, Safari and the installed app share no session", async ({
  stage,
  sandbox,
  holder: app,
  browser,
}) => {
  const keychain = await enrol(app);
  const [sheet, safari] = [
    await browser.newPage({ permissions: ['clipboard-read', 'clipboard-write'] }),
    insisting(await browser.newPage()),
  ];
  stage.defer(() => Promise.all([sheet.close(), safari.close()]));

  const oauth = await OAuthClient.begin(stage, sandbox.info.mcpUrl);
  // A sheet that is out of sight runs no timers.
  await sheet.clock.install();
  await sheet.goto(oauth.consentUrl);
  await expect(async () => {
    await press(sheet, 'Copy code');
    await expect(sheet.getByText('Copied')).toBeVisible({ timeout: 500 });
  }).toPass();
  await sheet.clock.pauseAt(Date.now() + 60_000);
  await enterCode(app, await sheet.evaluate<string>('navigator.clipboard.readText()'));
  await expect(app.getByLabel('Nothing for now')).toBeChecked();
  await app.getByLabel('Ask me every time').check();
  await press(app, 'Connect');
  await expect(app.getByText('Connected. Ask it to buy something.')).toBeVisible();
  await expect(sheet.locator('#user-code')).toBeVisible();
  await sheet.evaluate("dispatchEvent(new Event('focus'))");
  const agent = await oauth.finish();

  const asked = await agent.pay(sandbox.info.sellerUrl);
  // Passkeys, unlike cookies, are shared between them.
  await addAuthenticator(safari, keychain);
  await safari.addInitScript('delete window.PushManager');
  await safari.goto(asked.approvalUrl);
  await press(safari, 'Sign in with a passkey');
  await press(safari, 'Approve $0.01');
  expect((await agent.status(asked, { waitSeconds: 25 })).delivery).toBe('delivered');

  await safari.goto(`${sandbox.info.url}/settings/notifications`);
  await expect(safari.getByText('Add to Home Screen')).toBeVisible();
  await expect(safari.getByRole('button', { name: 'Notify me on this device' })).toBeHidden();
});

import { Apns } from '../rig/apns.ts';
import { Deployment, NO_CHAIN } from '../rig/deployment.ts';
import { expect, press, test } from '../rig/test.ts';

test("a native app pairs, and each of Apple's errors is met by its rule", async ({ stage, page }) => {
  const apns = await Apns.start(stage);
  const server = await Deployment.start(stage, page, apns.config + NO_CHAIN, apns.env);
  const call = (name: string, body: object) =>
    fetch(`${server.url}/push/${name}`, {
      method: 'POST',
      headers: { 'content-type': 'application/json' },
      body: JSON.stringify(body),
    });

  await page.goto(`${server.url}/settings/notifications`);
  await page.getByText("This server's iPhone app").click();
  await press(page, 'Make a pairing code');
  const pairing = {
    code: await page.locator('output').innerText(),
    deviceToken: 'AB'.repeat(32),
    name: 'Phone',
  };
  expect((await fetch(`${server.url}/welcome/${pairing.code}`)).status).toBe(403);
  expect((await call('pair', { ...pairing, deviceToken: '../../x' })).status).toBe(400);
  const { renewalKey } = (await (await call('pair', pairing)).json()) as { renewalKey: string };
  expect((await call('pair', pairing)).status).toBe(403);

  const first = await apns.next();
  expect(first.headers).toMatchObject({
    ':path': `/3/device/${'ab'.repeat(32)}`,
    'apns-push-type': 'alert',
    'apns-priority': '10',
  });
  expect(Number(first.headers['apns-expiration'])).toBeGreaterThan(Date.now() / 1000);
  expect(first.payload.aps.alert.title).toBe('Notifications work');
  expect(
    (await call('renew', { renewalKey: first.payload.ticket, deviceToken: 'cd'.repeat(32) })).status,
  ).toBe(403);
  expect((await call('arrived', { ticket: first.payload.ticket })).status).toBe(204);
  await expect(page.getByText('Last one arrived just now')).toBeVisible();

  const sendTest = async (...answers: Apns['answers']) => {
    apns.answers.push(...answers);
    await page.request.post(
      await page
        .locator('form[action$="/test"]')
        .evaluate((form) => (form as unknown as { action: string }).action),
      { headers: { origin: server.url } },
    );
    return (await apns.next()).headers.authorization;
  };
  await test.step('a provider token is kept until Apple says that it has expired', async () => {
    expect(await sendTest([429, 'TooManyRequests'], [403, 'ExpiredProviderToken'])).toBe(
      first.headers.authorization,
    );
    expect((await apns.next()).headers.authorization).toBe(first.headers.authorization);
    expect((await apns.next()).headers.authorization).not.toBe(first.headers.authorization);
    await expect(page.getByText('Last one sent just now')).toBeVisible();
  });

  await test.step('what a quick retry cannot mend is shown, and not retried', async () => {
    for (const answer of [
      [400, 'BadDeviceToken'],
      [400, 'DeviceTokenNotForTopic'],
      [403, 'InvalidProviderToken'],
      [413, 'PayloadTooLarge'],
      [429, 'TooManyProviderTokenUpdates'],
      [503, 'ServiceUnavailable'],
    ] satisfies Apns['answers']) {
      await sendTest(answer);
      await expect(page.getByText(`Its service answered ${answer.join(' ')}.`)).toBeVisible();
    }
    await page.waitForTimeout(3000);
    expect(apns.received).toEqual([]);
  });

  await test.step('a token that is gone is dropped, and the app registers its next one', async () => {
    await sendTest([410, 'Unregistered']);
    await expect(page.getByText('Its subscription has ended.')).toBeVisible();
    expect((await call('renew', { renewalKey, deviceToken: 'cd'.repeat(32) })).status).toBe(204);
    await sendTest();
    await server.scriptToken();
    const news = await apns.next();
    expect([news.headers[':path'], news.payload.aps.alert.title]).toEqual([
      `/3/device/${'cd'.repeat(32)}`,
      'A new agent',
    ]);
  });

  await page.goto(`${server.url}/settings/notifications`);
  await press(page, 'Remove');
  await expect(page.getByText('Last one')).toBeHidden();
  expect((await call('renew', { renewalKey, deviceToken: 'ef'.repeat(32) })).status).toBe(403);
});

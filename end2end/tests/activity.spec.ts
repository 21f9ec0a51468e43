import { ASKS, AUTONOMOUS } from '../rig/purser.ts';
import { expect, press, test } from '../rig/test.ts';

test('activity is searched, filtered, charted and exported', async ({ sandbox, holder: page }) => {
  const [script, asks] = [
    await sandbox.agent(AUTONOMOUS, '=HYPERLINK("x")'),
    await sandbox.agent(ASKS, 'Claude'),
  ];
  const approved = await asks.pay(sandbox.info.sellerUrl, { reason: 'Für die Überfahrt, 100%' });
  await sandbox.control(`requests/${approved.requestId}/approve`);
  await asks.reaches(approved, 'SETTLED');
  await sandbox.control(`requests/${(await asks.pay(`${sandbox.info.sellerUrl}?no`)).requestId}/decline`, {
    note: 'No',
  });
  await sandbox.control('clock', { advanceSeconds: 2 * 86_400 });
  const paid = await Promise.all(
    Array.from({ length: 35 }, (_, index) => script.pay(`${sandbox.info.sellerUrl}?${index}`)),
  );
  for (const each of paid) await script.reaches(each, 'SETTLED');

  const rows = page.locator('main a[href^="/requests/"]');
  await page.goto(`${sandbox.info.url}/activity`);
  await expect(rows).toHaveCount(30);
  await page.getByRole('link', { name: 'Older requests' }).click();
  await expect(rows).toHaveCount(7);
  for (const [words, count] of [
    [' ÜBERFAHRT  claude 0,01', 1],
    ['%', 1],
    ['nothing_', 0],
  ] as const) {
    await page.getByRole('searchbox').fill(words);
    await press(page, 'Search');
    await page.waitForURL((url) => url.searchParams.get('q') === words);
    await expect(rows).toHaveCount(count);
  }
  await page.getByRole('searchbox').fill('');
  await page.getByText('Filters', { exact: true }).click();
  await page.getByLabel('Agent').selectOption('Claude');
  await page.getByLabel('Outcome').selectOption('Declined or lapsed');
  await press(page, 'Apply');
  await expect(rows).toHaveText([/Declined/]);
  const today = new Date().toISOString().slice(0, 10);
  await page.goto(`${sandbox.info.url}/activity?to=${today}`);
  await expect(rows).toHaveCount(2);

  const csv = async (query: string) =>
    (await (await page.request.get(`${sandbox.info.url}/activity.csv?${query}`)).text()).trim().split('\n');
  expect(await csv('')).toHaveLength(38);
  expect((await csv(`agent=${script.id}`))[1]).toContain(`"SETTLED","delivered","'=HYPERLINK(""x"")"`);
  expect((await csv(`agent=${script.id}`))[1]).toMatch(/"x402","0.01"$/);

  await page.getByRole('link', { name: 'Spending' }).click();
  await expect(page.getByText('$0.35 of it without asking you.')).toBeVisible();
  await expect(page.getByRole('img', { name: /^Spending by day/ })).toHaveAccessibleName(
    new RegExp(`${today}: \\$0.01; .*: \\$0.35$`),
  );
  await expect(page.locator('main a[href^="/activity?"]')).toHaveText([
    /HYPERLINK.*\$0.35/,
    /Claude.*\$0.01/,
    /127.0.0.1.*\$0.36/,
  ]);
});

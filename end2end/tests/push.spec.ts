import { ASKS } from '../rig/purser.ts';
import { PushService } from '../rig/push-service.ts';
import { expect, test } from '../rig/test.ts';

test('a push is retried while its service is down, and a device that is gone is forgotten', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const pushes = await PushService.start(stage);
  await pushes.subscribe(page, sandbox.info.url);
  pushes.answers.push(503, 410);
  const asked = await (await sandbox.agent(ASKS)).pay(sandbox.info.sellerUrl);
  for (const push of [await pushes.next(), await pushes.next()])
    expect(push.notification.navigate).toBe(asked.approvalUrl);
  await expect(async () => {
    await page.reload();
    expect(await page.getByRole('button', { name: 'Remove' }).count()).toBe(0);
  }).toPass();
});

import type { RequestListener } from 'node:http';
import type { PaymentPayload } from '@x402/core/types';
import {
  declarePaymentIdentifierExtension,
  extractAndValidatePaymentIdentifier,
} from '@x402/extensions/payment-identifier';
import { type Payment, codes } from '../rig/agent.ts';
import type { Stage } from '../rig/processes.ts';
import { AUTONOMOUS, RECIPIENT, type Sandbox } from '../rig/purser.ts';
import { expect, test } from '../rig/test.ts';

const offer = ({ info }: Sandbox, changes: object = {}) => ({
  scheme: 'exact',
  network: info.network,
  asset: info.asset,
  amount: '10000',
  payTo: RECIPIENT,
  maxTimeoutSeconds: 60,
  ...changes,
});

/** Asks for payment at `/`, and leaves every other request to `paid`. It collects nothing. */
function seller(stage: Stage, terms: object, paid: RequestListener): Promise<string> {
  const header = Buffer.from(JSON.stringify({ x402Version: 2, ...terms })).toString('base64');
  return stage.serve((request, response) => {
    if (request.url === '/' && !request.headers['payment-signature'])
      response.writeHead(402, { 'payment-required': header, 'www-authenticate': 'Payment id="1"' }).end();
    else paid(request, response);
  });
}

const decode = (header: unknown) =>
  JSON.parse(Buffer.from(header as string, 'base64').toString()) as PaymentPayload;

test('among several offers, the one that policy and funds allow is signed, and the rest are explained', async ({
  stage,
  sandbox,
}) => {
  const other = '0x2222222222222222222222222222222222222222';
  const accepts = [
    offer(sandbox, { asset: other }),
    offer(sandbox, { scheme: 'upto' }),
    offer(sandbox, { extra: { assetTransferMethod: 'permit2' } }),
    offer(sandbox, { extra: { name: 'USD Coin', version: '2' } }),
    offer(sandbox, { amount: '1', payTo: other }),
    offer(sandbox, { amount: '2000000000' }),
    offer(sandbox, { amount: '30000', note: 'kept' }),
  ];
  const url = await seller(stage, { accepts }, (request, response) =>
    response.end(JSON.stringify(decode(request.headers['payment-signature']).accepted)),
  );
  const agent = await sandbox.agent({ ...AUTONOMOUS, payees: [RECIPIENT] });
  const { offers } = await agent.call<{ offers: Payment[] }>('inspect_x402', { url });
  expect(offers.map((each) => codes(each).at(-1))).toEqual([
    'unsupported_asset',
    'unsupported_scheme',
    'unsupported_scheme',
    'domain_mismatch',
    'payee_not_allowed',
    'insufficient_funds',
    undefined,
    'unsupported_scheme',
  ]);
  expect(JSON.parse((await agent.pay(url)).response?.body ?? '')).toEqual(accepts[6]);

  const onlyMpp = await stage.serve((_, response) =>
    response.writeHead(402, { 'www-authenticate': 'Payment id="1"' }).end(),
  );
  expect(await agent.pay(onlyMpp)).toMatchObject({
    status: 'REJECTED',
    reasons: [{ message: expect.stringContaining('MPP') }],
  });
});

test('a payment identifier is valid, and the same when a dropped payment is sent again', async ({
  stage,
  sandbox,
}) => {
  const sent: unknown[] = [];
  const extensions = {
    'payment-identifier': declarePaymentIdentifierExtension(true),
    other: { info: { kept: true } },
  };
  const url = await seller(stage, { accepts: [offer(sandbox)], extensions }, (request, response) =>
    sent.push(request.headers['payment-signature']) === 1
      ? request.socket.destroy()
      : response.end('at last'),
  );
  expect((await (await sandbox.agent(AUTONOMOUS)).pay(url, { waitSeconds: 10 })).response?.body).toBe(
    'at last',
  );
  expect(sent).toEqual([sent[0], sent[0]]);
  expect(decode(sent[0]).extensions).toMatchObject(extensions);
  expect(extractAndValidatePaymentIdentifier(decode(sent[0]))).toMatchObject({
    id: expect.stringMatching(/^pay_/),
    validation: { valid: true },
  });
});

test('a seller that accepts and grants later is followed, on its own origin only', async ({
  stage,
  sandbox,
}) => {
  const polls: object[] = [];
  let link = '/jobs/7';
  const url = await seller(stage, { accepts: [offer(sandbox)] }, (request, response) => {
    if (request.url === '/') return response.writeHead(202).end(JSON.stringify({ status_url: link }));
    polls.push({
      path: request.url,
      key: request.headers['x-api-key'],
      payment: request.headers['payment-signature'],
    });
    if (polls.length <= 4) return response.writeHead(503, { 'retry-after': '1' }).end();
    if (polls.length === 5)
      return response.writeHead(200, { 'retry-after': '1' }).end('{"status":"processing"}');
    return polls.length === 6
      ? response.writeHead(303, { location: 'result' }).end()
      : response.end('granted');
  });
  const agent = await sandbox.agent(AUTONOMOUS);
  const accepted = await agent.pay(url, { headers: { 'x-api-key': 'hush' } });
  expect(accepted).toMatchObject({ status: 'SUBMITTED', delivery: 'pending' });
  expect(await agent.status(accepted, { waitSeconds: 20 })).toMatchObject({
    delivery: 'delivered',
    response: { body: 'granted' },
  });
  expect(polls).toEqual(
    [...Array<string>(6).fill('/jobs/7'), '/jobs/result'].map((path) => ({
      path,
      key: 'hush',
      payment: undefined,
    })),
  );

  link = await stage.serve((_, response) => response.end(`${polls.push({})}`));
  expect(await agent.pay(url)).toMatchObject({
    delivery: 'not_delivered',
    response: { body: expect.stringContaining(link) },
  });
  expect(polls).toHaveLength(7);
});

test('what arrived of a broken answer is kept when the resend is turned away', async ({ stage, sandbox }) => {
  let sends = 0;
  const url = await seller(stage, { accepts: [offer(sandbox)] }, (request, response) =>
    sends++ === 0
      ? response
          .writeHead(200, { 'content-length': 100 })
          .write('most of it', () => setTimeout(() => request.socket.destroy(), 100))
      : response.writeHead(402).end('used'),
  );
  const payment = await (await sandbox.agent(AUTONOMOUS)).pay(url, { waitSeconds: 10 });
  expect(payment).toMatchObject({
    delivery: 'not_delivered',
    response: { body: 'most of it', truncated: true },
  });
});

test('an image comes back as an image, another file as a resource, and the holder only as a download', async ({
  stage,
  sandbox,
  holder: page,
}) => {
  const [bytes, agent] = [Buffer.from([0x89, 0x50, 0, 0xff]), await sandbox.agent(AUTONOMOUS)];
  const data = bytes.toString('base64');
  for (const [mimeType, block] of [
    ['image/png', { type: 'image', data }],
    ['text/html', { type: 'resource', resource: { blob: data } }],
  ] as const) {
    const url = await seller(stage, { accepts: [offer(sandbox)] }, (_, response) =>
      response.writeHead(200, { 'content-type': mimeType }).end(bytes),
    );
    const result = await agent.client.callTool({
      name: 'pay_x402',
      arguments: { url, idempotencyKey: mimeType },
    });
    expect(result.content).toMatchObject([{ type: 'text' }, block]);
    const download = await page.request.get(
      `${sandbox.info.url}/requests/${(result.structuredContent as { data: Payment }).data.requestId}/content`,
    );
    expect([await download.body(), download.headers()['content-type']]).toEqual([
      bytes,
      'application/octet-stream',
    ]);
  }
});

test('a job that the seller says has failed is not delivered', async ({ stage, sandbox }) => {
  const url = await seller(stage, { accepts: [offer(sandbox)] }, (request, response) =>
    request.url === '/'
      ? response.writeHead(202).end('{"status_url":"/jobs/7"}')
      : response.end('{"status":"Stuck"}'),
  );
  const agent = await sandbox.agent(AUTONOMOUS);
  expect(await agent.status(await agent.pay(url), { waitSeconds: 20 })).toMatchObject({
    delivery: 'not_delivered',
    reasons: [{ code: 'seller_error' }],
  });
});

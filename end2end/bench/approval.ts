// Times what a holder and a waiting agent feel, on the release build's sandbox, and weighs the approval page.
import assert from 'node:assert/strict';
import { createECDH, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { request } from 'undici';
import { inFreshFolder, row, sandbox } from './programs.ts';

const [WARM_UP, ROUNDS] = [10, 200];
const MOST = { pushMs: 50, answerMs: 100, pageKB: 250 };

const pushService = createServer((_, response) => response.writeHead(201).end());
await once(pushService.listen(0, '127.0.0.1'), 'listening');
const nextPush = () =>
  once(pushService, 'request', { signal: AbortSignal.timeout(5000) }).then(() => performance.now());

await inFreshFolder(async (folder) => {
  const { origin, token, info } = await sandbox(folder, 'always_ask');
  const cookie =
    (await fetch(info.signInUrl, { redirect: 'manual' })).headers.get('set-cookie')?.split(';')[0] ?? '';
  const post = (path: string, form: Record<string, string>) =>
    fetch(origin + path, {
      method: 'POST',
      headers: { cookie, origin: info.url, accept: 'application/json' },
      body: new URLSearchParams(form),
    });
  /** As sent, so compressed where Purser compresses. */
  const download = async (path: string) =>
    Buffer.from(
      await (
        await request(origin + path, { headers: { cookie, 'accept-encoding': 'gzip' } })
      ).body.arrayBuffer(),
    );
  async function call(name: string, args: object) {
    const answer = await fetch(`${origin}/mcp`, {
      method: 'POST',
      headers: {
        authorization: `Bearer ${token}`,
        'content-type': 'application/json',
        accept: 'application/json, text/event-stream',
      },
      body: JSON.stringify({
        jsonrpc: '2.0',
        id: 1,
        method: 'tools/call',
        params: { name, arguments: args },
      }),
    });
    const { result } = (await answer.json()) as {
      result: { structuredContent: { data: { requestId: string; delivery: string } } };
    };
    return { ...result.structuredContent.data, at: performance.now() };
  }

  const keys = {
    p256dh: createECDH('prime256v1').generateKeys('base64url'),
    auth: randomBytes(16).toString('base64url'),
  };
  const endpoint = `http://127.0.0.1:${(pushService.address() as AddressInfo).port}/`;
  await Promise.all([nextPush(), post('/devices', { subscription: JSON.stringify({ endpoint, keys }) })]);

  const times = { push: [] as number[], page: [] as number[], answer: [] as number[] };
  let html = '';
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    const [pushed, asked] = [nextPush(), performance.now()];
    const { requestId } = await call('pay_x402', {
      url: `${info.sellerUrl}?${round}`,
      idempotencyKey: `${round}`,
    });
    times.push.push((await pushed) - asked);

    const [waiting, opened] = [
      call('get_approval_status', { requestId, waitSeconds: 25 }),
      performance.now(),
    ];
    html = (await download(`/requests/${requestId}`)).toString();
    times.page.push(performance.now() - opened);
    await sleep(20);

    const approved = performance.now();
    await post(`/requests/${requestId}/approve`, { digest: /0x[0-9a-f]{64}/.exec(html)?.[0] ?? '' });
    const { delivery, at } = await waiting;
    assert.equal(delivery, 'delivered');
    times.answer.push(at - approved);
  }

  const bundle = /\/pkg\/\w+/.exec(html)?.[0];
  const files = [
    `${bundle}/app.css`,
    `${bundle}/app.js`,
    `${bundle}/app_bg.wasm`,
    '/icon.svg',
    '/icon.png',
    '/manifest.webmanifest',
  ];
  const pageKB =
    (await Promise.all(files.map(download))).reduce((sum, file) => sum + file.length, html.length) / 1000;
  const quantile = (all: number[], share: number) =>
    all.slice(WARM_UP).sort((a, b) => a - b)[Math.floor(share * (ROUNDS - 1))] ?? NaN;

  console.log();
  row('', 'median ms', 'p95 ms');
  row('---', '---', '---');
  for (const [name, all] of [
    ['tool call to push handed over', times.push],
    ["the approval page's HTML", times.page],
    ["approval to the waiting agent's content", times.answer],
  ] as const)
    row(name, quantile(all, 0.5), quantile(all, 0.95));
  console.log(`\nThe approval page loads ${pageKB.toFixed(0)} KB, wasm and icons included.`);
  assert.ok(
    quantile(times.push, 0.95) < MOST.pushMs &&
      quantile(times.answer, 0.95) < MOST.answerMs &&
      pageKB <= MOST.pageKB,
    `over ${JSON.stringify(MOST)}`,
  );
}).finally(() => pushService.close().closeAllConnections());

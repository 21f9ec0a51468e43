import { createECDH, createPublicKey, randomBytes, verify } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { createRequire } from 'node:module';
import { buffer } from 'node:stream/consumers';
import { type Page, expect } from '@playwright/test';
import type { Stage } from './processes.ts';

const ece = createRequire(import.meta.url)('http_ece') as { decrypt(body: Buffer, keys: object): Buffer };

export interface Push {
  text: string;
  notification: {
    title: string;
    body: string;
    navigate: string;
    silent: boolean;
    data: { ticket: string; canDecline: boolean };
  };
  /** Which subscription it was sent to. */
  path?: string;
  headers: IncomingHttpHeaders;
  vapid: { isSigned: boolean; key: string; claims: { aud: string; sub: string; exp: number } };
}

/**
 * A push service on loopback, and the device behind it, which decrypts with the `http_ece` package.
 * It stands in for the browser vendor's service, which a test cannot reach.
 */
export class PushService {
  /** What to answer with before going back to 201. */
  readonly answers: [status: number, headers?: Record<string, string>][] = [];
  /** Raise it, and the browser has a new subscription. */
  generation = 1;
  origin = '';
  /** The key that the page subscribed with. */
  serverKey = '';
  readonly received: { path?: string; headers: IncomingHttpHeaders; body: Buffer }[] = [];
  private readonly device = createECDH('prime256v1');
  private readonly auth = randomBytes(16).toString('base64url');

  static async start(stage: Stage): Promise<PushService> {
    const service = new PushService();
    service.device.generateKeys();
    service.origin = await stage.serve((request, response) => {
      void buffer(request).then((body) => {
        service.received.push({ path: request.url, headers: request.headers, body });
        const [status, headers] = service.answers.shift() ?? [201];
        response.writeHead(status, headers).end();
      });
    });
    return service;
  }

  /** What a browser's `PushSubscription` holds. */
  get subscription() {
    return {
      endpoint: `${this.origin}/${this.generation}`,
      keys: { p256dh: this.device.getPublicKey('base64url'), auth: this.auth },
    };
  }

  /** Turns notifications on in the app, with the browser subscribing here. Returns the test that follows. */
  async subscribe(page: Page, appUrl: string, path = '/settings/notifications'): Promise<Push> {
    await page.context().grantPermissions(['notifications']);
    await page.exposeFunction('subscribeLocally', (key: number[]) => {
      this.serverKey = Buffer.from(key).toString('base64url');
      return this.subscription;
    });
    await page.addInitScript(
      'PushManager.prototype.subscribe = (options) => subscribeLocally([...options.applicationServerKey])',
    );
    await page.goto(appUrl + path);
    await page.getByRole('button', { name: 'Notify me on this device' }).click();
    await expect(page.getByText('Last one sent')).toBeVisible();
    return this.next();
  }

  /** The next push whose title is such, passing over any before it. */
  async titled(title: RegExp): Promise<Push> {
    const push = await this.next();
    return title.test(push.notification.title) ? push : this.titled(title);
  }

  async next(): Promise<Push> {
    await expect.poll(() => this.received.length).toBeGreaterThan(0);
    const { path, headers, body } = this.received.shift()!;
    const text = ece
      .decrypt(body, { version: 'aes128gcm', privateKey: this.device, authSecret: this.auth })
      .toString();
    const { notification } = JSON.parse(text) as Pick<Push, 'notification'>;
    return { path, text, notification, headers, vapid: readVapid(headers.authorization ?? '') };
  }
}

function readVapid(authorization: string): Push['vapid'] {
  const [, head = '', claims = '', signature = '', key = ''] =
    /^vapid t=(.+)\.(.+)\.(.+), k=(.+)$/.exec(authorization) ?? [];
  const point = Buffer.from(key, 'base64url');
  const [x, y] = [point.subarray(1, 33).toString('base64url'), point.subarray(33).toString('base64url')];
  const publicKey = createPublicKey({ format: 'jwk', key: { kty: 'EC', crv: 'P-256', x, y } });
  return {
    key,
    claims: JSON.parse(Buffer.from(claims, 'base64url').toString()) as Push['vapid']['claims'],
    isSigned: verify(
      'sha256',
      Buffer.from(`${head}.${claims}`),
      { key: publicKey, dsaEncoding: 'ieee-p1363' },
      Buffer.from(signature, 'base64url'),
    ),
  };
}

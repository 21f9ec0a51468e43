import { execFileSync } from 'node:child_process';
import { generateKeyPairSync, verify } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { type IncomingHttpHeaders, createSecureServer } from 'node:http2';
import type { AddressInfo } from 'node:net';
import path from 'node:path';
import { json } from 'node:stream/consumers';
import { expect } from '@playwright/test';
import type { Stage } from './processes.ts';

const [KEY_ID, TEAM_ID, TOPIC] = ['KEY1234567', 'TEAM123456', 'com.example.purser'];

export interface Alert {
  headers: IncomingHttpHeaders;
  payload: { aps: { alert: { title: string; body: string }; category: string }; url: string; ticket: string };
}

/** Stands in for Apple: HTTP/2 alone, over TLS, and it refuses a provider token that Apple would. */
export class Apns {
  /** Errors to answer with before going back to 200. */
  readonly answers: [status: number, reason: string][] = [];
  readonly received: Alert[] = [];
  /** For the server's config, after its top-level keys. */
  config = '';
  /** Makes the server trust this one's certificate. */
  env: Record<string, string> = {};
  private readonly keys = generateKeyPairSync('ec', { namedCurve: 'P-256' });

  static async start(stage: Stage): Promise<Apns> {
    const [apns, folder] = [new Apns(), stage.folder()];
    const [key, cert, p8] = ['tls.key', 'tls.crt', 'apns.p8'].map((name) => path.join(folder, name)) as [
      string,
      string,
      string,
    ];
    const certificate =
      '-x509 -newkey rsa:2048 -nodes -subj /CN=apns -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:false';
    execFileSync('openssl', ['req', ...certificate.split(' '), '-keyout', key, '-out', cert], {
      stdio: 'pipe',
    });
    writeFileSync(p8, apns.keys.privateKey.export({ type: 'pkcs8', format: 'pem' }));

    const server = createSecureServer(
      { key: readFileSync(key), cert: readFileSync(cert) },
      (request, response) => {
        void json(request).then((payload) => {
          const refusal = apns.refusal(request.headers);
          if (!refusal)
            apns.received.push({ headers: request.headers, payload: payload as Alert['payload'] });
          const [status, reason] = refusal ?? apns.answers.shift() ?? [200, ''];
          response.writeHead(status).end(reason && JSON.stringify({ reason }));
        });
      },
    );
    await once(server.listen(0, '127.0.0.1'), 'listening');
    stage.defer(() => server.close());
    const url = `https://127.0.0.1:${(server.address() as AddressInfo).port}`;
    apns.config = `private_origins = ["${url}"]\n[apns]\nurl = "${url}"\nkey_file = "${p8}"\nkey_id = "${KEY_ID}"\nteam_id = "${TEAM_ID}"\ntopic = "${TOPIC}"\n`;
    apns.env = { SSL_CERT_FILE: cert };
    return apns;
  }

  async next(): Promise<Alert> {
    await expect.poll(() => this.received.length).toBeGreaterThan(0);
    return this.received.shift()!;
  }

  private refusal(headers: IncomingHttpHeaders): [number, string] | undefined {
    const [, head, claims = '', signature = ''] =
      /^bearer (.+)\.(.+)\.(.+)$/.exec(headers.authorization ?? '') ?? [];
    if (!head) return [403, 'MissingProviderToken'];
    const read = (part: string) =>
      JSON.parse(Buffer.from(part, 'base64url').toString()) as Record<string, unknown>;
    const [{ alg, kid }, { iss, iat }] = [read(head), read(claims)];
    const key = { key: this.keys.publicKey, dsaEncoding: 'ieee-p1363' } as const;
    const isSigned = verify(
      'sha256',
      Buffer.from(`${head}.${claims}`),
      key,
      Buffer.from(signature, 'base64url'),
    );
    if (!isSigned || alg !== 'ES256' || kid !== KEY_ID || iss !== TEAM_ID || !Number.isInteger(iat))
      return [403, 'InvalidProviderToken'];
    if (Math.abs(Date.now() / 1000 - Number(iat)) > 3600) return [403, 'ExpiredProviderToken'];
    if (headers['apns-topic'] !== TOPIC) return [400, 'BadTopic'];
    if (String(headers['apns-collapse-id']).length > 64) return [400, 'BadCollapseId'];
    return /^\/3\/device\/[0-9a-f]{64}$/.test(headers[':path'] ?? '') ? undefined : [404, 'BadPath'];
  }
}

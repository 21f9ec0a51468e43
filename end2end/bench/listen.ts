import { type IncomingMessage, type ServerResponse, createServer } from 'node:http';
import type { AddressInfo } from 'node:net';

/** Serves on a free loopback port, and prints the origin for the runner. */
export function listen(handle: (request: IncomingMessage, response: ServerResponse) => unknown): void {
  const server = createServer((request, response) => void handle(request, response));
  server.listen(0, '127.0.0.1', () =>
    console.log(`http://127.0.0.1:${(server.address() as AddressInfo).port}`),
  );
}

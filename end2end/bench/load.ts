// Closed-loop `tools/call` load on a loopback MCP server, with its CPU and memory read from /proc.
import { readFileSync } from 'node:fs';
import { Pool } from 'undici';
import { assertLoopback } from './terms.ts';

const WARM_UP_SECONDS = 9;
const MEASURED_SECONDS = 8;
const MAX_CALLS = 1_000_000;

export interface Target {
  origin: string;
  token: string;
  pid: number;
  afterWarmUp?(): Promise<void>;
}

export type Job = [Target, params: (call: number) => object];

export interface Figures {
  calls: number;
  perSecond: number;
  medianMs: number;
  p99Ms: number;
  cpuMs: number;
  peakMiB: number;
}

/** User and system time of all threads, at 100 ticks a second. */
export function cpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  return (Number(fields[11]) + Number(fields[12])) * 10;
}

export const memoryMiB = (pid: number, field: 'VmHWM' | 'VmRSS'): number =>
  Number(new RegExp(`${field}:\\s+(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]) / 1024;

/** Warms `target` up, and gives a way to time it for a second at a time. */
async function warm(target: Target, callers: number, params: (call: number) => object) {
  assertLoopback(target.origin);
  const pool = new Pool(target.origin, { connections: callers, headersTimeout: 5000, bodyTimeout: 5000 });
  const headers: Record<string, string> = {
    authorization: `Bearer ${target.token}`,
    'content-type': 'application/json',
    accept: 'application/json, text/event-stream',
    'mcp-protocol-version': '2025-06-18',
  };
  async function post(message: object): Promise<string> {
    const response = await pool.request({
      path: '/mcp',
      method: 'POST',
      headers,
      body: JSON.stringify({ jsonrpc: '2.0', ...message }),
    });
    const session = response.headers['mcp-session-id'];
    if (typeof session === 'string') headers['mcp-session-id'] = session;
    return response.body.text();
  }
  await post({
    id: 0,
    method: 'initialize',
    params: { protocolVersion: '2025-06-18', capabilities: {}, clientInfo: { name: 'load', version: '0' } },
  });
  await post({ method: 'notifications/initialized' });

  let calls = 0;
  async function phase(seconds: number): Promise<number[]> {
    const [latencies, deadline] = [[] as number[], performance.now() + seconds * 1000];
    const caller = async () => {
      while (performance.now() < deadline && calls < MAX_CALLS) {
        const [id, start] = [++calls, performance.now()];
        const text = await post({ id, method: 'tools/call', params: params(id) });
        latencies.push(performance.now() - start);
        const { result } = JSON.parse(text) as { result?: { isError?: boolean } };
        if (!result || result.isError) throw new Error(`a call failed: ${text}`);
      }
    };
    await Promise.all(Array.from({ length: callers }, caller));
    return latencies;
  }

  await phase(WARM_UP_SECONDS);
  await target.afterWarmUp?.();
  const [latencies, timed] = [[] as number[], { seconds: 0 }];
  async function timeASecond(): Promise<void> {
    const start = performance.now();
    for (const latency of await phase(1)) latencies.push(latency);
    timed.seconds += (performance.now() - start) / 1000;
  }
  async function figures(cpu: number): Promise<Figures> {
    await pool.close();
    latencies.sort((a, b) => a - b);
    const quantile = (share: number) => latencies[Math.floor(share * (latencies.length - 1))] ?? NaN;
    return {
      calls,
      perSecond: latencies.length / timed.seconds,
      medianMs: quantile(0.5),
      p99Ms: quantile(0.99),
      cpuMs: cpu / latencies.length,
      peakMiB: memoryMiB(target.pid, 'VmHWM'),
    };
  }
  return { pid: target.pid, timeASecond, figures };
}

/** The targets take turns, since a shared machine's speed drifts. CPU used between its turns counts too. */
export async function load(callers: number, ...targets: Job[]): Promise<Figures[]> {
  const warmed = [];
  for (const [target, params] of targets) warmed.push(await warm(target, callers, params));
  const cpuBefore = warmed.map(({ pid }) => cpuMs(pid));
  for (let second = 0; second < MEASURED_SECONDS; second++)
    for (const each of warmed) await each.timeASecond();
  return Promise.all(warmed.map((each, index) => each.figures(cpuMs(each.pid) - (cpuBefore[index] ?? 0))));
}

// The baseline's token look-up, limits and ledger, on SQLite in WAL mode.
import { createHash } from 'node:crypto';
import type { PaymentRequirements } from '@x402/core/types';
import Database from 'better-sqlite3';
import { BASELINE_TOKEN, NETWORK, PAY_TO, asset } from '../terms.ts';

const sha256 = (text: string) => createHash('sha256').update(text).digest();
const today = () => Math.floor(Date.now() / 86_400_000);

export function openLedger(path: string) {
  const db = new Database(path);
  const token = asset().address;
  db.pragma('journal_mode = WAL');
  // The warm-up skips fsync so that the JIT gets hot. The runner turns it on, and checks, before timing.
  db.pragma('synchronous = OFF');
  process.on('SIGUSR2', () => {
    db.pragma('synchronous = FULL');
    console.log(db.pragma('synchronous', { simple: true }));
  });
  db.exec(`
    CREATE TABLE agents (id INTEGER PRIMARY KEY, token_hash BLOB UNIQUE, per_payment INTEGER, per_day INTEGER);
    CREATE TABLE spend (agent INTEGER, day INTEGER, total INTEGER, PRIMARY KEY (agent, day));
    CREATE TABLE payments (id INTEGER PRIMARY KEY, agent INTEGER, key TEXT, url TEXT, pay_to TEXT,
      amount INTEGER, status TEXT, tx TEXT, created_ms INTEGER, UNIQUE (agent, key));`);
  db.prepare('INSERT INTO agents VALUES (1, ?, 1000000, 1000000000000)').run(sha256(BASELINE_TOKEN));

  const agentByToken = db.prepare<[Buffer], number>('SELECT id FROM agents WHERE token_hash = ?').pluck();
  const policy = db.prepare<[number, number], { per_payment: number; per_day: number; spent: number }>(
    'SELECT per_payment, per_day, coalesce(total, 0) AS spent FROM agents LEFT JOIN spend ON agent = id AND day = ? WHERE id = ?',
  );
  const receipt = db.prepare('SELECT status, tx, amount FROM payments WHERE agent = ? AND key = ?');
  const insert = db.prepare(
    "INSERT INTO payments (agent, key, url, pay_to, amount, status, created_ms) VALUES (?, ?, ?, ?, ?, 'pending', ?)",
  );
  const addSpend = db.prepare(
    'INSERT INTO spend VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET total = total + excluded.total',
  );
  const finish = db.prepare("UPDATE payments SET status = 'settled', tx = ? WHERE agent = ? AND key = ?");

  const reserve = db.transaction((agent: number, key: string, url: string, terms: PaymentRequirements) => {
    const [amount, limits] = [Number(terms.amount), policy.get(today(), agent)];
    const isListed = terms.network === NETWORK && terms.asset === token && terms.payTo === PAY_TO;
    if (
      !limits ||
      !isListed ||
      amount <= 0 ||
      amount > limits.per_payment ||
      limits.spent + amount > limits.per_day
    ) {
      throw new Error('refused by policy');
    }
    insert.run(agent, key, url, terms.payTo, amount, Date.now());
    addSpend.run(agent, today(), amount);
  });
  return {
    authenticate: (header = '') => agentByToken.get(sha256(header.replace(/^Bearer /, ''))),
    policy: (agent: number) => policy.get(today(), agent),
    receipt: (agent: number, key: string) => receipt.get(agent, key),
    finish: (agent: number, key: string, transaction: string) => finish.run(transaction, agent, key),
    reserve: (...args: Parameters<typeof reserve>) => reserve(...args),
  };
}

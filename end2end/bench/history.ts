// Gives a stopped sandbox a long past, by copying the rows of its real payments back over 30 days.
import { createHash } from 'node:crypto';
import Database from 'better-sqlite3';

/** Repeats the newest audit row, with each copy chained to the one before. */
function lengthenAudit(db: Database.Database, rows: number): void {
  const newest = db.prepare('SELECT * FROM audit ORDER BY sequence DESC LIMIT 1').get();
  const head = newest as { holder_id: string; sequence: number; at: number; event: string; hash: Buffer };
  const [insert, numbers] = [
    db.prepare('INSERT INTO audit VALUES (@holder_id, @sequence, @at, @event, @hash)'),
    Buffer.alloc(16),
  ];
  numbers.writeBigInt64BE(BigInt(head.at), 8);
  for (let row = 0; row < rows; row++) {
    numbers.writeBigInt64BE(BigInt(++head.sequence));
    head.hash = createHash('sha256').update(head.hash).update(numbers).update(head.event).digest();
    insert.run(head);
  }
  db.prepare('UPDATE holders SET audit_sequence = @sequence, audit_hash = @hash WHERE id = @holder_id').run(
    head,
  );
}

export function lengthen(file: string, payments: number, agents: number): void {
  const db = new Database(file);
  const [now, gap] = [Date.now() - 60_000, Math.floor((29 * 86_400_000) / payments)];
  const id = (prefix: string) => `printf('${prefix}_%012x%016x', ${now} - n * ${gap}, n)`;
  const salePrefix = db.prepare<[], string>('SELECT id FROM sales').pluck().get()?.split('_')[0] ?? '';
  db.exec(`
    PRAGMA synchronous = OFF; PRAGMA cache_size = -1000000; BEGIN;
    CREATE TEMP TABLE counts AS WITH RECURSIVE c(n) AS (SELECT ${payments} UNION ALL SELECT n - 1 FROM c WHERE n > 1) SELECT n FROM c;
    CREATE TEMP TABLE payers (place INTEGER PRIMARY KEY, agent TEXT);
    INSERT INTO payers (agent) SELECT id FROM agents WHERE pass_id IS NULL ORDER BY id DESC LIMIT ${agents};
    CREATE TEMP TABLE model AS SELECT * FROM requests WHERE document LIKE '%/demo/report%' AND document LIKE '%"landed"%' LIMIT 1;
    CREATE TEMP VIEW copies AS SELECT n, ${id('req')} AS copy, agent FROM counts CROSS JOIN payers ON place = 1 + n % (SELECT COUNT(*) FROM payers);
    INSERT INTO requests (id, holder_id, agent_id, fingerprint, document)
      SELECT copy, holder_id, agent, randomblob(32), replace(replace(document, id, copy), agent_id, agent) FROM model CROSS JOIN copies;
    INSERT INTO request_keys SELECT agent || ':' || hex(randomblob(16)), copy, randomblob(32) FROM copies;
    INSERT INTO responses SELECT copy, 200, 'application/json', 0, ${now} + 86400000, NULL, randomblob(60) FROM copies;
    INSERT INTO sales SELECT ${id(salePrefix)}, merchant_id, is_reported, replace(document, id, ${id(salePrefix)}) FROM (SELECT * FROM sales LIMIT 1) CROSS JOIN counts;
    INSERT INTO outlays SELECT holder_id, day - n * 86400000, realm, agent, payee, payee_name, payments, value, unasked_value, first_at - n * 86400000, last_at - n * 86400000, last_value
      FROM (SELECT * FROM outlays ORDER BY payments DESC LIMIT 1), payers, (SELECT n FROM counts WHERE n < 30);
    DELETE FROM bars; UPDATE merchants SET holder_id = (SELECT holder_id FROM model);
    ${Object.entries({ day: 'day', agent: 'agent_id', payee: 'payee' })
      .map(
        ([chart, column]) =>
          `INSERT INTO bars SELECT holder_id, realm, '${chart}', ${column}, payee_name, SUM(value), SUM(unasked_value) FROM outlays GROUP BY ${column};`,
      )
      .join('')}
    INSERT INTO budget_marks SELECT holder_id, 'test', ${Math.floor(now / 60_000)} - n - 10, 0 FROM model, (SELECT n FROM counts WHERE n < 40000);`);
  lengthenAudit(db, payments);
  db.exec('COMMIT; PRAGMA wal_checkpoint(TRUNCATE);');
  db.close();
}

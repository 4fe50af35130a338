import assert from 'node:assert';
import { setTimeout as sleep } from 'node:timers/promises';
import { PreciseDate } from 'millpond/kudu';
import { expect, it, onTestFinished, vi } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { byId, collect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

const ROWS = longRows(6000);
const SCANNER_TTL_MS = 300;

describeNeeding('reading from Kudu', missing, () => {
  const rig = useCluster({
    serverFlags: [`--scanner_ttl_ms=${SCANNER_TTL_MS}`, '--scanner_gc_check_interval_us=50000'],
  });
  let shared;
  const longTable = () => (shared ??= rig.table(SIMPLE, ROWS));
  /** Gathers what `sent` gives until `count` requests of this method have been seen. */
  const seen = (sent, method, count = 1) => until(() => (count -= sent().filter((one) => one === method).length) <= 0);

  it('projects, limits and tests for null', async () => {
    const { kudu } = rig;
    const rows = times(100, (id) => ({ id, text: id % 2 ? null : `${id}` }));
    const table = await rig.table(hashed(4), rows);
    expect(await kudu.get(table, 100)).toBeUndefined();
    expect(await kudu.search(table, { text: '4' }, { columns: ['text', 'id'] })).toEqual([{ text: '4', id: 4 }]);
    expect(await kudu.search(table, { id: 4 }, { columns: ['text'] })).toStrictEqual([{ text: '4' }]);
    expect(await kudu.search(table, { id: 4, text: '6' })).toEqual([]);
    expect(await kudu.search(table, { id: 4 }, { limit: 0 })).toEqual([]);
    expect(byId(await kudu.search(table, { text: null }))).toEqual(rows.filter(({ id }) => id % 2));
    expect(await kudu.search(table, { text: { not: null } }, { columns: [] })).toEqual(times(50, () => ({})));
    expect(await kudu.search(table, { id: { in: [] } })).toEqual([]);
    for (const limit of [0, 1, 30, 99, 100, 101]) {
      expect(new Set((await kudu.search(table, {}, { limit })).map(({ id }) => id)).size).toBe(Math.min(limit, 100));
      expect(await collect(kudu.scan(table, { limit }))).toHaveLength(Math.min(limit, 100));
    }
  });

  it('refuses a where or an option that could be taken for "every row"', async () => {
    const { kudu } = rig;
    const table = await rig.table();
    for (const where of [undefined, null, { id: undefined }, { id: {} }, { id: { gte: undefined } }, new Map()]) {
      await expect(kudu.search(table, where)).rejects.toMatchObject({ code: 'INVALID_VALUE' });
      await expect(collect(kudu.scan(table, { where }))).rejects.toMatchObject({ code: 'INVALID_VALUE' });
    }
    await expect(collect(kudu.scan(table, { id: 1 }))).rejects.toMatchObject({ code: 'INVALID_OPTION' });
    await expect(kudu.get(table, undefined)).rejects.toMatchObject({ code: 'INVALID_VALUE' });
  });

  it('takes a long list of values, and refuses one that no request can hold', async () => {
    const table = await rig.table(
      hashed(3),
      times(10, (id) => ({ id })),
    );
    expect(await rig.kudu.search(table, { id: { in: times(200_000, (at) => 2 * at) } })).toHaveLength(5);
    const text = 'x'.repeat(60_000);
    const error = await failureOf(rig.kudu.search(table, { text: { in: times(1000, () => text) } }));
    expect(error).toMatchObject({ code: 'INVALID_VALUE', message: expect.stringContaining('the request takes') });
  });

  it('gives a looked-up key back as it is stored, in bytes of its own', async () => {
    const columns = {
      bytes: 'binary',
      time: 'timestamp',
      price: { type: 'decimal', precision: 4, scale: 2 },
      n: 'int64',
    };
    const key = { bytes: new Uint8Array([1]), time: '2030-01-01T01:00+01:00', price: 1.5, n: '07' };
    const table = await rig.table({ columns, primaryKey: Object.keys(columns) }, [key]);
    const stored = { bytes: Buffer.of(1), time: new Date('2030-01-01'), price: '1.50', n: 7n };
    const found = await rig.kudu.get(table, key);
    key.bytes[0] = 2;
    expect([found, ...(await rig.kudu.search(table, {}))]).toStrictEqual([stored, stored]);
    expect(await rig.kudu.get(table, key)).toBeUndefined();
  });

  it('names the table, the column and the key of a cell that it cannot read', async () => {
    const columns = { host: 'string', bytes: 'binary', text: 'string', time: 'timestamp', n: 'int32' };
    const table = await rig.table({ columns, primaryKey: ['host', 'bytes'] });
    const { kudu, proxy } = await rig.tapped();
    const keys = ['a', 'b'].map((host) => ({ host, bytes: Buffer.of(255) }));
    await kudu.insert(table, { host: '', bytes: Buffer.of(), text: 'fine' });
    // As another client might: the text, and the time whose bytes spell it, become what we would never write.
    for (const pair of proxy.pairs) {
      const { up } = pair;
      pair.up = (chunk) =>
        up(Buffer.from(chunk.toString('latin1').replaceAll('MARKED\0\0', '\xff'.repeat(7) + '\x7f'), 'latin1'));
    }
    const marked = new PreciseDate(Buffer.from('MARKED\0\0').readBigInt64LE() * 1000n);
    await kudu.insert(table, [
      { ...keys[0], text: 'MARKED\0\0', n: 1 },
      { ...keys[1], time: marked, n: 2 },
    ]);
    for (const [at, column] of ['text', 'time'].entries()) {
      const key = keys[at];
      const words = `"${table}": column "${column}" (${columns[column]}) cannot be read in the row with the key { "host": "${key.host}", "bytes": 0xff }`;
      for (const read of [() => kudu.get(table, key), () => kudu.search(table, {}, { columns: [column] })])
        expect(await failureOf(read())).toMatchObject({
          code: 'INVALID_VALUE',
          message: expect.stringContaining(words),
        });
    }
    expect(await kudu.search(table, {}, { columns: ['n'] })).toEqual([{ n: null }, { n: 1 }, { n: 2 }]);
  });

  it('leaves the rows of earlier pages as they were while scans and writes go on side by side', async () => {
    const rows = times(3000, (id) => ({ id, text: `${id}é`.repeat(id % 200), bytes: Buffer.alloc(1000, id) }));
    const table = await rig.table({ columns: { ...SIMPLE.columns, bytes: 'binary' } }, rows);
    const scans = times(3, () =>
      collect(rig.kudu.scan(table), (count) => count % 1500 === 0 && rig.kudu.upsert(table, rows)),
    );
    for (const found of await Promise.all(scans)) assert.deepStrictEqual(found, rows);
  });

  it('asks only the tablets that can hold a match', async () => {
    const table = await rig.table({
      columns: { host: 'string', day: 'int32' },
      primaryKey: ['host', 'day'],
      hash: [{ columns: ['host'], buckets: 3 }],
      range: { columns: ['day'], splits: [10, 20, 30] },
    });
    const { kudu, sent, warm } = await rig.tapped();
    await warm(table);
    const asked = async (read) => {
      await read();
      return sent();
    };
    expect(await asked(() => kudu.get(table, { host: 'a', day: 15 }))).toEqual(['Scan']);
    for (const [where, tablets] of [
      [{}, 12],
      [{ host: 'a' }, 4],
      [{ day: { gte: 10, lt: 20 } }, 3],
      [{ day: { gt: 9, lte: 20 } }, 6],
      [{ host: 'a', day: { in: [1, 2, 35] } }, 2],
      [{ host: 'a', day: 15 }, 1],
    ]) {
      expect(await asked(() => kudu.search(table, where))).toHaveLength(tablets);
    }
  });

  it("sees another client's finished write at once", async () => {
    const table = await rig.table(hashed(2));
    const reader = await rig.connect();
    for (let round = 0; round < 200; round++) {
      const row = { id: round % 3, text: `${round}` };
      await rig.kudu.upsert(table, row);
      expect(round % 2 ? await reader.get(table, row.id) : (await reader.search(table, { text: row.text }))[0]).toEqual(
        row,
      );
    }
  });

  it('gives many callers each its own row', async () => {
    const table = await longTable();
    const found = await Promise.all(times(3000, (at) => rig.kudu.get(table, at * 3)));
    expect(found).toEqual(times(3000, (at) => ROWS[at * 3]));
  });

  it('streams pages, and stops at a limit that spans several replies', async () => {
    const table = await longTable();
    const pages = await collect(rig.kudu.scan(table).pages());
    expect(pages.length).toBeGreaterThan(3);
    expect(pages.flat()).toEqual(ROWS);
    expect(await collect(rig.kudu.scan(table, { limit: 2500 }))).toEqual(ROWS.slice(0, 2500));
  });

  it.each(['reset', 'cutReply', 'blackHole'])('goes on at its snapshot after a %s', async (fault) => {
    const table = await rig.table(SIMPLE, ROWS);
    const { kudu, proxy } = await rig.tapped({ callTimeoutMs: 1500 });
    const rows = await collect(kudu.scan(table, { timeoutMs: 20_000 }), async (count) => {
      if (count === 1) await rig.kudu.upsert(table, [{ id: 5000, text: 'too late' }, { id: 7000 }]);
      if (count === 2 || count === 2000) proxy.inject(fault);
    });
    expect(rows).toEqual(ROWS);
    expect(proxy.accepted).toBeGreaterThan(1);
  });

  it("outlasts an expired scanner, and does not count the reader's time", async () => {
    const table = await longTable();
    const { kudu, sent } = await rig.tapped();
    await collect(kudu.scan(table));
    const unbroken = sent().filter((method) => method === 'Scan').length;
    const pause = (count) => count === 1 && sleep(SCANNER_TTL_MS * 7);
    expect(await collect(kudu.scan(table, { timeoutMs: SCANNER_TTL_MS * 6 }), pause)).toEqual(ROWS);
    expect(sent().length).toBeGreaterThan(unbroken);
  });

  it('keeps a scanner alive for a slow reader', async () => {
    const table = await longTable();
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const { kudu, sent } = await rig.tapped();
    const pause = async (count) => {
      if (count > 1) return;
      await seen(sent, 'Scan', 2);
      await until(() => kudu.stats().leases === 0);
      await vi.advanceTimersByTimeAsync(15_000);
      await seen(sent, 'ScannerKeepAlive');
    };
    expect(await collect(kudu.scan(table), pause)).toEqual(ROWS);
  });

  it('closes each scanner when the loop is left', async () => {
    const table = await rig.table(hashed(3), longRows(15_000));
    const { kudu, heard } = await rig.tapped();
    for await (const _ of kudu.scan(table)) break;
    await kudu.close();
    // A scanner's id, a batch size of 0, and the flag that closes it.
    expect(new Set(heard().match(/[\da-f]{32} \0\(/g)).size).toBeGreaterThanOrEqual(3);
  });

  it('ends with the reason of an aborted signal', async () => {
    const controller = new AbortController();
    const stream = rig.kudu.scan(await longTable(), { signal: controller.signal });
    let last;
    expect(await failureOf(collect(stream, (count) => (last = count) === 5 && controller.abort('enough')))).toBe(
      'enough',
    );
    expect(last).toBe(5);
  });

  it('throws rather than end early when the table is dropped or the client closed', async () => {
    const table = await rig.table(SIMPLE, ROWS);
    const { kudu, proxy } = await rig.tapped();
    const remake = async (count) => {
      if (count > 1) return;
      await rig.remake(table, SIMPLE);
      proxy.inject('cutReply');
    };
    expect((await failureOf(collect(kudu.scan(table), remake))).message).toMatch(/dropped/);
    const closing = collect(kudu.scan(await longTable()), (count) => count === 1 && kudu.close());
    expect(await failureOf(closing)).toMatchObject({ code: 'POOL_CLOSED' });
  });
});

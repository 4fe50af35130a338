import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { byId, collect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

const idsOf = (rows) => rows.map(({ id }) => id);

describeNeeding("Kudu's pages, counts and snapshots", missing, () => {
  const rig = useCluster();
  const LONG = longRows(20_000);
  let shared;
  const longTable = () => (shared ??= rig.table(hashed(4), LONG));

  /** A tapped client, and how many bytes tablet servers have sent it since the last look. */
  async function metered(own) {
    const tapped = await rig.tapped(own);
    let bytes = 0;
    const meter = ({ server }) => server.on('data', (chunk) => (bytes += chunk.length));
    const { onConnection, pairs } = tapped.proxy;
    pairs.forEach(meter);
    tapped.proxy.onConnection = (pair) => [onConnection, meter].forEach((watch) => watch(pair));
    return { ...tapped, received: () => [bytes, (bytes = 0)][0] };
  }

  it('gives every row of a hashed table to the usual paging loop', async () => {
    const rows = times(1000, (id) => ({ id, text: null }));
    const table = await rig.table(hashed(4), rows);
    const found = [];
    for (let page; page?.length !== 0; found.push(...page)) {
      page = await rig.kudu.search(table, { id: { gt: found.at(-1)?.id ?? -1 } }, { limit: 100 });
    }
    expect(found).toEqual(rows);
  });

  it('takes a key or a row as after, and orders a scan that gives it as undefined', async () => {
    const { kudu } = rig;
    const ids = [-(2 ** 31), -1, 0, 1, 2, 3, 2 ** 31 - 1];
    const table = await rig.table(
      hashed(3),
      ids.map((id) => ({ id })),
    );
    for (const after of [1, { id: 1 }, { id: 1, text: 'any' }])
      expect(idsOf(await kudu.search(table, {}, { after }))).toEqual(ids.slice(4));
    expect(idsOf(await collect(kudu.scan(table, { after: undefined })))).toEqual(ids);
    expect(await kudu.search(table, {}, { after: 2 ** 31 - 1 })).toEqual([]);
    expect(await kudu.search(table, { id: 1 }, { after: 1 })).toEqual([]);
    expect(idsOf(await kudu.search(table, { id: 1 }, { after: 0 }))).toEqual([1]);
    for (const after of [null, 'a', { text: 'a' }, [1]])
      expect(await failureOf(kudu.search(table, {}, { after }))).toMatchObject({ code: 'INVALID_VALUE' });
  });

  it('fills a page though NaNs have to be left out of it', async () => {
    const rows = times(300, (id) => ({ id, value: id % 3 ? NaN : id }));
    const table = await rig.table({ ...hashed(2), columns: { id: 'int32', value: 'double' } }, rows);
    const where = { value: { gte: 0 } };
    const page = await rig.kudu.search(table, where, { limit: 40, after: 29, columns: ['id'] });
    expect(page).toStrictEqual(times(40, (at) => ({ id: 30 + 3 * at })));
    expect(await rig.kudu.count(table, where)).toBe(100);
  });

  it('takes about a page from each tablet for a page, and no rows for a count', async () => {
    const table = await longTable();
    const { kudu, received } = await metered();
    expect(await kudu.search(table, {}, { after: 5000, limit: 50 })).toEqual(LONG.slice(5001, 5051));
    expect(received()).toBeLessThan(4 * 50 * 1100);
    expect([await kudu.count(table, {}), await kudu.count(table, { id: { lt: 7 } })]).toEqual([LONG.length, 7]);
    expect(received()).toBeLessThan(4000);
  });

  it('asks only the range in which a page lies', async () => {
    const rows = times(200, (at) => ({ host: at % 2 ? 'a' : 'b', day: at >> 1 }));
    const range = { columns: ['day'], splits: times(9, (at) => 10 * at + 10) };
    const columns = { host: 'string', day: 'int32' };
    const { kudu, sent } = await rig.tapped();
    for (const primaryKey of [Object.keys(columns), Object.keys(columns).reverse()]) {
      const table = await rig.table({ columns, primaryKey, range }, rows);
      const page = await kudu.search(table, { host: 'a' }, { after: { host: 'a', day: 41 }, limit: 5 });
      expect(page).toEqual(times(5, (at) => ({ host: 'a', day: 42 + at })));
      expect(sent().filter((method) => method === 'Scan')).toHaveLength(1);
    }
  });

  it.each([{}, { after: -1 }])('keeps only a few megabytes ahead of a reader, with %j', async (options) => {
    const { kudu, received } = await metered();
    let total = 0;
    let most = 0;
    const watch = async (count) => {
      if (count % 2000 > 0) return;
      await until(() => kudu.stats().leases === 0);
      total += received();
      most = Math.max(most, total - count * 1020);
    };
    expect(await collect(kudu.scan(await longTable(), options), watch)).toHaveLength(LONG.length);
    expect(most).toBeGreaterThan(0);
    expect(most).toBeLessThan(14_000_000);
  });

  it('merges in key order through lost connections', async () => {
    const { kudu, proxy } = await rig.tapped();
    const onRow = (count) => count % 4000 === 1 && proxy.inject('cutReply');
    expect(await collect(kudu.scan(await longTable(), { after: 99 }), onRow)).toEqual(LONG.slice(100));
  });

  it('gets many rows in the order of their keys, near or far, missing or repeated', async () => {
    const table = await longTable();
    const { kudu, sent } = await rig.tapped();
    const keys = [19_999, 7, 20_000, { id: 7 }, -5, ...times(3000, (at) => 9000 - at * 2), 15_000];
    const found = await kudu.getMany(table, keys);
    expect(found).toStrictEqual(keys.map((key) => LONG[key.id ?? key]));
    expect(found[1]).not.toBe(found[3]);
    expect(sent().length).toBeLessThan(50);
    expect(await kudu.getMany(table, new Set([2, 1]))).toEqual([LONG[2], LONG[1]]);
    expect(await kudu.getMany(table, [])).toEqual([]);
    for (const wrong of [undefined, 1, '12', [1, 'a'], [undefined]])
      expect(await failureOf(kudu.getMany(table, wrong))).toMatchObject({ code: 'INVALID_VALUE' });
    expect(await failureOf(kudu.getMany('absent', []))).toMatchObject({ code: 'UNKNOWN_TABLE' });
    expect(await failureOf(kudu.count(table))).toMatchObject({ code: 'INVALID_VALUE' });
  });

  it('reads every tablet at one instant with snapshot: true', async () => {
    const range = { columns: ['id'], splits: times(199, (at) => at + 1) };
    const balances = (first, last) => [
      { id: 0, balance: first },
      { id: 199, balance: last },
    ];
    const table = await rig.table({ columns: { id: 'int32', balance: 'int32' }, range });
    const totalWith = async (snapshot) => {
      await rig.kudu.upsert(table, balances(200, 0));
      const move = (count) => count === 1 && rig.kudu.upsert(table, balances(100, 100));
      // With a limit, the last tablet is not opened before the first is read.
      const [first, last] = await collect(rig.kudu.scan(table, { snapshot, limit: 2 }), move);
      return first.balance + last.balance;
    };
    expect([await totalWith(true), await totalWith(false)]).toEqual([200, 300]);
  });

  it('reads the past at a Date, and refuses the future', async () => {
    const { kudu } = rig;
    const rows = times(10, (id) => ({ id, text: 'then' }));
    const table = await rig.table(hashed(3), rows);
    await sleep(5);
    const then = new Date();
    await sleep(5);
    await Promise.all([
      kudu.update(table, { id: 1, text: 'now' }),
      kudu.delete(table, 2),
      kudu.insert(table, { id: 11 }),
    ]);
    expect(byId(await kudu.search(table, {}, { snapshot: then }))).toEqual(rows);
    expect(await kudu.search(table, { id: 1 }, { snapshot: then })).toEqual([rows[1]]);
    expect(await collect(kudu.scan(table, { snapshot: then, after: 0, limit: 2 }))).toEqual(rows.slice(1, 3));
    const at = async (snapshot) => failureOf(kudu.search(table, {}, { snapshot }));
    expect((await at(new Date(Date.now() + 3_600_000))).message).toContain('in the future');
    expect((await at(new Date(1000))).message).toContain('ancient history');
    for (const wrong of ['yes', 1, null, new Date(NaN), new Date(-1), new Date(8e15)])
      expect(await at(wrong)).toMatchObject({ code: 'INVALID_OPTION' });
  });

  it('refuses an unknown option on every call', async () => {
    const { kudu } = rig;
    const table = await rig.table();
    for (const call of [
      (options) => kudu.get(table, 1, options),
      (options) => kudu.getMany(table, [1], options),
      (options) => kudu.count(table, {}, options),
      (options) => kudu.search(table, {}, options),
      (options) => collect(kudu.scan(table, options)),
      (options) => kudu.upsert(table, { id: 1 }, options),
      (options) => kudu.createTable('other', SIMPLE, options),
      (options) => kudu.createTable('other', { ...SIMPLE, ...options }),
      (options) => kudu.alterTable(table, {}, options),
      (options) => kudu.alterTable(table, options),
      (options) => kudu.dropTable(table, options),
      (options) => kudu.listTables(options),
      (options) => kudu.describeTable(table, options),
    ]) {
      const refusal = { code: 'INVALID_OPTION', message: expect.stringContaining('timeoutMs') };
      expect(await failureOf(call({ timeout: 1 }))).toMatchObject(refusal);
      expect(await failureOf(call({ priority: 'urgent' }))).toMatchObject({ code: 'INVALID_OPTION' });
    }
    expect(await failureOf(kudu.dropTable(table, { ifExists: 'yes' }))).toMatchObject({ code: 'INVALID_OPTION' });
  });

  it('serves waiting reads in the order of their priority', async () => {
    const table = await rig.table(SIMPLE, [{ id: 1 }]);
    const kudu = await rig.connect({ maxInFlight: 1 });
    await kudu.get(table, 1);
    const order = [];
    const reads = {
      get: (options) => kudu.get(table, 1, options),
      getMany: (options) => kudu.getMany(table, [1], options),
      count: (options) => kudu.count(table, {}, options),
      search: (options) => kudu.search(table, {}, options),
      scan: (options) => collect(kudu.scan(table, options)),
    };
    const all = (priority) => Object.values(reads).map((read) => read({ priority }).then(() => order.push(priority)));
    await Promise.all([kudu.get(table, 1), ...all('low'), ...all('normal'), ...all('high')]);
    expect(order).toEqual(['high', 'normal', 'low'].flatMap((priority) => times(5, () => priority)));
  });
});

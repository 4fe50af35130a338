import { expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { byId, collect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

describeNeeding("Kudu's tables", missing, () => {
  const rig = useCluster();

  it('is healthy with no tables, then creates, lists, describes and drops one', async () => {
    const { kudu } = rig;
    expect(await kudu.listTables()).toEqual([]);
    const name = 'größe "x"';
    const columns = {
      price: { type: 'decimal', precision: 5, scale: 2, nullable: false, default: '1.50' },
      code: { type: 'varchar', length: 3, nullable: true, immutable: true },
      host: { type: 'string', nullable: false },
      time: { type: 'timestamp', nullable: false },
    };
    const shape = {
      columns,
      primaryKey: ['time', 'host'],
      hash: [{ columns: ['host'], buckets: 2, seed: 7 }],
      replicas: 1,
    };
    await kudu.createTable(name, { ...shape, range: { columns: ['time'], splits: [new Date(0)] } });
    expect(await kudu.listTables()).toEqual([name]);
    const range = { columns: ['time'], bounds: [{ upper: new Date(0) }, { lower: new Date(0) }] };
    expect(await kudu.describeTable(name)).toStrictEqual({ name, ...shape, range, tablets: 4 });
    await expect(kudu.createTable(name, SIMPLE)).rejects.toMatchObject({ code: 'ALREADY_EXISTS', mayHaveRun: false });
    await kudu.dropTable(name);
    await expect(kudu.dropTable(name)).rejects.toMatchObject({ code: 'UNKNOWN_TABLE' });
    await kudu.dropTable(name, { ifExists: true });
    expect(await kudu.listTables()).toEqual([]);
  });

  it('lets many callers create one table with ifNotExists, and use it at once', async () => {
    const clients = await Promise.all(times(4, () => rig.connect()));
    const caller = async (id) => {
      await clients[id % 4].createTable('contested', { ...hashed(2), ifNotExists: true });
      await clients[id % 4].insert('contested', { id });
    };
    await Promise.all(times(20, caller));
    expect(await rig.kudu.search('contested', {})).toHaveLength(20);
  });

  it.each([
    [{ columns: { id: 'int' } }, 'int8'],
    [{ columns: {} }, 'must not be empty'],
    [{ ...SIMPLE, primaryKey: ['di'] }, 'did you mean "id"'],
    [{ ...SIMPLE, hash: [{ columns: ['text'], buckets: 2 }] }, 'not in the key'],
    [{ columns: { id: 'int32', price: 'decimal' } }, 'needs a precision'],
    [{ columns: { id: 'int32', code: 'varchar' } }, 'needs a length'],
    [{ columns: { id: 'int32', n: { type: 'int8', default: 300 } } }, '-128 to 127'],
    [{ columns: { id: 'double' } }, 'key column may not'],
    [{ ...SIMPLE, replicas: 3 }, 'not enough live tablet servers'],
  ])('names what is wrong with the definition %j', async (definition, words) => {
    expect((await failureOf(rig.kudu.createTable('wrong', definition))).message).toContain(words);
  });

  it('names an unknown table or column and the nearest match, after one fresh look', async () => {
    await rig.kudu.createTable('metrics', SIMPLE);
    const { kudu, sent, warm } = await rig.tapped();
    await warm('metrics');
    for (const [code, words, call] of [
      ['UNKNOWN_TABLE', '"metrcs"; did you mean "metrics"', () => kudu.upsert('metrcs', { id: 1 })],
      ['UNKNOWN_TABLE', '"metrcs"; did you mean "metrics"', () => kudu.get('metrcs', 1)],
      ['UNKNOWN_COLUMN', '"txet"; did you mean "text"', () => kudu.upsert('metrics', { id: 1, txet: '' })],
      ['UNKNOWN_COLUMN', '"txet"; did you mean "text"', () => kudu.search('metrics', { txet: '' })],
      ['UNKNOWN_COLUMN', '"ID"; did you mean "id"', () => kudu.get('metrics', { ID: 1 })],
      ['UNKNOWN_COLUMN', '"ID"; did you mean "id"', () => collect(kudu.scan('metrics', { columns: ['ID'] }))],
    ]) {
      sent();
      expect(await failureOf(call())).toMatchObject({
        code,
        message: expect.stringContaining(words),
        mayHaveRun: false,
      });
      expect(sent().filter((method) => method === 'GetTableSchema')).toHaveLength(1);
    }
    expect(kudu.stats().failedCalls).toBe(6);
  });

  it('follows columns that another client adds, renames and drops', async () => {
    const { kudu } = rig;
    const table = await rig.table(hashed(2), [{ id: 1, text: 'a' }]);
    await rig.alter('add_column', table, 'n', 'INT32');
    await kudu.upsert(table, { id: 1, n: 5 });
    expect(await kudu.get(table, 1)).toEqual({ id: 1, text: 'a', n: 5 });
    await rig.alter('rename_column', table, 'text', 'words');
    expect(await kudu.get(table, 1)).toEqual({ id: 1, words: 'a', n: 5 });
    await rig.alter('delete_column', table, 'n');
    const [stale, fine] = await Promise.allSettled([
      kudu.upsert(table, { id: 2, n: 1 }),
      kudu.insert(table, { id: 3 }),
    ]);
    expect([stale.reason.code, fine.status]).toEqual(['UNKNOWN_COLUMN', 'fulfilled']);
    await rig.alter('delete_column', table, 'words');
    await rig.alter('add_column', table, 'words', 'INT8', '--default_value=[7]');
    await until(async () => (await kudu.get(table, 1)).words === 7);
    expect(byId(await kudu.search(table, {}))).toEqual([1, 3].map((id) => ({ id, words: 7 })));
  });

  it('finishes a scan during which a column is added, and throws if one of its own is dropped', async () => {
    const rows = longRows(5000);
    const table = await rig.table(SIMPLE, rows);
    const { kudu, proxy } = await rig.tapped();
    const during = (...change) =>
      collect(kudu.scan(table), async (count) => {
        if (count > 1) return;
        await rig.alter(...change);
        proxy.inject('cutReply');
      });
    expect(await during('add_column', table, 'n', 'INT32')).toEqual(rows);
    expect((await failureOf(during('delete_column', table, 'text'))).message).toContain('changed or dropped');
  });

  it('follows a table that another client makes anew', async () => {
    const table = await rig.table(hashed(2));
    const kudu = await rig.connect();
    await kudu.insert(table, { id: 1 });
    for (const [buckets, call] of [
      [3, () => kudu.insert(table, [{ id: 1 }, { id: 2 }])],
      [4, async () => expect(await kudu.get(table, 1)).toBeUndefined()],
      [5, async () => expect(await kudu.search(table, {})).toEqual([])],
    ]) {
      await rig.remake(table, hashed(buckets));
      await call();
      expect(await rig.kudu.search(table, {})).toHaveLength(buckets === 3 ? 2 : 0);
    }
    await rig.kudu.dropTable(table);
    await until(() => kudu.get(table, 1).catch(({ code }) => code === 'UNKNOWN_TABLE'));
  });

  it('refuses a row in no range, and follows ranges that are added and dropped', async () => {
    const { kudu } = rig;
    const table = await rig.table({ ...SIMPLE, range: { columns: ['id'], bounds: [{ lower: 0, upper: 10 }] } }, [
      { id: 1 },
    ]);
    const [getter, searcher] = await Promise.all([rig.connect(), rig.connect()]);
    expect([await getter.get(table, 15), await searcher.search(table, { id: { gt: 5 } })]).toEqual([undefined, []]);
    expect((await failureOf(kudu.insert(table, { id: 15 }))).message).toContain('no range partition');
    await rig.alter('add_range_partition', table, '[10]', '[20]');
    const row = { id: 15, text: null };
    await kudu.insert(table, row);
    expect([await getter.get(table, 15), await searcher.search(table, { id: { gt: 5 } })]).toEqual([row, [row]]);
    await rig.alter('drop_range_partition', table, '[0]', '[10]');
    await until(async () => (await getter.get(table, 1)) === undefined);
    expect(await searcher.search(table, {})).toEqual([row]);
    await expect(kudu.insert(table, { id: 2 })).rejects.toMatchObject({ code: 'INVALID_VALUE', mayHaveRun: false });
  });
});

describeNeeding('a table whose tablets never start', missing, () => {
  const rig = useCluster();

  it('ends createTable at its deadline, and says what it waited for', async () => {
    await rig.cluster.tabletServers[0].kill();
    const error = await failureOf(rig.kudu.createTable('stuck', SIMPLE, { timeoutMs: 2000 }));
    expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true });
    expect(error.message).toContain('tablets are not running yet');
  });
});

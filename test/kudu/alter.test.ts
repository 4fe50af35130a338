import { expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { byId, collect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

const hash = (buckets) => [{ columns: ['id'], buckets, seed: 0 }];
const day = (lower) => ({ lower, upper: lower + 1 });
const daily = (bounds) => ({
  columns: { day: 'int32', id: 'int32' },
  primaryKey: ['day', 'id'],
  hash: hash(2),
  range: { columns: ['day'], bounds },
});

describeNeeding('altering and describing Kudu tables', missing, () => {
  const rig = useCluster();
  const boundsOf = async (table) => (await rig.kudu.describeTable(table)).range.bounds;

  it('changes columns and the name in one step, which its own calls see at once', async () => {
    const { kudu } = rig;
    const columns = { ...SIMPLE.columns, old: 'bool' };
    const table = await rig.table({ ...hashed(2), columns }, [{ id: 1, text: 'a', old: true }]);
    await kudu.get(table, 1);
    await kudu.alterTable(table, {
      dropColumns: ['old'],
      renameColumns: { text: 'words' },
      addColumns: { text: 'int8', old: { type: 'string', nullable: false, default: 'new', comment: 'again' } },
      renameTo: 'renamed',
    });
    expect(await kudu.get('renamed', 1)).toStrictEqual({ id: 1, words: 'a', text: null, old: 'new' });
    await kudu.upsert('renamed', { id: 2, text: 5 });
    expect(await failureOf(kudu.upsert(table, { id: 3 }))).toMatchObject({ code: 'UNKNOWN_TABLE' });
    await kudu.alterTable('renamed', { addColumns: { more: 'date' } });
    expect(await kudu.search('renamed', { id: 2 })).toEqual([{ id: 2, words: null, text: 5, old: 'new', more: null }]);
    await kudu.alterTable('renamed', {});
  });

  it('adds and drops ranges, and tells a job that ran already by its code', async () => {
    const { kudu } = rig;
    const table = await rig.table(daily([day(1), day(2)]), [{ day: 1, id: 1 }]);
    await kudu.alterTable(table, { addRanges: [{ ...day(3), hash: hash(5) }], dropRanges: [day(1)] });
    const rows = times(20, (id) => ({ day: 3, id }));
    await kudu.insert(table, rows);
    expect(byId(await kudu.search(table, {}))).toEqual(rows);
    expect(await boundsOf(table)).toEqual([day(2), { ...day(3), hash: hash(5) }]);
    expect(await failureOf(kudu.alterTable(table, { addRanges: [day(2)] }))).toMatchObject({ code: 'ALREADY_EXISTS' });
    const halfRight = kudu.alterTable(table, { addRanges: [day(4)], dropRanges: [day(1)] });
    expect(await failureOf(halfRight)).toMatchObject({ code: 'NOT_FOUND', mayHaveRun: false });
    await kudu.alterTable(table, { addColumns: { note: 'string' } });
    expect(await kudu.get(table, rows[0])).toEqual({ ...rows[0], note: null });
    await kudu.alterTable(table, { dropRanges: await boundsOf(table), addRanges: [day(3)] });
    expect([await boundsOf(table), await kudu.count(table, {})]).toEqual([[day(3)], 0]);
  });

  it.each([
    [{ dropColumns: ['txet'] }, 'UNKNOWN_COLUMN', 'did you mean "text"'],
    [{ renameColumns: { txet: 'a' } }, 'UNKNOWN_COLUMN', 'did you mean "text"'],
    [{ addColumns: { text: 'string' } }, 'ALREADY_EXISTS', 'text'],
    [{ addColumns: { n: { type: 'int8', nullable: false } } }, 'INVALID_OPTION', 'need a default'],
    [{ addColumn: { n: 'int8' } }, 'INVALID_OPTION', 'did you mean "addColumns"'],
    [{ dropColumns: ['id'] }, 'SERVER_ERROR', 'key column'],
    [{ addRanges: [day(1)] }, 'INVALID_OPTION', 'not partitioned by range'],
    [undefined, 'INVALID_OPTION', 'must be an object'],
  ])('names what is wrong with the change %j', async (changes, code, words) => {
    const error = await failureOf(rig.kudu.alterTable(await rig.table(hashed(2)), changes));
    expect(error).toMatchObject({ code, message: expect.stringContaining(words), mayHaveRun: false });
  });

  it("refuses the one change after which a master could not read the table's ranges", async () => {
    const table = await rig.table(daily([day(1)]));
    const changes = { addColumns: { note: 'string' }, addRanges: [{ ...day(2), hash: hash(3) }] };
    expect((await failureOf(rig.kudu.alterTable(table, changes))).message).toContain('make two calls');
  });

  it('never repeats a change whose reply was lost', async () => {
    const table = await rig.table(daily([day(1)]));
    const { kudu, masterProxies, sent } = await rig.tapped();
    for (const pair of masterProxies[0].pairs) {
      pair.client.on('data', (chunk) => {
        if (chunk.includes('\x0aAlterTable')) pair.down = () => pair.client.destroy();
      });
    }
    const error = await failureOf(kudu.alterTable(table, { dropRanges: [day(1)], addRanges: [day(1)] }));
    expect(error).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: true });
    expect(sent().filter((method) => method === 'AlterTable')).toHaveLength(1);
  });

  it('lets a scan pass over a range that is dropped before its turn', async () => {
    const rows = longRows(3000);
    const bounds = [{ upper: 1000 }, { lower: 1000, upper: 2000 }, { lower: 2000 }];
    const scanWith = async (snapshot) => {
      const table = await rig.table({ ...SIMPLE, range: { columns: ['id'], bounds } }, rows);
      const drop = async (count) => {
        if (count > 1) return;
        await rig.kudu.alterTable(table, { dropRanges: [bounds[1]] });
        await rig.untilTablets(table, 2);
      };
      return collect(rig.kudu.scan(table, { limit: 5000, snapshot }), drop);
    };
    expect(await scanWith(false)).toEqual(rows.toSpliced(1000, 1000));
    expect((await failureOf(scanWith(true))).message).toContain('changed or dropped');
  });

  it('makes no range at all of empty bounds', async () => {
    const { kudu } = rig;
    const table = await rig.table(daily([]));
    expect(await kudu.describeTable(table)).toMatchObject({ range: { bounds: [] }, tablets: 0 });
    expect([await kudu.search(table, {}), await kudu.get(table, { day: 1, id: 1 })]).toEqual([[], undefined]);
    expect(await failureOf(kudu.insert(table, { day: 1, id: 1 }))).toMatchObject({ code: 'INVALID_VALUE' });
    await kudu.alterTable(table, { addRanges: [day(1)] });
    await kudu.insert(table, { day: 1, id: 1 });
  });

  it('makes the same table of a description', async () => {
    const { kudu } = rig;
    const definition = {
      columns: {
        host: { type: 'string', nullable: false, encoding: 'prefix', compression: 'zlib', comment: 'größe' },
        time: { type: 'timestamp', nullable: false, encoding: 'rle', blockSizeBytes: 4096 },
        auto_incrementing_id: { type: 'int64', nullable: false, autoIncrementing: true },
        bytes: { type: 'binary', nullable: true, default: Buffer.of(0, 255), encoding: 'plain', compression: 'none' },
        text: { type: 'string', nullable: true, default: '', encoding: 'dictionary', compression: 'snappy' },
        n: { type: 'int8', nullable: false, default: 0, encoding: 'bitshuffle', compression: 'lz4' },
      },
      primaryKey: ['host', 'time', 'auto_incrementing_id'],
      hash: [],
      range: {
        columns: ['host', 'time'],
        bounds: [{ upper: { host: 'a\0b' } }, { lower: { host: 'b', time: new Date(5) } }],
      },
      replicas: 1,
      comment: 'of the table',
      config: { 'kudu.table.history_max_age_sec': '3600' },
    };
    const table = await rig.table(definition);
    const description = await kudu.describeTable(table);
    expect(description).toStrictEqual({ ...definition, name: table, tablets: 2 });
    const printed = await rig.alter('describe', table, '--show_attributes');
    for (const words of [
      'PREFIX_ENCODING ZLIB',
      'RLE',
      'PLAIN_ENCODING NO_COMPRESSION',
      'DICT_ENCODING SNAPPY',
      'BIT_SHUFFLE LZ4',
    ])
      expect(printed).toContain(words);
    await kudu.dropTable(table);
    await kudu.createTable(table, description);
    expect(await rig.alter('describe', table, '--show_attributes')).toBe(printed);
  });
});

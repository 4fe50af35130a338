import { expect } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { griddbTests } from './harness.js';
import { byId, EDGE_ROWS, ITEMS, item, items, TOO_LONG } from './samples.js';
import { failure, loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('partitioned');
const create = (grid, name, columns = 'id INTEGER PRIMARY KEY, text STRING') =>
  grid.execute(`CREATE TABLE ${name} (${columns}) PARTITION BY HASH (id) PARTITIONS 4`);

recorded('lists, describes and drops a partitioned table, and shows neither its parts nor views', async ({ grid }) => {
  await create(grid, 'Parted');
  await grid.execute('CREATE VIEW seen AS SELECT * FROM Parted');
  expect((await grid.listContainers()).filter((name) => /parted|seen/i.test(name))).toEqual(['Parted']);
  expect(await grid.describeContainer('parted')).toEqual({
    name: 'Parted',
    type: 'collection',
    columns: { id: { type: 'int32', nullable: false }, text: { type: 'string', nullable: true } },
    primaryKey: ['id'],
  });
  expect(await failureOf(grid.get('seen', 1))).toMatchObject({ code: 'UNKNOWN_TABLE' });
  expect(await failureOf(grid.createContainer('parted', ITEMS))).toMatchObject({ code: 'ALREADY_EXISTS' });
  for (const call of [() => grid.query('parted', 'select *').toArray(), () => grid.transaction('parted', () => {})]) {
    expect((await failureOf(call())).message).toContain('is a partitioned table');
  }
  await grid.dropContainer('parted');
  expect(await failureOf(grid.get('parted', 1))).toMatchObject({ code: 'UNKNOWN_TABLE' });
});

recorded('reads back every type as it was written, and refuses what does not fit', async ({ grid }) => {
  const types = {
    bool: 'BOOL',
    int8: 'BYTE',
    int16: 'SHORT',
    int32: 'INTEGER',
    int64: 'LONG',
    float: 'FLOAT',
    double: 'DOUBLE',
    string: 'STRING',
    timestamp: 'TIMESTAMP',
    binary: 'BLOB',
    micros: 'TIMESTAMP(6)',
    nanos: 'TIMESTAMP(9)',
  };
  await create(
    grid,
    'types',
    `id INTEGER PRIMARY KEY, ${Object.entries(types)
      .map(([name, type]) => `"${name}" ${type}`)
      .join()}`,
  );
  const rows = EDGE_ROWS.map((row) =>
    Object.fromEntries(['id', ...Object.keys(types)].map((name) => [name, row[name]])),
  );
  await grid.put('types', rows);
  expect(byId(await grid.search('types', {}))).toEqual(rows);
  expect(await grid.getMany('types', [4, 9, 2, 2])).toEqual([rows[3], undefined, rows[1], rows[1]]);
  expect(await grid.search('types', { binary: Buffer.of(0), nanos: rows[2].nanos }, { columns: ['id'] })).toEqual([
    { id: 3 },
  ]);
  expect(await grid.count('types', { float: { gte: 0 } })).toBe(1);
  expect(await failureOf(grid.put('types', { id: 5, int32: 2.7 }))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(await failureOf(grid.put('types', { id: 5, int33: 2 }))).toMatchObject({ code: 'UNKNOWN_COLUMN' });
});

recorded('merges puts and gets, and applies writes in call order', async ({ grid, sqlFront }) => {
  await create(grid, 'merged');
  await grid.describeContainer('merged');
  const [updates, queries] = [sqlFront.count('sqlUpdate'), sqlFront.count('sqlQuery')];
  await Promise.all([...items(9), item(0, 'later')].map((row) => grid.put('merged', row)));
  expect(await Promise.all([0, 8, 9].map((id) => grid.get('merged', id)))).toEqual([
    item(0, 'later'),
    item(8),
    undefined,
  ]);
  expect([sqlFront.count('sqlUpdate'), sqlFront.count('sqlQuery')]).toEqual([updates + 1, queries + 1]);
  const writes = [
    grid.remove('merged', 1),
    grid.remove('merged', 1),
    grid.put('merged', item(1, 'back')),
    grid.remove('merged', [2, 3, 77]),
  ];
  expect(await Promise.all(writes)).toEqual([true, false, undefined, undefined]);
  expect(await grid.search('merged', {}, { limit: 3 })).toEqual([item(0, 'later'), item(1, 'back'), item(4)]);
});

for (const key of ['PRIMARY KEY', '']) {
  recorded(`fails only the row that the server refuses, ${key ? 'with' : 'without'} a key`, async ({ grid }) => {
    const name = key ? 'keyed' : 'keyless';
    await create(grid, name, `id INTEGER ${key}, text STRING`);
    const { code, failures } = await failureOf(grid.put(name, [item(0), item(9, TOO_LONG), item(1)]));
    expect([code, failures]).toMatchObject([
      'ROWS_FAILED',
      [{ index: 1, error: { code: 'INVALID_VALUE', mayHaveRun: false } }],
    ]);
    expect(byId(await grid.search(name, {}))).toEqual(items(2));
  });
}

recorded('finds the row that the server refuses for a reason of its own', async ({ grid, sqlFront }) => {
  await create(grid, 'sifted');
  sqlFront.onRequest = ({ statement, bytes, answer }) =>
    statement === 'sqlUpdate' && bytes.includes('bad') && (answer(failure(1, 60_079)), true);
  const { failures } = await failureOf(grid.put('sifted', [item(0), item(1), item(9, 'bad'), item(2)]));
  expect([failures.map(({ index }) => index), byId(await grid.search('sifted', {}))]).toEqual([[2], items(3)]);
});

recorded('does not send rows again after a lost reply', async ({ grid, sqlFront }) => {
  await create(grid, 'doubted', 'id INTEGER, text STRING');
  void sqlFront.intercept('sqlUpdate', loseReply);
  expect(await failureOf(grid.put('doubted', item(1)))).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: true });
  expect(await grid.search('doubted', {})).toEqual([item(1)]);
});

recorded('lets no write overtake one whose caller has gone', async ({ grid, sqlFront }) => {
  await create(grid, 'overtaken');
  const control = new AbortController();
  const held = sqlFront.intercept('sqlUpdate');
  const first = failureOf(grid.put('overtaken', item(1, 'first'), { signal: control.signal }));
  const exchange = await held;
  control.abort();
  await first;
  const second = grid.put('overtaken', item(1, 'second'));
  expect(await grid.get('overtaken', 1)).toBeUndefined();
  exchange.forward();
  await second;
  expect(await grid.get('overtaken', 1)).toEqual(item(1, 'second'));
});

recorded('follows a table that is altered or made anew', async ({ grid }) => {
  await create(grid, 'moving', 'id INTEGER PRIMARY KEY, v DOUBLE');
  await grid.put('moving', { id: 1, v: 2.5 });
  await grid.execute('ALTER TABLE moving ADD COLUMN extra STRING');
  expect(await grid.get('moving', 1)).toEqual({ id: 1, v: 2.5, extra: null });
  await grid.execute('ALTER TABLE moving ADD COLUMN more BOOL');
  await grid.put('moving', { id: 2 });
  expect(await grid.get('moving', 2)).toEqual({ id: 2, v: null, extra: null, more: null });
  await grid.execute('DROP TABLE moving');
  await create(grid, 'moving', 'id INTEGER PRIMARY KEY, v INTEGER, extra STRING, more BOOL');
  // SQL would store 2.
  expect(await failureOf(grid.put('moving', { id: 1, v: 2.5 }))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(await grid.count('moving', {})).toBe(0);
});

real('takes 50,000 rows and long lists, and forgets what has expired', async ({ connect, server }) => {
  const grid = await connect(server.options);
  await create(grid, 'large');
  await grid.put('large', items(50_000));
  expect(byId(await grid.search('large', {}))).toEqual(items(50_000));
  expect(await grid.count('large', { id: { in: times(10_000, (at) => at * 10) } })).toBe(5000);
  await grid.execute(`CREATE TABLE recent (time TIMESTAMP PRIMARY KEY) USING TIMESERIES
    WITH (expiration_type = 'PARTITION', expiration_time = 7, expiration_time_unit = 'DAY')
    PARTITION BY RANGE (time) EVERY (1, DAY)`);
  const [today, old] = [0, 10].map((days) => ({ time: new Date(Date.now() - days * 86_400_000) }));
  await grid.put('recent', [today, old]);
  await until(async () => (await grid.count('recent', {})) === 1);
  expect([await grid.search('recent', {}), (await grid.describeContainer('recent')).type]).toEqual([
    [today],
    'timeSeries',
  ]);
});

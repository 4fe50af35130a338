import { PreciseDate, sql } from 'millpond/griddb';
import { expect } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { all, griddbTests } from './harness.js';
import { EDGE_ROWS, EVERY_TYPE, ITEMS, item, items } from './samples.js';
import { failure, loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('sql');

recorded('binds a value of every type, and keeps text as text', async ({ grid }) => {
  const values = [
    "' OR ''=' -- ? 水",
    '',
    true,
    2n ** 63n - 1n,
    0.5,
    -0,
    NaN,
    new Date(1),
    new PreciseDate(1, 1000),
    new PreciseDate(1, 251),
    Buffer.of(0, 255),
    null,
  ];
  for (const value of values) expect(await grid.sql(sql`SELECT ${value} AS v`).toArray()).toEqual([{ v: value }]);
  expect(await grid.sql(sql`SELECT 5-${-1} AS v`).toArray()).toEqual([{ v: 6n }]);
});

recorded('reads every type but arrays as the other calls do', async ({ grid, connect }) => {
  await grid.createContainer('types', { columns: EVERY_TYPE });
  await grid.put('types', EDGE_ROWS);
  const blank = (row) =>
    Object.fromEntries(Object.entries(row).map(([name, value]) => [name, Array.isArray(value) ? null : value]));
  expect(await grid.sql('SELECT * FROM types ORDER BY id').toArray()).toEqual(EDGE_ROWS.map(blank));
  const texts = await connect({ int64: 'string' });
  expect(await texts.sql('SELECT COUNT(*) AS n FROM types').toArray()).toEqual([{ n: '4' }]);
});

recorded('changes rows and tables, which the other calls then see', async ({ grid }) => {
  const table = sql.name('a=b');
  expect(await grid.execute(sql`CREATE TABLE ${table} (id INTEGER PRIMARY KEY, text STRING)`)).toBe(0);
  await grid.put('a=b', items(3));
  expect(
    await grid.execute(sql`UPDATE ${table} SET text = ${'new'} WHERE ${sql`id > ${0} -- any`} AND id < ${9}`),
  ).toBe(2);
  await grid.execute(sql`ALTER TABLE ${table} ADD COLUMN extra DOUBLE`);
  expect(await grid.get('a=b', 2)).toEqual({ ...item(2, 'new'), extra: null });
  expect(await grid.sql(sql`SELECT id FROM ${table} ORDER BY id LIMIT ${1} OFFSET ${1n}`).toArray()).toEqual([
    { id: 1 },
  ]);
  expect(await grid.sql(sql`SELECT id FROM ${table} WHERE id > 9`).toArray()).toEqual([]);
  expect(await grid.sql(sql`SELECT 1 AS ${sql.name('x" FROM y --')}`).toArray()).toEqual([{ 'x" FROM y --': 1n }]);
});

recorded('counts rightly under a test of a column that has nulls', async ({ grid }) => {
  await grid.createContainer('sparse', { columns: { id: 'int32', v: 'int64' } });
  await grid.put(
    'sparse',
    times(30, (id) => ({ id, v: id % 3 === 0 ? null : id })),
  );
  expect(await grid.sql(sql`SELECT Count( * ) AS "count(*)" FROM sparse WHERE v < ${15}`).toArray()).toEqual([
    { 'count(*)': 10n },
  ]);
});

recorded('prepares a statement once, and runs it on what its table has become', async ({ grid, sqlFront }) => {
  const find = (id) => grid.sql(sql`SELECT * FROM reused WHERE id = ${id}`).toArray();
  await grid.createContainer('reused', ITEMS);
  await grid.put('reused', items(2));
  expect([await find(0), await find(1), await find(null)]).toEqual([[item(0)], [item(1)], []]);
  await grid.dropContainer('reused');
  await grid.createContainer('reused', { columns: { id: 'double' }, primaryKey: [] });
  await grid.put('reused', { id: 0.5 });
  expect([await find(0.5), sqlFront.count('sqlPrepare')]).toEqual([[{ id: 0.5 }], 1]);
});

real('leaves no more statements open on the server than it keeps for reuse', async ({ grid }) => {
  for (let at = 0; at < 400; at++) await grid.sql(sql`SELECT ${at} AS ${sql.name(`c${at % 200}`)}`).toArray();
  const [{ open }] = await grid.sql('SELECT COUNT(*) AS open FROM "#sqls"').toArray();
  expect(open).toBeLessThan(140);
});

recorded('gives each column a name of its own', async ({ grid }) => {
  const [row] = await grid.sql('SELECT 1 AS a, 2 AS a, 3 AS a_2, 4, 5 AS "__proto__"').toArray();
  expect(Object.entries(row)).toEqual([
    ['a', 1n],
    ['a_3', 2n],
    ['a_2', 3n],
    ['column4', 4n],
    ['__proto__', 5n],
  ]);
});

recorded('says what is wrong with a statement, and whether it may have run', async ({ grid }) => {
  await grid.createContainer('faults', ITEMS);
  await grid.put('faults', item(1));
  const cases = [
    [sql`SELEC ${1}`, 'SERVER_ERROR', 'Syntax error'],
    [sql`DELETE FROM absent WHERE id = ${1}`, 'UNKNOWN_TABLE', 'absent'],
    ['DELETE FROM faults WHERE txt = 1', 'UNKNOWN_COLUMN', 'txt'],
    ['CREATE TABLE faults (id INTEGER)', 'ALREADY_EXISTS', 'faults'],
    [sql`INSERT INTO faults VALUES (2, 'b'), (${1}, 'a')`, 'ALREADY_EXISTS', 'row exists', true],
    ['SELECT 1', 'SERVER_ERROR', 'use sql()'],
    [sql`DELETE FROM faults WHERE text = '${'a'}'`, 'INVALID_VALUE', 'inside quotes'],
    [sql`DELETE FROM faults WHERE id = ? OR id = ${1}`, 'INVALID_VALUE', 'not as ?'],
    [sql`DELETE FROM faults WHERE id = ${undefined}`, 'INVALID_VALUE', 'not undefined'],
    [sql`DELETE FROM faults LIMIT ${'1; --'}`, 'INVALID_VALUE', 'whole number'],
    [{ text: 'DELETE FROM faults' }, 'INVALID_VALUE', 'template or text'],
  ];
  for (const [statement, code, why, mayHaveRun = false] of cases) {
    const error = await failureOf(grid.execute(statement));
    expect
      .soft([error.code, error.mayHaveRun, error.message])
      .toEqual([code, mayHaveRun, expect.stringContaining(why)]);
    expect.soft(error.message).not.toContain('admin');
  }
  expect((await failureOf(grid.sql('DELETE FROM faults').toArray())).message).toContain('use execute()');
  expect(await grid.get('faults', 1)).toEqual(item(1));
  expect((await failureOf(grid.execute("CREATE USER ann IDENTIFIED BY BY 'hunter2'"))).message).not.toContain(
    'hunter2',
  );
});

recorded(
  'connects only when SQL is used, with a pool that shows in stats and events',
  async ({ grid, front, sqlFront }) => {
    await failureOf(grid.get('absent', 1));
    await grid.listContainers();
    expect([sqlFront.accepted, grid.stats().nodes.length]).toEqual([0, 1]);
    const created = [];
    grid.subscribe(({ type, node }) => type === 'created' && created.push(node));
    await grid.sql('SELECT 1').toArray();
    expect(grid.stats().nodes).toMatchObject([front, sqlFront].map(({ address }) => ({ node: address, size: 1 })));
    expect(created).toEqual([sqlFront.address]);
    await grid.close();
    await until(() => sqlFront.count('disconnect') === 1);
  },
);

recorded(
  'repeats a query whose reply is lost and a write that was refused, but no write that may have run',
  async ({ grid, sqlFront }) => {
    await grid.execute('CREATE TABLE once (id INTEGER)');
    void sqlFront.intercept('sqlUpdate', loseReply);
    expect(await failureOf(grid.execute(sql`INSERT INTO once VALUES (${1})`))).toMatchObject({
      code: 'CONNECTION_LOST',
      mayHaveRun: true,
    });
    void sqlFront.intercept('sqlUpdate', ({ answer }) => answer(failure(3, 10_008)));
    expect(await grid.execute('INSERT INTO once VALUES (2)')).toBe(1);
    void sqlFront.intercept('sqlQuery', loseReply);
    expect(await grid.sql('SELECT id FROM once ORDER BY id').toArray()).toEqual([{ id: 1 }, { id: 2 }]);
  },
);

real('names sqlPort when that is closed, or is the other port', async ({ grid, connect, front, standIn }) => {
  const closed = await connect({ sqlPort: await freePort() });
  await until(async () =>
    /ECONNREFUSED.*sqlPort/.test((await failureOf(closed.execute('DROP TABLE a', { timeoutMs: 300 }))).message),
  );
  expect(await closed.listContainers()).toEqual(await grid.listContainers());
  for (const sqlPort of [front.port, (await standIn()).port]) {
    const { message } = await failureOf((await connect({ sqlPort })).sql('SELECT 1').toArray());
    expect(message).toContain('sqlPort');
  }
});

let filled;
const fill = (grid) => (filled ??= grid.createContainer('many', ITEMS).then(() => grid.put('many', items(150_000))));

real('streams each of 150,000 rows once, and shares its connection meanwhile', async ({ connect, sqlFront }) => {
  const grid = await connect({ pool: { max: 1 } });
  await fill(grid);
  let next = 0;
  for await (const rows of grid.sql(sql`SELECT * FROM many WHERE id >= ${0} ORDER BY id`).pages()) {
    if (next === 0) expect(await grid.sql('SELECT 1 AS one').toArray()).toEqual([{ one: 1n }]);
    expect(rows).toEqual(items(rows.length, next));
    next += rows.length;
  }
  expect([next, sqlFront.count('sqlFetch') > 1, grid.stats().leases]).toEqual([150_000, true, 0]);
});

real('lets go of a stream that is left, aborted, cut or overtaken by close()', async ({ grid, sqlFront }) => {
  await fill(grid);
  const begin = async (options) => {
    const pages = grid.sql('SELECT * FROM many', options).pages()[Symbol.asyncIterator]();
    await pages.next();
    await until(() => grid.stats().pendingCalls === 0);
    expect(grid.stats().leases).toBe(1);
    return pages;
  };
  await (await begin()).return();
  await until(() => grid.stats().leases === 0 && sqlFront.count('sqlClose') === 1);
  const control = new AbortController();
  await begin({ signal: control.signal });
  control.abort();
  await until(() => grid.stats().leases === 0 && sqlFront.count('sqlClose') === 2);
  const cut = await begin();
  sqlFront.inject('reset');
  expect(await failureOf(all(cut))).toMatchObject({ code: 'CONNECTION_LOST' });
  await begin();
  await grid.close({ timeoutMs: 200_000 });
});

real('cancels a query on the server at a deadline or an abort', async ({ connect, sqlFront }) => {
  const grid = await connect({ pool: { max: 1 } });
  await fill(grid);
  const endless = sql`SELECT COUNT(*) FROM many a, many b WHERE a.id + b.id > ${0}`;
  const running = async () =>
    (await grid.sql('SELECT SQL FROM "#sqls"').toArray()).filter(({ SQL }) => SQL?.includes('many b')).length;
  const stopped = async (outcome) => {
    const reason = await outcome;
    await until(async () => grid.stats().leases === 0 && (await running()) === 0);
    return reason;
  };
  expect(await running()).toBe(0);
  expect(await stopped(failureOf(grid.sql(endless, { timeoutMs: 500 }).toArray()))).toMatchObject({
    code: 'CALL_TIMEOUT',
  });
  // When the cancel travels with the query, and when that is running.
  for (const waits of [false, true]) {
    const control = new AbortController();
    const outcome = failureOf(grid.sql(endless, { signal: control.signal }).toArray());
    if (waits) await until(running);
    control.abort('enough');
    expect(await stopped(outcome)).toBe('enough');
  }
  expect(sqlFront.accepted).toBe(1);
});

real('gives each of 2,000 concurrent statements its own answer', async ({ connect, server }) => {
  const grid = await connect({ ...server.options, pool: { acquireTimeoutMs: 30_000 } });
  const answers = await Promise.all(times(2000, (at) => grid.sql(sql`SELECT ${String(at)} AS v`).toArray()));
  expect(answers).toEqual(times(2000, (at) => [{ v: String(at) }]));
});

import { PreciseDate, tql } from 'millpond/griddb';
import { expect, onTestFinished } from 'vitest';
import { failureOf } from '../support/common.js';
import { atDistance } from '../support/distance.js';
import { until } from '../support/loopback.js';
import { seeded } from '../support/random.js';
import { runScript } from '../support/script.js';
import { all, griddbTests } from './harness.js';
import { byId, EVERY_TYPE, ITEMS, item, items } from './samples.js';
import { LOGIN } from './server.js';
import { loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('queries');
const idsOf = (rows) => rows.map(({ id }) => id).sort((a, b) => a - b);

/** Each type's values, in rising order. */
const LADDERS = {
  bool: [false, true],
  int8: [-128, 0, 127],
  int32: [-(2 ** 31), -1, 2 ** 31 - 1],
  int64: [-(2n ** 63n), -(2n ** 53n) - 1n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n],
  float: [-Infinity, Math.fround(-0.1), 2 ** -149, Math.fround(0.1), Infinity],
  double: [-Infinity, -Number.MAX_VALUE, -1e-300, 0, Number.MIN_VALUE, 0.1, 2 ** 53, 1e21, Infinity],
  string: ['', "'", 'A', 'a', 'a ', 'é', '水', '\uffee', '🌊'],
  binary: [Buffer.of(), Buffer.of(0), Buffer.of(255)],
  timestamp: [new Date(0), new Date(1), new Date(253_402_300_799_999)],
  micros: [new Date(5), new PreciseDate(5, 1000), new Date(6)],
  nanos: [new Date(5), new PreciseDate(5, 1), new PreciseDate(5, 251), new PreciseDate(5, 1000)],
};
const TESTS = { gt: (a, b) => a > b, gte: (a, b) => a >= b, lt: (a, b) => a < b, lte: (a, b) => a <= b };

/** As a key, the column is searched through its index. */
function searchesEveryType(asKey) {
  return async ({ grid }) => {
    for (const [kind, ladder] of Object.entries(LADDERS)) {
      if (asKey && /bool|int8|float|double|binary/.test(kind)) continue;
      const name = `where_${kind}_${asKey}`;
      const columns = { id: 'int32', value: EVERY_TYPE[kind] };
      await grid.createContainer(name, { columns, primaryKey: [asKey ? 'value' : 'id'] });
      const [ids, nulls] = [[...ladder.keys()], asKey ? [] : [99]];
      await grid.put(name, [...ladder.map((value, id) => ({ id, value })), ...nulls.map((id) => ({ id }))]);
      const cases = [
        ...ladder.map((value, id) => [value, [id]]),
        ...Object.entries(TESTS).flatMap(([test, passes]) =>
          ladder.map((value, at) => [{ [test]: value }, ids.filter((id) => passes(id, at))]),
        ),
        [{ gt: ladder[0], lte: ladder[1] }, [1]],
        [{ in: ladder.slice(1) }, ids.slice(1)],
        [{ in: Array(1001).fill(ladder[1]) }, [1]],
        [{ in: [] }, []],
        [null, nulls],
        [{ not: null }, ids],
      ];
      for (const [value, wanted] of cases) {
        expect
          .soft({ kind, value, ids: idsOf(await grid.search(name, { value })) })
          .toEqual({ kind, value, ids: wanted });
      }
    }
  };
}
recorded('searches a column of every type with every test', searchesEveryType(false));
real('searches a key of every type with every test', searchesEveryType(true));

recorded('searches with columns and a limit', async ({ grid }) => {
  await grid.createContainer('picked', { columns: { ...ITEMS.columns, data: 'binary', list: 'int8[]' } });
  const rows = items(6).map((row) => ({ ...row, data: Buffer.of(row.id % 2), list: row.id === 5 ? [] : null }));
  await grid.put('picked', rows);
  const found = (where, limit) => grid.search('picked', where, { columns: ['id'], limit });
  expect(await found({ id: { gte: 2 } }, 2)).toEqual([{ id: 2 }, { id: 3 }]);
  expect(await found({ data: Buffer.of(1) }, 2)).toEqual([{ id: 1 }, { id: 3 }]);
  expect(await found({ list: { not: null } })).toEqual([{ id: 5 }]);
  expect(await found({}, 0)).toEqual([]);
  expect(await failureOf(found({ id: undefined }))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(await failureOf(found({ 'id = 1 or id': 2 }))).toMatchObject({ code: 'UNKNOWN_COLUMN' });
});

real('searches for any of 10,000 values', async ({ grid }) => {
  await grid.createContainer('listed', ITEMS);
  await grid.put('listed', items(100, 9950));
  const wanted = items(10_000);
  for (const column of ['id', 'text']) {
    const where = { [column]: { in: wanted.map((row) => row[column]) } };
    expect(byId(await grid.search('listed', where))).toEqual(items(50, 9950));
    expect(await grid.search('listed', where, { limit: 7 })).toHaveLength(7);
    expect(await grid.transaction('listed', (tx) => tx.search(where))).toHaveLength(50);
  }
});

real('searches and streams more than the server has memory to send at once', async ({ connect, server }) => {
  const grid = await connect({ nodes: [server.address] });
  const perColumn = (value) => Object.fromEntries(['a', 'b', 'c', 'd', 'e', 'f'].map((name) => [name, value]));
  await grid.createContainer('bulky', { columns: { id: 'int32', ...perColumn('string') } });
  const texts = perColumn('x'.repeat(30_000));
  await grid.put(
    'bulky',
    items(900).map(({ id }) => ({ id, ...texts })),
  );
  expect(await grid.search('bulky', { id: { gte: 10 } }, { columns: ['id'] })).toHaveLength(890);
  let next = 900;
  for await (const { id } of grid.query('bulky', 'select * order by id desc')) expect(id).toBe(--next);
  expect(next).toBe(0);
  await grid.dropContainer('bulky');
});

const AWKWARD = [
  "'",
  "''",
  "' or ''='",
  "x' --",
  '\\',
  "\\' or 1=1 --",
  '"',
  '/*',
  '*/',
  ';',
  '\n',
  '%',
  '`',
  '’',
  '?',
];

function findsEachText(name, texts) {
  return async ({ grid }) => {
    await grid.createContainer(name, ITEMS);
    const rows = [...new Set(texts)].map((text, id) => item(id, text));
    await grid.put(name, rows);
    for (const row of rows) expect(await all(grid.query(name, tql`select * where text = ${row.text}`))).toEqual([row]);
  };
}
recorded('keeps awkward text as text', findsEachText('awkward', AWKWARD));
const random = seeded(5);
const jumble = () => Array.from({ length: 1 + random.below(5) }, () => random.pick(AWKWARD)).join('');
real('keeps any jumble of it as text', findsEachText('jumbled', Array.from({ length: 500 }, jumble)));

recorded('keeps numbers, booleans and columns from changing a query', async ({ grid }) => {
  await grid.createContainer('quoted', { columns: { id: 'int32', Select: 'bool' } });
  await grid.put('quoted', [
    { id: 5, Select: true },
    { id: 6, Select: false },
  ]);
  const ids = async (query) => idsOf(await all(grid.query('quoted', query)));
  expect(await ids(tql`select * where id=5-${-1}`)).toEqual([6]);
  expect(await ids(tql`select * where id=5-${-1n}`)).toEqual([6]);
  expect(await ids(tql`select * where ${tql.column('Select')} and ${true}`)).toEqual([5]);
  expect(await ids(tql`select * where ${tql`id > ${0} -- any`} and id < ${6} limit ${5}`)).toEqual([5]);
  const refusals = [
    [tql`select * where id = '${'5'}'`, 'INVALID_VALUE', 'inside quotes'],
    [tql`select * -- ${'\n where id = 5'}`, 'INVALID_VALUE', 'inside quotes or a comment'],
    [tql`select * where id = ${undefined}`, 'INVALID_VALUE', 'not undefined'],
    [tql`select * where id = ${'\0'}`, 'INVALID_VALUE', 'NUL'],
    [tql`select * where ${tql.column('id" or "id')} = 1`, 'UNKNOWN_COLUMN', 'has no column'],
    ['select id', 'SERVER_ERROR', 'TQ_SYNTAX_ERROR'],
  ];
  for (const [query, code, why] of refusals) {
    expect(await failureOf(ids(query))).toMatchObject({ code, message: expect.stringContaining(why) });
  }
});

recorded('gives aggregates and plans', async ({ grid }) => {
  await grid.createContainer('sums', {
    type: 'timeSeries',
    columns: { time: 'timestamp', n: 'int64', x: 'float', small: 'int32' },
  });
  await grid.put(
    'sums',
    [1, 2, 3].map((n) => ({ time: new Date(n * 1000), n: 2n ** 60n + BigInt(n), x: n / 2, small: 2 ** 30 })),
  );
  const wanted = {
    'count(*)': 3n,
    'max(n)': 2n ** 60n + 3n,
    'avg(x)': 1,
    'min(x)': 0.5,
    'min(time)': new Date(1000),
    'max(x) where x > 9': null,
  };
  for (const [text, value] of Object.entries(wanted)) {
    expect(await all(grid.query('sums', `select ${text}`))).toEqual([{ value }]);
  }
  const before = await all(grid.query('sums', tql`select time_prev(*, ${new Date(2500)})`));
  expect(before).toMatchObject([{ time: new Date(2000) }]);
  const sampled = tql`select time_sampling(x, ${new Date(1000)}, ${new Date(2000)}, 500, millisecond)`;
  expect((await all(grid.query('sums', sampled))).map(({ x }) => x)).toEqual([0.5, 0.75, 1]);
  expect((await all(grid.query('sums', 'explain select *')))[0]).toMatchObject({ id: 0, type: expect.any(String) });
});

for (const type of ['collection', 'timeSeries']) {
  recorded(`adds up a ${type} without wrapping or losing digits`, async ({ grid }) => {
    const name = `totals_${type}`;
    const columns = {
      time: 'timestamp',
      v: 'int32',
      low: { type: 'int32', nullable: false },
      n: 'int64',
      x: 'float',
      b: 'int8',
    };
    await grid.createContainer(name, { type, columns });
    const row = (at) => ({
      time: new Date(at),
      v: 2 ** 31 - 1,
      low: -(2 ** 31),
      n: 2n ** 63n - 1n,
      x: at === 1 ? 2 ** 24 : 1,
      b: 127,
    });
    await grid.put(name, [row(1), row(2), row(3), { time: new Date(4), low: 0 }]);
    const wanted = [
      ['select sum(v)', 6_442_450_941],
      [`/* all */ SELECT Sum ( "v" ) FROM ${name} -- none`, 6_442_450_941],
      ['select sum(V) where time > TO_TIMESTAMP_MS(1)', 4_294_967_294],
      ['select sum(v) where time = TO_TIMESTAMP_MS(1) or time > TO_TIMESTAMP_MS(2) limit 1', 4_294_967_294],
      ['select sum(v) where v < 0', null],
      ['select sum(low)', -3 * 2 ** 31],
      ['select sum(b)', 381],
      ['select sum(n)', 3n * (2n ** 63n - 1n)],
      ['select sum(x)', 2 ** 24 + 2],
      ['select avg(v)', 2 ** 31 - 1],
      ['select avg(low) limit 1', -3 * 2 ** 29],
      ['select avg(n)', 2 ** 63],
    ];
    for (const [query, value] of wanted) {
      expect.soft({ query, rows: await grid.query(name, query).toArray() }).toEqual({ query, rows: [{ value }] });
    }
    expect(await grid.query(name, tql`select sum(${tql.column('v')})`).toArray()).toEqual([{ value: 6_442_450_941 }]);
  });
}

real("adds up a transaction's own rows, and goes on to commit them", async ({ grid }) => {
  await grid.createContainer('pending', { columns: { id: 'int32', v: 'int32' } });
  const sums = await grid.transaction('pending', async (tx) => {
    const before = await tx.query('select sum(v)').toArray();
    await tx.put([1, 2, 3].map((id) => ({ id, v: 2 ** 31 - 1 })));
    return [before, await tx.query('select sum(v)').toArray()].flat();
  });
  expect([sums, await grid.count('pending', {})]).toEqual([[{ value: null }, { value: 6_442_450_941 }], 3]);
});

recorded('finds a stored NaN in no range', async ({ grid }) => {
  await grid.createContainer('nan', { columns: { id: 'int32', f: 'float', d: 'double' } });
  await grid.put(
    'nan',
    [NaN, Infinity, 1, -1].map((value, id) => ({ id, f: value, d: value })),
  );
  const cases = [
    [{ gte: 0 }, [1, 2]],
    [{ gt: 1 }, [1]],
    [{ gt: Infinity }, []],
    [{ lte: Infinity }, [1, 2, 3]],
    [{ not: null }, [0, 1, 2, 3]],
  ];
  for (const column of ['f', 'd']) {
    for (const [test, ids] of cases) {
      expect(idsOf(await grid.search('nan', { [column]: test }))).toEqual(ids);
      expect(await grid.count('nan', { [column]: test })).toBe(ids.length);
    }
  }
});

recorded('names the container, column and key of a cell that cannot be read', async ({ grid, front }) => {
  await grid.createContainer('garbled', {
    columns: { site: 'string', id: 'int32', text: 'string' },
    primaryKey: ['site', 'id'],
  });
  // As a client in C may, which takes any bytes for text.
  front.onRequest = ({ statement, bytes }) => {
    if (statement === 'put') bytes[bytes.indexOf('caf?') + 3] = 0xe9;
  };
  await grid.put('garbled', [
    { site: 'a', id: 7, text: 'caf?' },
    { site: 'a', id: 8, text: 'tea' },
  ]);
  const message = `container "garbled": column "text" of the row { site: 'a', id: 7 } cannot be read: the stored text is not UTF-8`;
  expect(await failureOf(grid.search('garbled', {}))).toMatchObject({ code: 'INVALID_VALUE', message });
  const [bad, good] = await Promise.allSettled([7, 8].map((id) => grid.get('garbled', { site: 'a', id })));
  expect([bad.reason.message, good.value.text]).toEqual([message, 'tea']);
});

recorded('refuses an unknown option on every call', async ({ grid }) => {
  const options = { timeout: 1 };
  const calls = [
    grid.createContainer('typo', ITEMS, options),
    grid.dropContainer('typo', options),
    grid.listContainers(options),
    grid.describeContainer('typo', options),
    grid.put('typo', item(1), options),
    grid.putMany({ typo: item(1) }, options),
    grid.remove('typo', 1, options),
    grid.get('typo', 1, options),
    grid.getMany('typo', [1], options),
    grid.search('typo', {}, options),
    grid.count('typo', {}, options),
    grid.query('typo', 'select *', options).toArray(),
    grid.queryMany(['typo'], 'select *', options),
    grid.sql('SELECT 1', options).toArray(),
    grid.execute('DROP TABLE typo', options),
    grid.transaction('typo', () => {}, options),
  ];
  const errors = await Promise.all(calls.map(failureOf));
  expect(errors.map(({ code, message }) => [code, message.includes('timeoutMs')])).toEqual(
    calls.map(() => ['INVALID_OPTION', true]),
  );
});

recorded('works where code may not be generated', async ({ front, sqlFront }) => {
  const source = `
    import { connectGridDB } from 'millpond/griddb';
    const grid = await connectGridDB(${JSON.stringify({ nodes: front.address, sqlPort: sqlFront.port, ...LOGIN })});
    await grid.createContainer('hardened', ${JSON.stringify(ITEMS)});
    await grid.put('hardened', { id: 1, text: 'a' });
    console.log(JSON.stringify([await grid.get('hardened', 1), ...(await grid.sql('SELECT * FROM hardened').toArray())]));`;
  const output = await runScript(source, { env: { NODE_OPTIONS: '--disallow-code-generation-from-strings' } });
  expect(JSON.parse(output)).toEqual([item(1, 'a'), item(1, 'a')]);
});

recorded('treats times as UTC whatever the zone of the process', async ({ grid, front }) => {
  await grid.createContainer('zoned', { type: 'timeSeries', columns: { time: 'timestamp' } });
  const source = `
    import { connectGridDB, tql } from 'millpond/griddb';
    const grid = await connectGridDB(${JSON.stringify({ nodes: front.address, ...LOGIN })});
    const time = new Date(2026, 0, 1);
    await grid.put('zoned', { time });
    for await (const row of grid.query('zoned', tql\`select * where time = \${time}\`)) console.log(row.time);`;
  expect(await runScript(source, { env: { TZ: 'Asia/Tokyo' } })).toBe('2025-12-31T15:00:00.000Z');
  expect(await all(grid.query('zoned', "select * where time = TIMESTAMP('2025-12-31T15:00:00Z')"))).toHaveLength(1);
});

recorded('pages a result across a lost socket, and frees one that is left', async ({ grid, front }) => {
  await grid.createContainer('paged', { columns: { id: 'int32', data: 'binary' } });
  const rows = Array.from({ length: 120 }, (_, id) => ({ id, data: Buffer.of(id) }));
  await grid.put('paged', rows);
  const query = 'select * order by id desc';
  void front.intercept('fetch', loseReply);
  const pages = await all(grid.query('paged', query).pages());
  expect(pages.length).toBeGreaterThan(2);
  expect(pages.flat()).toEqual(rows.toReversed());
  for await (const row of grid.query('paged', query)) if (row.id === 119) break;
  await until(() => front.count('closeResult') === 1 && grid.stats().leases === 0);
});

recorded('says so when the server has let go of a result whose last page was lost', async ({ grid, front }) => {
  await grid.createContainer('lastPage', { columns: { id: 'int32', data: 'binary' } });
  await grid.put(
    'lastPage',
    Array.from({ length: 20 }, (_, id) => ({ id })),
  );
  void front.intercept('fetch', loseReply);
  await expect(all(grid.query('lastPage', 'select * order by id'))).rejects.toThrow('no longer holds');
});

real('streams 100,000 rows each once, skipping those removed meanwhile', async ({ grid }) => {
  await grid.createContainer('many', ITEMS);
  await grid.put('many', items(100_000));
  let left = 100_000;
  for (const query of ['select *', 'select * where id >= 0', 'select * order by id']) {
    const [seen, gone] = [[], items(50, left - 30_000).map(({ id }) => id)];
    let pages = 0;
    for await (const page of grid.query('many', query).pages()) {
      if (pages++ === 0) await grid.remove('many', gone);
      for (const { id } of page) seen.push(id);
    }
    left -= gone.length;
    expect([seen.length, new Set(seen).size, pages > 5]).toEqual([left, left, true]);
  }
});

real('streams 5 MB in at most five round trips', async ({ grid, connect, server }) => {
  await grid.createContainer('distant', ITEMS);
  await grid.put('distant', items(125_000));
  const far = atDistance(200);
  onTestFinished(() => far.close());
  const distant = await connect({ nodes: [await far.proxy(server.port)], pool: { validateAfterIdleMs: Infinity } });
  await distant.get('distant', 1);
  for (const query of ['select *', 'select * where id >= 0']) {
    const trips = await far.roundTrips(async () =>
      expect(await distant.query('distant', query).toArray()).toHaveLength(125_000),
    );
    expect(trips).toBeLessThanOrEqual(5);
  }
});

recorded('ends a stream with the reason of its signal', async ({ grid, front }) => {
  await grid.createContainer('stopped', ITEMS);
  const control = new AbortController();
  void front.intercept('query', () => control.abort('enough'));
  expect(await failureOf(all(grid.query('stopped', 'select *', { signal: control.signal })))).toBe('enough');
});

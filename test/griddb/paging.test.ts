import { inspect } from 'node:util';
import { expect } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { seeded } from '../support/random.js';
import { griddbTests } from './harness.js';
import { ITEMS, item, items, KEYLESS } from './samples.js';

const { recorded, real } = griddbTests('paging');

async function pagesOf(search, limit) {
  const pages = [await search({ limit })];
  while (pages.at(-1).length === limit) pages.push(await search({ limit, after: pages.at(-1).at(-1) }));
  return pages;
}

recorded('pages by a key in its order, whatever the order of writing', async ({ grid, sqlFront }) => {
  await grid.createContainer('numbers', ITEMS);
  await grid.put('numbers', items(7).toReversed());
  expect(await pagesOf((page) => grid.search('numbers', {}, page), 3)).toEqual([items(3), items(3, 3), [item(6)]]);
  expect(await grid.search('numbers', {}, { after: undefined })).toEqual(items(7));
  expect(await grid.search('numbers', { id: { in: [6, 1, 4] } }, { after: 1 })).toEqual([item(4), item(6)]);
  expect(await failureOf(grid.search('numbers', {}, { after: 'one' }))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(sqlFront.accepted).toBe(0);
});

recorded('pages by text through SQL, with the arrays that SQL cannot read', async ({ grid, sqlFront }) => {
  await grid.createContainer('Words', { columns: { word: 'string', sizes: 'int8[]' } });
  const rows = ['', "'", 'Z', 'a', 'é', '\uffee', '🌊'].map((word) => ({ word, sizes: [word.length] }));
  await grid.put('words', rows.toReversed());
  expect(await grid.search('words', {}, { limit: 2 })).toEqual(rows.slice(0, 2));
  expect(await grid.transaction('words', (tx) => tx.search({}, { after: 'Z', limit: 2 }))).toEqual(rows.slice(3, 5));
  expect(sqlFront.accepted).toBe(0);
  expect((await pagesOf((page) => grid.search('words', {}, page), 2)).flat()).toEqual(rows);
  expect(await grid.search('words', {}, { after: '\uffee', columns: ['word'] })).toEqual([{ word: '🌊' }]);
  expect(sqlFront.accepted).toBe(1);
});

recorded("needs no SQL to page within one value of a key's text column", async ({ grid, sqlFront }) => {
  await grid.createContainer('sites', { columns: { text: 'string', id: 'int32' }, primaryKey: ['text', 'id'] });
  const rows = ['a', 'b', 'c'].flatMap((text) => times(3, (id) => item(id, text)));
  await grid.put('sites', rows.toReversed());
  expect((await pagesOf((page) => grid.search('sites', { text: 'b' }, page), 2)).flat()).toEqual(rows.slice(3, 6));
  expect(sqlFront.accepted).toBe(0);
});

recorded('takes a limit, but no after, on a container without a key', async ({ grid }) => {
  await grid.createContainer('log', KEYLESS);
  await grid.put('log', items(3));
  expect(await grid.search('log', {}, { limit: 2 })).toHaveLength(2);
  expect(await failureOf(grid.search('log', {}, { after: item(1) }))).toMatchObject({ code: 'INVALID_OPTION' });
});

recorded('counts on the server, but for tests that only the client can apply', async ({ grid, front }) => {
  await grid.createContainer('counted', ITEMS);
  await grid.put('counted', items(120));
  const counts = [{}, { id: { gte: 100 } }, { id: { in: times(70, (at) => 2 * at) } }, { id: { in: [] } }];
  for (const [at, where] of counts.entries()) expect(await grid.count('counted', where)).toBe([120, 20, 60, 0][at]);
  expect(front.exchanges.filter(({ bytes }) => bytes.includes('select * where'))).toEqual([]);
  expect(await grid.count('counted', { text: { gte: 'item 9' } })).toBe(11);
});

real('stops reading, and frees the result, once a test of ours has filled the page', async ({ grid, front }) => {
  await grid.createContainer('sifted', ITEMS);
  await grid.put('sifted', items(20_000));
  expect(await grid.search('sifted', { text: { gte: 'item 5' } }, { limit: 2 })).toEqual([item(5), item(6)]);
  await until(() => front.count('closeResult') === 1);
  expect(front.count('fetch')).toBe(0);
});

/** Each type's name in SQL, and its values in rising order. */
const TYPES = {
  int32: ['INTEGER', [-(2 ** 31), -7, -1, 0, 1, 2, 3, 50, 2 ** 31 - 1]],
  int64: ['LONG', [-(2n ** 63n), -1n, 0n, 5n, 2n ** 53n, 2n ** 53n + 1n, 2n ** 63n - 1n]],
  string: ['STRING', ['', ' ', "'", 'A', 'a', 'a ', 'ab', 'b', 'é', '\uffee', '🌊']],
  timestamp: ['TIMESTAMP', [0, 1, 1000, 86_400_000, 1e9, 3e9].map((ms) => new Date(ms))],
  double: ['DOUBLE', [-Infinity, -1.5, 0, 0.1, 2, Infinity]],
  bool: ['BOOL', [false, true]],
};
const KEY_TYPES = ['int32', 'int64', 'string', 'timestamp'];
const TESTS = { gt: (a, b) => a > b, gte: (a, b) => a >= b, lt: (a, b) => a < b, lte: (a, b) => a <= b };

/** In the model a cell is its value's rank, null, or NaN. */
async function randomTable(grid, random, name) {
  const keyTypes = times(1 + random.below(3), () => random.pick(KEY_TYPES));
  const types = [...keyTypes, ...times(2, () => random.pick(Object.keys(TYPES)))];
  const primaryKey = keyTypes.map((_, at) => `c${at}`);
  const kind = random.pick(['collection', 'indexed', 'arrays', 'hashed', 'ranged']);
  if (kind === 'hashed' || kind === 'ranged') {
    const columns = types.map((type, at) => `c${at} ${TYPES[type][0]}`).join(', ');
    const time = keyTypes.indexOf('timestamp');
    const by =
      kind === 'ranged' && time >= 0
        ? `RANGE (c${time}) EVERY (1, DAY)`
        : `HASH (${random.pick(primaryKey)}) PARTITIONS 3`;
    await grid.execute(`CREATE TABLE ${name} (${columns}, PRIMARY KEY (${primaryKey.join()})) PARTITION BY ${by}`);
  } else {
    const columns = {
      ...Object.fromEntries(types.map((type, at) => [`c${at}`, type])),
      ...(kind === 'arrays' && { list: 'int8[]' }),
    };
    const type = keyTypes.join() === 'timestamp' ? 'timeSeries' : 'collection';
    await grid.createContainer(name, { type, columns, primaryKey });
    if (kind === 'indexed') await grid.execute(`CREATE INDEX i ON ${name} (c${keyTypes.length})`);
  }
  const rank = (at) => random.below(TYPES[types[at]][1].length);
  const valueOf = (at, cell) => (cell === null || Number.isNaN(cell) ? cell : TYPES[types[at]][1][cell]);
  const rowOf = (cells) => ({
    ...Object.fromEntries(cells.map((cell, at) => [`c${at}`, valueOf(at, cell)])),
    ...(kind === 'arrays' && { list: [1] }),
  });
  const odd = (type) => (type === 'double' && random() < 0.5 ? NaN : null);
  const written = times(80, () =>
    types.map((type, at) => (at >= keyTypes.length && random() < 0.2 ? odd(type) : rank(at))),
  );
  await grid.put(name, written.map(rowOf));
  const compare = (a, b) => keyTypes.reduce((order, _, at) => order || a[at] - b[at], 0);
  const stored = [...new Map(written.map((cells) => [cells.slice(0, keyTypes.length).join(), cells])).values()].sort(
    compare,
  );
  return {
    about: `${kind} ${types.join()} with a key of ${keyTypes.length}`,
    types,
    stored,
    compare,
    rank,
    valueOf,
    rowOf,
  };
}

function randomTest(random, { rank, valueOf }, at) {
  const [one, some] = [rank(at), times(random.below(5), () => rank(at))];
  const test = random.pick(Object.keys(TESTS));
  return random.pick([
    [valueOf(at, one), (cell) => cell === one],
    [{ [test]: valueOf(at, one) }, (cell) => cell !== null && TESTS[test](cell, one)],
    [{ [test]: valueOf(at, one) }, (cell) => cell !== null && TESTS[test](cell, one)],
    [{ in: some.map((cell) => valueOf(at, cell)) }, (cell) => some.includes(cell)],
    [null, (cell) => cell === null],
    [{ not: null }, (cell) => cell !== null],
  ]);
}

real('agrees with a plain model on the pages and counts of random tables', async ({ connect, server }) => {
  const grid = await connect(server.options);
  const random = seeded(Number(process.env.SEED ?? 16));
  for (let round = 0; round < Number(process.env.ROUNDS ?? 40); round++) {
    const name = `random${round}`;
    const table = await randomTable(grid, random, name);
    for (let left = 12; left > 0; left--) {
      const tests = [...table.types.keys()]
        .filter(() => random() < 0.3)
        .map((at) => [at, ...randomTest(random, table, at)]);
      const where = Object.fromEntries(tests.map(([at, test]) => [`c${at}`, test]));
      const matching = table.stored.filter((cells) => tests.every(([at, , passes]) => passes(cells[at])));
      const [limit, start] = [1 + random.below(25), table.types.map((_, at) => table.rank(at))];
      const asked = { table: table.about, where, limit, after: table.rowOf(start) };
      expect(
        {
          ...asked,
          count: await grid.count(name, where),
          pages: (await pagesOf((page) => grid.search(name, where, page), limit)).flat(),
          rest: await grid.search(name, where, { after: asked.after }),
        },
        inspect(asked, { depth: 9 }),
      ).toEqual({
        ...asked,
        count: matching.length,
        pages: matching.map(table.rowOf),
        rest: matching.filter((cells) => table.compare(cells, start) > 0).map(table.rowOf),
      });
    }
    const rows = table.stored.map(table.rowOf);
    expect(await grid.getMany(name, rows)).toEqual(rows);
    await grid.dropContainer(name);
  }
});

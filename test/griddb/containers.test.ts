import { expect, it } from 'vitest';
import { connectGridDB } from 'millpond/griddb';
import { Container } from '../../src/griddb/routing/container.js';
import { failureOf } from '../support/common.js';
import { all, griddbTests } from './harness.js';
import { byId, EDGE_ROWS, EVERY_TYPE, ITEMS, item, items, KEYLESS } from './samples.js';
import { LOGIN } from './server.js';
import { loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('containers');

recorded('creates, lists, describes and drops containers', async ({ grid }) => {
  const series = { time: 'timestamp', value: { type: 'double', nullable: false } };
  await grid.createContainer('Life.Series', { type: 'timeSeries', columns: series });
  const names = ['life-a/b=c', 'life@19', 'lifeLongerName@Site_B'];
  for (const name of names) await grid.createContainer(name, ITEMS);
  expect(await grid.listContainers()).toEqual(['Life.Series', ...names]);
  const { name, ...definition } = await grid.describeContainer('LIFE.series');
  expect(name).toBe('Life.Series');
  expect(definition).toEqual({
    type: 'timeSeries',
    columns: { time: { type: 'timestamp', nullable: false, precision: 3 }, value: series.value },
    primaryKey: ['time'],
  });
  await grid.createContainer('copy', definition);
  expect(await grid.describeContainer('copy')).toEqual({ name: 'copy', ...definition });
  for (const one of [name, 'copy', ...names]) await grid.dropContainer(one);
  expect(await grid.listContainers()).toEqual([]);
  expect(await failureOf(grid.dropContainer('copy'))).toMatchObject({ code: 'UNKNOWN_TABLE' });
});

recorded('refuses a name that is taken, unless told ifNotExists', async ({ grid }) => {
  await grid.createContainer('taken', ITEMS);
  expect(await failureOf(grid.createContainer('TAKEN', ITEMS))).toMatchObject({ code: 'ALREADY_EXISTS' });
  await grid.createContainer('taken', { columns: { other: 'string' }, ifNotExists: true });
  expect(Object.keys((await grid.describeContainer('taken')).columns)).toEqual(['id', 'text']);
});

real('lets many clients create one container with ifNotExists', async ({ connect }) => {
  const clients = await Promise.all(Array.from({ length: 8 }, () => connect()));
  const write = async (client, id) => {
    await client.createContainer('raced', { ...ITEMS, ifNotExists: true });
    await client.put('raced', item(id));
  };
  await Promise.all(clients.map(write));
  expect(byId(await clients[0].search('raced', {}))).toEqual(items(8));
});

recorded('finishes a create or a drop whose reply was lost', async ({ grid, front }) => {
  await Promise.all([front.intercept('create', loseReply), grid.createContainer('lossy', ITEMS)]);
  await Promise.all([front.intercept('drop', loseReply), grid.dropContainer('lossy')]);
  expect(front.count('drop')).toBe(1);
  expect(await failureOf(grid.get('lossy', 1))).toMatchObject({ code: 'UNKNOWN_TABLE' });
});

recorded('names the nearest container or column to a misspelt one', async ({ grid }) => {
  await grid.createContainer('spelling', ITEMS);
  const noContainer = await failureOf(grid.put('speling', item(1)));
  expect(noContainer).toMatchObject({ code: 'UNKNOWN_TABLE', mayHaveRun: false });
  expect(noContainer.message).toContain('did you mean "spelling"');
  const noColumn = await failureOf(grid.put('spelling', { id: 1, txet: '' }));
  expect([noColumn.code, noColumn.message]).toEqual(['UNKNOWN_COLUMN', expect.stringContaining('did you mean "text"')]);
});

recorded('reads back every type as it was written', async ({ grid, connect }) => {
  await grid.createContainer('types', { columns: EVERY_TYPE });
  await grid.put('types', EDGE_ROWS);
  expect(await grid.search('types', {})).toStrictEqual(EDGE_ROWS);
  for (const row of EDGE_ROWS) expect(await grid.get('types', row.id)).toStrictEqual(row);
  const textual = await connect({ int64: 'string' });
  expect(await textual.get('types', 2)).toMatchObject({
    int64: '9223372036854775807',
    int64s: ['-9223372036854775808', '9223372036854775807', '9007199254740993'],
  });
});

recorded('reads back null, then a value, then null', async ({ grid }) => {
  await grid.createContainer('nulls', { columns: EVERY_TYPE });
  for (const row of [EDGE_ROWS[3], EDGE_ROWS[0], { id: 0 }]) {
    await grid.put('nulls', { ...row, id: 0 });
    expect(await grid.get('nulls', 0)).toStrictEqual({ ...EDGE_ROWS[3], ...row, id: 0 });
  }
});

recorded('gets and removes by every kind of key', async ({ grid }) => {
  const key = { a: 'Ünï', b: -5, c: 2n ** 60n + 1n, d: new Date(86_400_000), e: EDGE_ROWS[2].nanos };
  const columns = { a: 'string', b: 'int32', c: 'int64', d: 'timestamp', e: EVERY_TYPE.nanos, value: 'bool' };
  for (const primaryKey of [['a'], ['b'], ['c'], ['d'], ['e'], ['c', 'b'], ['b', 'a', 'e']]) {
    const name = `key_${primaryKey.join('')}`;
    const given = primaryKey.length === 1 ? key[primaryKey[0]] : key;
    await grid.createContainer(name, { columns, primaryKey });
    await grid.put(name, { ...key, value: true });
    expect(await grid.get(name, given)).toStrictEqual({ ...key, value: true });
    expect([await grid.remove(name, given), await grid.remove(name, given)]).toEqual([true, false]);
    expect(await grid.get(name, given)).toBeUndefined();
  }
});

recorded('keeps equal rows apart in a container with no key', async ({ grid }) => {
  await grid.createContainer('bag', KEYLESS);
  await grid.put('bag', [item(1), item(1)]);
  expect(await grid.search('bag', {})).toEqual([item(1), item(1)]);
  expect((await failureOf(grid.get('bag', 1))).message).toContain('has no key');
});

real('stores a 20 MB blob and a row of 1,024 columns', async ({ grid }) => {
  const row = { id: 1, data: Buffer.alloc(20e6, 'abcdefg') };
  await grid.createContainer('blobs', { columns: { id: 'int32', data: 'binary' } });
  await grid.put('blobs', row);
  expect((await grid.get('blobs', 1)).data.equals(row.data)).toBe(true);
  const wide = (value) => Object.fromEntries(Array.from({ length: 1024 }, (_, at) => [`c${at}`, value(at)]));
  await grid.createContainer('wide', { columns: wide((at) => (at % 2 ? 'string' : 'int32')) });
  const sparse = wide((at) => (at % 3 ? null : at % 2 ? String(at) : at));
  await grid.put('wide', sparse);
  expect(await grid.get('wide', 0)).toEqual(sparse);
});

recorded('refuses a value that would not come back as it was given', async ({ grid, front }) => {
  await grid.createContainer('strict', { columns: EVERY_TYPE });
  const misfits = {
    int32: 2 ** 32 + 9,
    int64: 2 ** 53,
    string: 'a\0b',
    strings: ['a\0b'],
    timestamp: new Date(-1),
    micros: EDGE_ROWS[2].nanos,
    int8s: [1, null],
  };
  for (const [column, value] of Object.entries(misfits)) {
    const { code, message } = await failureOf(grid.put('strict', { id: 1, [column]: value }));
    expect([code, message]).toEqual(['INVALID_VALUE', expect.stringContaining(`column "${column}"`)]);
  }
  expect(front.count('put')).toBe(0);
});

recorded('says that a geometry column is not supported, and can still drop it', async ({ grid, redefine }) => {
  await redefine('shapes', { columns: { id: 'int32', outline: 'binary' } }, (request) => {
    request[request.indexOf('outline') + 'outline'.length] = 9;
  });
  const { code, message } = await failureOf(grid.get('shapes', 1));
  expect([code, message]).toEqual(['INVALID_VALUE', expect.stringContaining('"outline" has the type geometry')]);
  await grid.dropContainer('shapes');
});

const WIDER = { columns: { ...ITEMS.columns, more: 'string' } };
const CALLS = {
  get: (grid, name) => grid.get(name, 1),
  search: (grid, name) => grid.search(name, { id: 1 }),
  query: (grid, name) => all(grid.query(name, 'select *')),
  put: (grid, name) => grid.put(name, item(2)),
  putRows: (grid, name) => grid.put(name, items(3, 2)),
  putNewColumn: (grid, name) => grid.put(name, { ...item(2), more: 'new' }),
  remove: (grid, name) => grid.remove(name, 1),
  transaction: (grid, name) => grid.transaction(name, (tx) => tx.get(1)),
};

for (const change of ['altered', 'remade']) {
  recorded(`carries on when a container is ${change} by another client`, async ({ grid, bystander, redefine }) => {
    const other = await bystander();
    const seen = {};
    for (const [kind, call] of Object.entries(CALLS)) {
      const name = `${change}_${kind}`;
      await grid.createContainer(name, ITEMS);
      await grid.put(name, item(1));
      if (change === 'remade') await other.dropContainer(name);
      await redefine(name, WIDER);
      if (change === 'remade') await other.put(name, item(1));
      seen[kind] = (await call(grid, name)) ?? byId(await other.search(name, {})).slice(1);
    }
    const wider = (row) => ({ ...row, more: null });
    expect(seen).toEqual({
      get: wider(item(1)),
      search: [wider(item(1))],
      query: [wider(item(1))],
      put: [wider(item(2))],
      putRows: items(3, 2).map(wider),
      putNewColumn: [{ ...item(2), more: 'new' }],
      remove: true,
      transaction: wider(item(1)),
    });
    expect(grid.stats().failedCalls).toBe(0);
  });
}

real('loses and repeats no row while columns are added under load', async ({ grid, redefine }) => {
  await grid.createContainer('growing', KEYLESS);
  let [next, isOver] = [0, false];
  const writer = async () => {
    while (!isOver) await grid.put('growing', item(next++));
  };
  const writers = Promise.all(Array.from({ length: 20 }, writer));
  const columns = { ...ITEMS.columns };
  for (const type of ['int8', 'string', 'double', 'int32[]', 'int64', 'bool', 'bool', 'binary']) {
    columns[`c${Object.keys(columns).length}`] = type;
    await redefine('growing', { columns, primaryKey: [] });
  }
  isOver = true;
  await writers;
  expect(byId(await grid.search('growing', {}, { columns: ['id', 'text'] }))).toEqual(items(next));
});

real('does not take another container for one that a wiped server has lost', async ({ grid, server, bystander }) => {
  const wipe = async () => {
    await server.kill();
    server.wipe();
    await server.restart();
  };
  await wipe();
  await grid.createContainer('old@1', ITEMS);
  await grid.put('old@1', item(1));
  await wipe();
  const other = await bystander();
  await other.createContainer('new@1', ITEMS);
  expect(await failureOf(grid.put('old@1', item(2)))).toMatchObject({ code: 'UNKNOWN_TABLE' });
  expect(await other.search('new@1', {})).toEqual([]);
});

it('refuses a row whose blobs are too large together', () => {
  const columns = ['a', 'b'].map((name) => ({ name, type: 'binary', nullable: true }));
  const container = new Container({ name: 'huge', columns, keyCount: 0, signature: 'huge' }, 0, 0, 'bigint');
  const half = Buffer.allocUnsafe(2 ** 29);
  expect(container.cells({ a: half, b: half.subarray(1) }).length).toBe(2);
  expect(() => container.cells({ a: half, b: half })).toThrow('1 GiB');
});

it.each([
  ['bad name', ITEMS, 'is no container name'],
  ['a@007', ITEMS, 'is no container name'],
  ['a', { columns: { id: 'double' } }, 'cannot be in the key'],
  ['a', { columns: { id: 'int32', ID: 'int32' } }, 'only in letter case'],
  ['a', { columns: { 'i"d': 'int32' } }, 'a name has up to 256'],
  ['a', { columns: { id: 'int32', 7: 'int32' } }, 'primaryKey: is required'],
  ['a', { columns: { id: 'geometry' } }, 'columns.id'],
  ['a', { columns: { id: { type: 'int32', precision: 6 } } }, 'precision is 3, 6 or 9'],
  ['a', { type: 'timeSeries', ...ITEMS }, 'the key of a time series'],
])('refuses to create %s as %j without asking a server', async (name, definition, why) => {
  await using grid = await connectGridDB({ nodes: ['127.0.0.1:1'], ...LOGIN, lazy: true });
  await expect(grid.createContainer(name, definition)).rejects.toThrow(why);
});

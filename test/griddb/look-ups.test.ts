import { expect } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { griddbTests } from './harness.js';
import { EDGE_ROWS, EVERY_TYPE, ITEMS, item, items } from './samples.js';
import { loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('look-ups');
const LATEST = 'select * order by id desc limit 1';

/** Containers of one partition, each with the row of its own number, and known to the client. */
async function several(grid, prefix, count) {
  const names = times(count, (at) => `${prefix}${at}@1`);
  for (const [at, name] of names.entries()) {
    await grid.createContainer(name, ITEMS);
    await grid.put(name, item(at));
  }
  return names;
}

recorded("gives a row or undefined for each key, in the keys' order", async ({ grid, front }) => {
  await grid.createContainer('listed', ITEMS);
  await grid.put('listed', items(3));
  const found = await grid.getMany('listed', new Set([2, 9, { id: 0 }, 2n]));
  expect(found).toEqual([item(2), undefined, item(0), item(2)]);
  expect(found[0]).not.toBe(found[3]);
  expect([front.count('multiGet'), front.count('get')]).toEqual([1, 0]);
  expect(await grid.getMany('listed', [])).toEqual([]);
  expect(await failureOf(grid.getMany('listed', [1, 'two']))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(await failureOf(grid.getMany('listed', 1))).toMatchObject({ code: 'INVALID_VALUE' });
  expect(await failureOf(grid.getMany('unlisted', []))).toMatchObject({ code: 'UNKNOWN_TABLE' });
});

recorded('merges gets by every kind of key', async ({ grid, front }) => {
  const withoutBlob = (row) => Object.fromEntries(Object.entries(row).filter(([name]) => name !== 'binary'));
  const [columns, rows] = [withoutBlob(EVERY_TYPE), EDGE_ROWS.slice(0, 3).map(withoutBlob)];
  const keys = [['string'], ['int64'], ['micros'], ['nanos'], ['string', 'id', 'timestamp'], ['int64', 'nanos']];
  for (const [at, primaryKey] of keys.entries()) {
    await grid.createContainer(`keyed${at}`, { columns, primaryKey });
    await grid.put(`keyed${at}`, rows.slice(1));
    expect(await grid.getMany(`keyed${at}`, rows)).toEqual([undefined, ...rows.slice(1)]);
  }
  await grid.createContainer('series', { type: 'timeSeries', columns: { time: 'timestamp' } });
  await grid.put('series', { time: new Date(1) });
  expect(await grid.getMany('series', [new Date(0), new Date(1)])).toEqual([undefined, { time: new Date(1) }]);
  expect([front.count('multiGet'), front.count('get')]).toEqual([keys.length + 1, 0]);
});

recorded(
  "merges a tick's gets and small queries across containers, also after a lost reply",
  async ({ grid, front }) => {
    const names = await several(grid, 'merged', 4);
    const gets = () => Promise.all(names.map((name, at) => grid.get(name, at)));
    const queries = () => Promise.all(names.map((name) => grid.query(name, LATEST).toArray()));
    const before = front.count('query');
    expect([await gets(), (await queries()).flat()]).toEqual([items(4), items(4)]);
    expect(['multiGet', 'get', 'multiQuery', 'query'].map((kind) => front.count(kind))).toEqual([1, 0, 1, before]);
    void front.intercept('multiGet', loseReply);
    expect(await gets()).toEqual(items(4));
    expect(await Promise.all(names.map((name) => grid.count(name, {})))).toEqual([1, 1, 1, 1]);
  },
);

recorded('fails only the caller whose part of a merged read is bad', async ({ grid, bystander, redefine }) => {
  const [dropped, altered, plain] = await several(grid, 'mixed', 3);
  const outcomes = async (calls) => (await Promise.allSettled(calls)).map(({ value, reason }) => value ?? reason.code);
  expect(await outcomes([grid.query(dropped, 'select id').toArray(), grid.query(plain, LATEST).toArray()])).toEqual([
    'SERVER_ERROR',
    [item(2)],
  ]);
  await redefine(altered, { columns: { ...ITEMS.columns, extra: 'int8' } });
  expect(await outcomes([grid.get(altered, 1), grid.get(plain, 2)])).toEqual([{ ...item(1), extra: null }, item(2)]);
  await (await bystander()).dropContainer(dropped);
  expect(await outcomes([grid.get(dropped, 0), grid.get(plain, 2)])).toEqual(['UNKNOWN_TABLE', item(2)]);
});

recorded(
  'runs one query on many containers, known or not, and follows their changes',
  async ({ grid, connect, front, redefine }) => {
    const names = await several(grid, 'asked', 3);
    await grid.createContainer('asked@2', ITEMS);
    await grid.describeContainer('asked@2');
    const other = await connect();
    expect(await grid.queryMany([names[2], 'ASKED@2', names[0]], LATEST)).toEqual([[item(2)], [], [item(0)]]);
    expect(await other.queryMany([names[1]], LATEST)).toEqual([[item(1)]]);
    const before = front.count('multiQuery');
    expect((await grid.queryMany(names, 'select count(*)')).flat()).toEqual(names.map(() => ({ value: 1n })));
    expect(front.count('multiQuery')).toBe(before + 1);
    expect((await grid.queryMany(names, 'select sum(id)')).flat()).toEqual([0, 1, 2].map((value) => ({ value })));
    await redefine(names[1], { columns: { ...ITEMS.columns, extra: 'int8' } });
    expect(await grid.queryMany(names.slice(0, 2), LATEST)).toEqual([[item(0)], [{ ...item(1), extra: null }]]);
    expect(await failureOf(grid.queryMany(['absent'], LATEST))).toMatchObject({ code: 'UNKNOWN_TABLE' });
    expect(await grid.queryMany([], LATEST)).toEqual([]);
  },
);

recorded('answers the others when one caller of a merged read leaves', async ({ grid, front }) => {
  const [first, second] = await several(grid, 'left', 2);
  const control = new AbortController();
  const held = front.intercept('multiGet');
  const [leaver, stayer] = [failureOf(grid.get(first, 0, { signal: control.signal })), grid.get(second, 1)];
  const exchange = await held;
  control.abort('enough');
  expect(await leaver).toBe('enough');
  exchange.forward();
  expect(await stayer).toEqual(item(1));
});

recorded('serves waiting reads by their priority', async ({ connect, front }) => {
  const grid = await connect({ pool: { max: 1, concurrency: 1 } });
  const [name] = await several(grid, 'ranked', 1);
  const held = front.intercept('get');
  const first = grid.get(name, 0);
  const exchange = await held;
  const order = [];
  const reads = {
    low: grid.query(name, LATEST, { priority: 'low' }).toArray(),
    normal: grid.search(name, {}),
    high: grid.get(name, 0, { priority: 'high' }),
  };
  const done = Object.entries(reads).map(([priority, read]) => read.then(() => order.push(priority)));
  await until(() => grid.stats().nodes[0].waiting === 3);
  exchange.forward();
  await Promise.all([first, ...done]);
  expect(order).toEqual(['high', 'normal', 'low']);
});

recorded('counts waiting gets against maxQueuedBytes', async ({ connect }) => {
  const grid = await connect({ maxQueuedBytes: 50_000 });
  await grid.createContainer('flooded', { columns: { id: 'int32', data: 'binary' } });
  const gets = times(100, () => grid.get('flooded', 1));
  expect(grid.stats().queuedBytes).toBeGreaterThan(40_000);
  const codes = (await Promise.allSettled(gets)).map(({ reason }) => reason?.code);
  expect([codes[0], codes[99], grid.stats().queuedBytes]).toEqual([undefined, 'QUEUE_FULL', 0]);
});

real('passes a burst of 200,000 gets, and a list of as many keys', async ({ connect, server }) => {
  const grid = await connect({ nodes: server.address, callTimeoutMs: 100_000, pool: { acquireTimeoutMs: 100_000 } });
  await grid.createContainer('burst', ITEMS);
  await grid.put('burst', items(1000));
  const keys = times(200_000, (at) => at % 1001);
  const wrong = (rows) => keys.filter((key, at) => rows[at]?.id !== (key === 1000 ? undefined : key));
  expect(wrong(await Promise.all(keys.map((key) => grid.get('burst', key))))).toEqual([]);
  expect(wrong(await grid.getMany('burst', keys))).toEqual([]);
});

real('pages each long result of a merged query to its end', async ({ grid, front }) => {
  const names = await several(grid, 'long', 3);
  for (const name of names) await grid.put(name, items(3000));
  const results = await Promise.all(names.map((name) => grid.query(name, 'select * order by id').toArray()));
  expect([results, front.count('multiQuery')]).toEqual([names.map(() => items(3000)), 1]);
  expect(await grid.queryMany(names, 'select * order by id')).toEqual(results);
});

import { PassThrough, Readable } from 'node:stream';
import { expect, it } from 'vitest';
import { MillpondError } from '../../src/base/errors.js';
import { SchemaCache } from '../../src/rows/schemas.js';
import { Writes } from '../../src/rows/writes.js';
import { failureOf, times } from '../support/common.js';
import { gate, track } from '../support/fakes.js';
import { until } from '../support/loopback.js';
import { makeCalls, settle } from './rig.js';

/** A store that takes any row but one with `bad`, once `answer` resolves. */
function makeStore(maxQueuedBytes) {
  const calls = makeCalls(maxQueuedBytes);
  const schemas = new SchemaCache({ fetch: async () => ({}), same: () => true, isStale: () => false });
  const store = { calls, stored: [], mostHeld: 0, answer: settle };
  const writes = new Writes(calls, schemas, {
    key: (_schema, _op, { key }) => [key],
    route: () => 0,
    begin() {
      const rows = [];
      return {
        add(_op, row) {
          if (row.bad) throw new MillpondError('INVALID_VALUE', 'a bad row');
          return rows.length < 1000 && rows.push(row) > 0;
        },
        async send(batch) {
          store.mostHeld = Math.max(store.mostHeld, calls.heldBytes);
          batch.sent('node');
          await new Promise((resolve, cancelled) => {
            batch.onCancel({ cancelled });
            store.answer().then(resolve, cancelled);
          });
          store.stored.push(...rows);
        },
      };
    },
  });
  return Object.assign(store, { writes, put: (rows, options) => writes.write('put', 'table', 'put', rows, options) });
}

/** Makes rows up to `count`, and notes how far it was pulled and whether it was closed. */
function source(count, make = (key) => ({ key })) {
  const state = { pulled: 0, closed: false };
  function* rows() {
    try {
      while (state.pulled < count) yield make(state.pulled++);
    } finally {
      state.closed = true;
    }
  }
  return Object.assign(state, { rows: rows() });
}

const KINDS = {
  'a Set': (rows) => new Set(rows),
  'a generator': (rows) => rows,
  'an async generator': async function* (rows) {
    yield* rows;
  },
  'a Node stream': (rows) => Readable.from(rows),
  'a web stream': (rows) => Readable.toWeb(Readable.from(rows)),
};

it.each(Object.keys(KINDS))('writes the rows of %s, and lists the bad ones by their place in it', async (kind) => {
  const { put, stored, calls } = makeStore();
  await put(KINDS[kind]([]));
  const { rows } = source(12_000, (key) => ({ key, bad: key % 5000 === 1 }));
  const error = await failureOf(put(KINDS[kind](rows)));
  expect(error).toMatchObject({ code: 'ROWS_FAILED', mayHaveRun: true, message: expect.stringMatching('3 of 12000') });
  expect(error.failures.map(({ index }) => index)).toEqual([1, 5001, 10_001]);
  expect([new Set(stored.map(({ key }) => key)).size, stored.length, calls.heldBytes]).toEqual([11_997, 11_997, 0]);
});

it('copies each row when it is pulled, and puts it in order then', async () => {
  const { put, stored } = makeStore();
  const [row, more] = [{ key: 0, n: 1 }, gate()];
  async function* rows() {
    yield row;
    row.n = 4;
    await more.promise;
    yield row;
  }
  const streamed = put(rows());
  await until(() => stored.length === 1);
  await Promise.all([put(new Set([{ key: 0, n: 2 }])), put({ key: 0, n: 3 }), more.resolve(), streamed]);
  expect(stored.map(({ n }) => n)).toEqual([1, 2, 3, 4]);
});

it.each([
  [Infinity, 9e6],
  [50_000, 50_000],
])('pulls no faster than the server takes rows, with maxQueuedBytes %d', async (maxQueuedBytes, most) => {
  const store = makeStore(maxQueuedBytes);
  const text = 'x'.repeat(1000);
  store.answer = () => settle().then(settle);
  await Promise.all([store.put(source(30_000, (key) => ({ key, text })).rows), store.put(source(3000).rows)]);
  expect(store.stored).toHaveLength(33_000);
  expect(store.mostHeld).toBeLessThanOrEqual(most);
});

it('stops after 1,000 failures, and closes the source', async () => {
  const endless = source(Infinity, (key) => ({ key, bad: true }));
  const error = await failureOf(makeStore().put(endless.rows));
  expect(error).toMatchObject({ code: 'ROWS_FAILED', mayHaveRun: false, message: expect.stringMatching('stopped') });
  expect(error.failures.map(({ index }) => index)).toEqual(times(1000, Number));
  await until(() => endless.closed);
  expect(endless.pulled).toBe(1000);
});

it('gives each batch the whole deadline, however long the source takes', async () => {
  const { put, stored } = makeStore();
  const stream = new PassThrough({ objectMode: true });
  const call = track(put(stream, { timeoutMs: 1000 }));
  stream.write({ key: 0 });
  await until(() => stored.length === 1);
  await new Promise((resolve) => setTimeout(resolve, 1100));
  stream.end({ key: 1 });
  await until(() => call.settled);
  expect([call.error, stored.length]).toEqual([undefined, 2]);
});

it("rejects with the source's own error once what it gave is written", async () => {
  const { put, stored } = makeStore();
  const broken = source(9, (key) => (key < 3 ? { key } : JSON.parse('')));
  expect([(await failureOf(put(broken.rows))).name, stored.length]).toEqual(['SyntaxError', 3]);
});

it.each(['abort', 'time-out', 'close'])('ends on %s while its stream is idle, and destroys that', async (how) => {
  const store = makeStore();
  const [stream, control] = [new PassThrough({ objectMode: true }), new AbortController()];
  const failure = failureOf(store.put(stream, { signal: control.signal, timeoutMs: how === 'time-out' ? 500 : 9000 }));
  stream.write({ key: 0 });
  await until(() => store.stored.length === 1 && store.calls.heldBytes === 0);
  store.answer = () => gate().promise;
  if (how === 'close') await store.calls.close(0);
  if (how === 'abort') control.abort({ code: 'MINE' });
  else stream.write({ key: 1 });
  const wanted = { 'time-out': 'CALL_TIMEOUT', close: 'POOL_CLOSED' }[how];
  expect(await failure).toMatchObject(wanted ? { code: wanted, mayHaveRun: true } : { code: 'MINE' });
  expect(stream.destroyed).toBe(true);
});

it('names the container of each failure when iterables go to several', async () => {
  const { writes, stored } = makeStore();
  const parts = [{ key: 0 }, new Set([{ key: 1 }, { bad: true }]), [{ bad: true }]];
  const given = parts.map((rows, at) => ({ table: `t${at}`, label: `T${at}`, rows }));
  const { failures } = await failureOf(writes.writeAcross('putMany', 'put', given));
  expect([failures.map(({ container, index }) => container + index), stored.length]).toEqual([['T11', 'T20'], 2]);
});

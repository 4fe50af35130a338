import { expect, it, onTestFinished, vi } from 'vitest';
import { MillpondError } from '../../src/base/errors.js';
import { times } from '../support/common.js';
import { track } from '../support/fakes.js';
import { until } from '../support/loopback.js';
import { seeded } from '../support/random.js';
import { MOST_ROWS, makeStore, STALE, settle } from './rig.js';

const REFUSED = new MillpondError('ALREADY_EXISTS', 'that key is taken');
const LOST = new MillpondError('CONNECTION_LOST', 'reset', { mayHaveRun: true });
const rowsOf = (...keys) => keys.map((key) => ({ key }));
const keysOf = (requests) => requests.map(({ keys }) => keys);

it('merges rows by lane, and sends full requests side by side', async () => {
  const { put, describe, requests } = makeStore();
  const calls = rowsOf(0, 1, 2, 4, 6, 8).map((row) => track(put(row)));
  await describe({ version: 1, lanes: 2 });
  expect(keysOf(requests)).toEqual([[0, 2, 4, 6], [1], [8]]);
  requests[2].resolve();
  await settle();
  expect(calls.map(({ settled }) => settled)).toEqual([false, false, false, false, false, true]);
});

it('has at most eight full requests under way for a table, but two for each lane', async () => {
  for (const [lanes, most] of [
    [1, 8],
    [2, 8],
    [10, 20],
  ]) {
    const { put, describe, requests } = makeStore();
    track(put(times(1000, (key) => ({ key }))));
    await describe({ version: 1, lanes });
    expect(requests).toHaveLength(most);
  }
});

it('holds a row back only for an earlier one with its key, and takes those along that it can', async () => {
  const { put, describe, requests } = makeStore();
  rowsOf(0, 1, 0).forEach((row) => track(put(row)));
  await describe({ version: 1 });
  rowsOf(1, 2, 1).forEach((row) => track(put(row)));
  await until(() => requests.length === 2);
  requests[0].resolve();
  await until(() => requests.length === 3);
  expect(keysOf(requests)).toEqual([[0, 0, 1], [2], [1, 1]]);
});

it('sends rows without a key in call order, one request at a time', async () => {
  const { put, describe, requests } = makeStore();
  track(put(times(6, (n) => ({ n }))));
  await describe({ version: 1 });
  expect(requests).toHaveLength(1);
  requests[0].resolve();
  await settle();
  expect(requests.map(({ rows }) => rows.map(({ n }) => n))).toEqual([
    [0, 1, 2, 3],
    [4, 5],
  ]);
});

it('lets a lone write pass a large one, unless that has its key', async () => {
  const { put, describe, requests } = makeStore();
  track(put(times(50_000, (key) => ({ key }))));
  await describe({ version: 1 });
  rowsOf(49_999, 50_000).forEach((row) => track(put(row)));
  await settle();
  expect(keysOf(requests.slice(8))).toEqual([[50_000]]);
});

it('lets no stuck request hold up other keys, even when the schema changes', async () => {
  const { put, describe, requests, schemas } = makeStore();
  track(put({ key: 0 }));
  await describe({ version: 1, lanes: 2 });
  schemas.forget('table');
  rowsOf(0, 1).forEach((row) => track(put(row)));
  await describe({ version: 2, lanes: 3 });
  expect(keysOf(requests)).toEqual([[0], [1]]);
  requests[0].resolve();
  await until(() => requests.length === 3);
  expect(requests[2]).toMatchObject({ version: 2, keys: [0] });
});

it('lets no row that waits for a look at the schema hold up other keys', async () => {
  const { put, describe, requests, fetches } = makeStore();
  track(put({ key: 9 }));
  await describe({ version: 1 });
  requests[0].resolve();
  await settle();
  [{ key: 0, since: 2 }, { key: 0 }, { key: 1 }].forEach((row) => track(put(row)));
  await settle();
  expect([keysOf(requests), fetches.length]).toEqual([[[9], [1]], 2]);
  await describe({ version: 2 });
  await until(() => requests.length === 3);
  expect(requests[2].rows).toEqual([{ key: 0, since: 2 }, { key: 0 }]);
});

it('says when the rows given so far are over, whatever later ones do', async () => {
  const { put, describe, requests, writes, calls } = makeStore();
  rowsOf(0, 1).forEach((row) => track(put(row)));
  const drained = track(calls.run('wait', 'table', undefined, (call) => writes.drained('table', call)));
  track(put({ key: 2 }));
  await describe({ version: 1, lanes: 3 });
  const seen = [];
  for (const request of [requests[1], requests[0]]) {
    request.resolve();
    await settle();
    seen.push(drained.settled);
  }
  expect(seen).toEqual([false, true]);
});

it('fails a queued call unsent if it has too little time left and newer ones have enough', async () => {
  const { put, describe, requests } = makeStore();
  const rows = times(8 * MOST_ROWS + 1, (key) => ({ key }));
  track(put(rows));
  await describe({ version: 1 });
  const [late, patient] = [track(put({ key: 100 }, { timeoutMs: 9000 })), track(put({ key: 101 }))];
  // Only the clock moves, so no deadline's timer fires.
  const clock = vi.spyOn(performance, 'now').mockReturnValue(performance.now() + 8995);
  onTestFinished(() => clock.mockRestore());
  requests[0].resolve();
  await settle();
  expect(late.error).toMatchObject({
    code: 'CALL_TIMEOUT',
    mayHaveRun: false,
    message: expect.stringMatching('overloaded'),
  });
  expect([requests[8].keys, patient.settled]).toEqual([[32, 101], false]);
});

it('keeps one error for rows that fail alike', async () => {
  const { put, describe } = makeStore();
  const call = track(put(times(100, (key) => ({ key, since: 2 }))));
  await describe({ version: 1 });
  expect(call.error.failures.map(({ index }) => index)).toEqual(times(100, Number));
  expect(new Set(call.error.failures.map(({ error }) => error)).size).toBe(1);
});

it('refuses an option that it does not know', async () => {
  const { put } = makeStore();
  for (const rows of [{ key: 0 }, rowsOf(0), new Set()]) {
    await expect(put(rows, { timeout: 1 })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  }
});

it('gives each caller of a request its own outcome', async () => {
  const { put, describe, requests } = makeStore();
  const calls = [put({ key: 0 }), put({ key: 1 }), put(rowsOf(2, 3))].map(track);
  await describe({ version: 1 });
  const [{ batch, resolve }] = requests;
  batch.succeed(0, 'mine');
  batch.fail(3, REFUSED);
  resolve();
  await settle();
  expect(calls).toMatchObject([
    { value: 'mine' },
    { settled: true, error: undefined },
    { error: { code: 'ROWS_FAILED', mayHaveRun: true, failures: [{ index: 1, error: REFUSED }] } },
  ]);
});

it("fails an array with the request's own error when no row is to blame", async () => {
  const { put, describe, requests } = makeStore();
  const call = track(put(rowsOf(0, 1)));
  await describe({ version: 1 });
  requests[0].reject(LOST);
  await settle();
  expect(call.error).toBe(LOST);
});

it('writes an empty array without asking the server', async () => {
  const { put, fetches } = makeStore();
  await put([]);
  expect(fetches).toEqual([]);
});

it('encodes refused rows anew for a changed schema, and fails them for an unchanged one', async () => {
  const { put, describe, requests } = makeStore();
  const first = track(put({ key: 0 }));
  await describe({ version: 1 });
  track(put({ key: 0 }));
  requests[0].reject(STALE);
  await describe({ version: 2 });
  expect(requests[1]).toMatchObject({ version: 2, keys: [0, 0] });
  requests[1].reject(STALE);
  await describe({ version: 2 });
  expect([first.error, requests.length]).toEqual([STALE, 2]);
});

it('never sends a row whose caller has gone, and gives back its bytes', async () => {
  const { put, describe, requests, calls } = makeStore(1000);
  const control = new AbortController();
  track(put({ key: 0, text: 'x'.repeat(800) }, { signal: control.signal }));
  await expect(put({ key: 1, text: 'x'.repeat(800) })).rejects.toMatchObject({ code: 'QUEUE_FULL' });
  control.abort();
  track(put({ key: 2, text: 'x'.repeat(800) }));
  await describe({ version: 1 });
  requests[0].resolve();
  await settle();
  expect([keysOf(requests), calls.heldBytes]).toEqual([[[2]], 0]);
});

it.each([
  ['makes a request anew if a caller leaves before it is sent', undefined, [[0, 1], [1]]],
  ['never regroups a request that may have run', LOST, [[0, 1]]],
])('%s', async (_, doubt, wanted) => {
  const { put, describe, requests } = makeStore();
  const control = new AbortController();
  [put({ key: 0 }, { signal: control.signal }), put({ key: 1 })].forEach(track);
  await describe({ version: 1 });
  const [{ batch, reject }] = requests;
  batch.requeued(doubt);
  control.abort();
  await Promise.resolve('node')
    .then((node) => batch.sent(node))
    .catch(reject);
  await settle();
  expect(keysOf(requests)).toEqual(wanted);
});

it.each([1, 2, 3, 4, 5])(
  'stores each row once, in order for its key, through random changes (seed %i)',
  async (seed) => {
    const { put, fetches, requests, calls } = makeStore();
    const random = seeded(seed);
    const [stored, outcomes, controls] = [[], [], []];
    let schema = { version: 1, lanes: 2 };
    let mostAtOnce = 0;
    const take = (list) => list.splice(random.below(list.length), 1)[0];
    const steps = {
      fetch: () => take(fetches)?.resolve(schema),
      request() {
        const keys = requests.flatMap(({ keys }) => [...new Set(keys)]);
        expect(new Set(keys).size).toBe(keys.length);
        mostAtOnce = Math.max(mostAtOnce, requests.length);
        const request = take(requests);
        try {
          request?.batch.sent('node');
          if (request?.version < schema.version) throw STALE;
          stored.push(...(request?.rows ?? []));
          request?.resolve();
        } catch (error) {
          request.reject(error);
        }
      },
      put() {
        const row = {
          key: random.below(seed ** 3 + 5),
          n: outcomes.length,
          since: random() < 0.02 ? Infinity : schema.version,
        };
        controls.push(new AbortController());
        outcomes.push({ row, call: track(put(row, { signal: controls.at(-1).signal })) });
      },
      // Once replies have been heard, so that no aborted row may have run.
      abort: () => settle().then(() => controls.at(-1 - random.below(10))?.abort('gone')),
      change: () => (schema = { version: schema.version + 1, lanes: 1 + random.below(4) }),
    };
    const mix = Object.entries({ put: 20, request: 14, fetch: 6, abort: 2, change: 1 });
    const kinds = mix.flatMap(([kind, share]) => Array(share).fill(kind));
    for (let step = 0; step < 3000 || fetches.length + requests.length > 0; step++) {
      await steps[random.pick(step < 3000 ? kinds : ['request', 'fetch'])]();
      if (step >= 2999 || random() < 0.5) await settle();
    }
    expect(mostAtOnce).toBeGreaterThan(2);
    const wrong = outcomes.filter(({ row, call }) => {
      const isOwed = call.error !== 'gone' && row.since < Infinity;
      return !call.settled || isOwed !== (call.error === undefined);
    });
    expect(wrong).toEqual([]);
    const written = outcomes.filter(({ call }) => call.error === undefined).map(({ row }) => row);
    const byKey = (rows) => rows.toSorted((a, b) => a.key - b.key);
    expect(byKey(stored)).toEqual(byKey(written));
    expect([calls.waiting, calls.heldBytes, written.length > 500]).toEqual([0, 0, true]);
  },
);

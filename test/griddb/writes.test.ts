import { Readable } from 'node:stream';
import { expect } from 'vitest';
import { failureOf } from '../support/common.js';
import { until } from '../support/loopback.js';
import { seeded } from '../support/random.js';
import { all, griddbTests } from './harness.js';
import { byId, ITEMS, item, items, KEYLESS, TOO_LONG } from './samples.js';
import { failure, loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('writes');
const codesOf = async (calls) => (await Promise.allSettled(calls)).map(({ reason }) => reason?.code);

recorded('merges the puts of one tick into one request, with the rows as they were given', async ({ grid, front }) => {
  await grid.createContainer('merged', ITEMS);
  const reused = {};
  await Promise.all(items(100).map((row) => grid.put(row.id % 2 ? 'merged' : 'MERGED', Object.assign(reused, row))));
  expect(front.count('put')).toBe(1);
  expect(await grid.search('merged', {})).toEqual(items(100));
});

for (const [kind, definition] of Object.entries({ keyed: ITEMS, keyless: KEYLESS })) {
  recorded(`fails only the callers of bad rows, among ${kind} ones`, async ({ grid }) => {
    await grid.createContainer(`bad_${kind}`, definition);
    const bad = { 2: item(2, TOO_LONG), 5: item(5, 5), 6: item(6, TOO_LONG), 8: { id: 8, other: 1 } };
    const codes = await codesOf(items(10).map((row) => grid.put(`bad_${kind}`, bad[row.id] ?? row)));
    expect(Object.fromEntries([...codes.entries()].filter(([, code]) => code))).toEqual({
      2: 'INVALID_VALUE',
      5: 'INVALID_VALUE',
      6: 'INVALID_VALUE',
      8: 'UNKNOWN_COLUMN',
    });
    expect(await grid.search(`bad_${kind}`, {})).toEqual(items(10).filter(({ id }) => !bad[id]));
  });

  recorded(`stores ${kind} rows once when the request or its reply is lost`, async ({ grid, front }) => {
    await grid.createContainer(`lost_${kind}`, definition);
    const faults = [loseReply, ({ pair }) => pair.client.resetAndDestroy(), ({ answer }) => answer(failure(2, 1))];
    for (const [at, fault] of faults.entries()) {
      await Promise.all([front.intercept('put', fault), grid.put(`lost_${kind}`, items(3, 3 * at))]);
    }
    expect(await grid.search(`lost_${kind}`, {})).toEqual(items(9));
  });
}

recorded('blames no row when the server refuses to open a session', async ({ grid, front }) => {
  await grid.createContainer('sessionless', KEYLESS);
  void front.intercept('query', ({ answer }) => answer(failure(1, 1043)));
  expect(await failureOf(grid.put('sessionless', items(4)))).toMatchObject({ code: 'SERVER_ERROR', mayHaveRun: false });
  expect(front.count('put')).toBe(0);
});

recorded('lists the rows of an array that failed, and writes the others', async ({ grid }) => {
  for (const name of ['left', 'right']) await grid.createContainer(name, ITEMS);
  const summary = ({ code, failures }) => [
    code,
    failures.map(({ error, ...place }) => ({ ...place, code: error.code })),
  ];
  expect(summary(await failureOf(grid.put('left', [item(0), item(1, TOO_LONG), null, item(3)])))).toEqual([
    'ROWS_FAILED',
    [
      { index: 1, code: 'INVALID_VALUE' },
      { index: 2, code: 'INVALID_VALUE' },
    ],
  ]);
  expect(summary(await failureOf(grid.putMany({ left: item(4), Right: [item(0), {}], absent: [item(0)] })))).toEqual([
    'ROWS_FAILED',
    [
      { container: 'Right', index: 1, code: 'INVALID_VALUE' },
      { container: 'absent', index: 0, code: 'UNKNOWN_TABLE' },
    ],
  ]);
  expect(await grid.search('left', {})).toEqual([item(0), item(3), item(4)]);
  expect(await grid.search('right', {})).toEqual([item(0)]);
});

recorded('writes what getters give, and what iterables do', async ({ grid }) => {
  class Item {
    #row;
    constructor(id) {
      this.#row = item(id);
    }
    get id() {
      return this.#row.id;
    }
    get text() {
      return this.#row.text;
    }
  }
  await grid.createContainer('getters', ITEMS);
  await grid.put('getters', new Item(0));
  await grid.put('getters', Readable.from([new Item(1)]));
  await grid.putMany({ getters: new Set([new Item(2)]) });
  await grid.transaction('getters', (tx) => tx.put([new Item(3), new Item(4)]).then(() => tx.get(new Item(3))));
  await grid.remove('getters', new Set([new Item(4)]));
  expect(await grid.get('getters', new Item(1))).toEqual(item(1));
  expect(await grid.search('getters', {})).toEqual(items(4));
});

real('has several puts under way, and stores each row once whichever overtakes which', async ({ grid, front }) => {
  await grid.createContainer('overtaken', ITEMS);
  const held = [];
  front.onRequest = (exchange) => exchange.statement === 'put' && held.push(exchange);
  const rows = items(1000).map(({ id }) => item(id, 'x'.repeat(1000)));
  const written = grid.put('overtaken', rows);
  await until(() => held.length === 4);
  front.onRequest = undefined;
  for (const exchange of held.toReversed()) exchange.forward();
  await written;
  expect(byId(await grid.search('overtaken', {}))).toEqual(rows);
});

real('keeps call order where there is no key', async ({ grid }) => {
  await grid.createContainer('sequence', KEYLESS);
  const rows = items(3000).map(({ id }) => item(id, 'x'.repeat(1000)));
  await Promise.all([grid.put('sequence', rows), grid.put('sequence', item(-1))]);
  expect(await grid.search('sequence', {})).toEqual([...rows, item(-1)]);
});

function appliesInOrder(name, count, keys) {
  return async ({ grid }) => {
    await grid.createContainer(name, ITEMS);
    const [random, model] = [seeded(count), new Map()];
    const calls = [];
    const wanted = [];
    for (let n = 0; n < count; n++) {
      const row = item(random.below(keys), `write ${n}`);
      const isPut = random() < 0.5;
      calls.push(isPut ? grid.put(name, row) : grid.remove(name, row.id));
      wanted.push(isPut ? void model.set(row.id, row) : model.delete(row.id));
    }
    expect(await Promise.all(calls)).toEqual(wanted);
    expect(byId(await grid.search(name, {}))).toEqual(byId([...model.values()]));
  };
}
recorded('applies puts and removes of a key in call order', appliesInOrder('ordered', 20, 1));
// Which rows then share a request depends on timing.
real('does so for thousands, on many keys', appliesInOrder('orderedMany', 5000, 200));

recorded("does not let a repeated put undo another client's later one", async ({ grid, front, bystander }) => {
  await grid.createContainer('undone', ITEMS);
  const other = await bystander();
  void front.intercept('put', (exchange) => {
    exchange.onOutcome = () => other.put('undone', item(1, 'later')).then(() => front.inject('reset'));
    exchange.forward();
  });
  await grid.put('undone', item(1));
  expect(await grid.get('undone', 1)).toEqual(item(1, 'later'));
});

recorded('does not claim that a row was absent when the reply to its remove is lost', async ({ grid, front }) => {
  await grid.createContainer('hidden', ITEMS);
  await grid.put('hidden', item(1));
  void front.intercept('remove', loseReply);
  expect(await grid.remove('hidden', 1)).toBeUndefined();
  expect(await grid.get('hidden', 1)).toBeUndefined();
});

for (const statement of ['put', 'remove']) {
  recorded(`does not let a ${statement} that was given up on land on a later put`, async ({ grid, front }) => {
    const name = `stray_${statement}`;
    await grid.createContainer(name, ITEMS);
    const control = new AbortController();
    const held = [];
    front.onRequest = (exchange) => exchange.statement === statement && held.push(exchange);
    const given = grid[statement](name, statement === 'put' ? items(2) : [0, 1], { signal: control.signal });
    await until(() => held.length === (statement === 'put' ? 1 : 2));
    front.onRequest = undefined;
    control.abort('gone');
    expect(await failureOf(given)).toBe('gone');
    const later = [item(0, 'later'), item(1, 'later')];
    await grid.put(name, later);
    for (const exchange of held) {
      await new Promise((resolve) => Object.assign(exchange, { onOutcome: resolve }).forward());
    }
    expect(await grid.search(name, {})).toEqual(later);
  });
}

recorded('never sends a row whose caller was told that it did not run', async ({ grid, front }) => {
  await grid.createContainer('unsent', ITEMS);
  const held = front.intercept('put');
  const first = grid.put('unsent', item(0));
  const exchange = await held;
  const error = await failureOf(grid.put('unsent', item(0, 'unsent'), { timeoutMs: 20 }));
  expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
  exchange.forward();
  await Promise.all([first, grid.put('unsent', item(2))]);
  expect(await grid.search('unsent', {})).toEqual([item(0), item(2)]);
});

recorded('refuses writes past maxQueuedBytes while the server is slow', async ({ connect, front }) => {
  const grid = await connect({ maxQueuedBytes: 10_000 });
  await grid.createContainer('slow', ITEMS);
  const held = front.intercept('put');
  const puts = items(50).map(({ id }) => grid.put('slow', item(id, 'x'.repeat(1000))));
  const settled = codesOf(puts);
  const exchange = await held;
  expect(grid.stats().queuedBytes).toBeGreaterThan(8000);
  expect(grid.stats().queuedBytes).toBeLessThanOrEqual(10_000);
  exchange.forward();
  expect(new Set(await settled)).toEqual(new Set([undefined, 'QUEUE_FULL']));
  const stored = BigInt((await settled).filter((code) => !code).length);
  expect(await all(grid.query('slow', 'select count(*)'))).toEqual([{ value: stored }]);
  expect(grid.stats().queuedBytes).toBe(0);
});

recorded('does not pile up aborted writes at a server that answers nothing', async ({ grid, front }) => {
  await grid.createContainer('unread', ITEMS);
  await grid.put('unread', item(0));
  front.onRequest = ({ statement }) => statement === 'put' || statement === 'query';
  for (const row of items(20)) {
    const control = new AbortController();
    const heard = front.exchanges.length;
    const failure = failureOf(grid.put('unread', row, { signal: control.signal }));
    await until(() => front.exchanges.length > heard);
    control.abort();
    await failure;
  }
  expect(front.count('put')).toBe(2);
});

recorded('writes what was accepted before it closes', async ({ grid, bystander }) => {
  await grid.createContainer('closing', ITEMS);
  const puts = codesOf(items(20).map((row) => grid.put('closing', row)));
  await grid.close();
  expect(new Set(await puts)).toEqual(new Set([undefined]));
  expect(await failureOf(grid.put('closing', item(0)))).toMatchObject({ code: 'POOL_CLOSED' });
  expect(await (await bystander()).search('closing', {})).toEqual(items(20));
});

real('does not send rows without a key again to a server that has restarted', async ({ grid, front, server }) => {
  await grid.createContainer('restarted', KEYLESS);
  let restarting = Promise.resolve();
  void front.intercept('put', (exchange) => {
    exchange.onOutcome = () => (restarting = server.kill().then(server.restart));
    exchange.forward();
  });
  const error = await failureOf(grid.put('restarted', items(3), { timeoutMs: 100_000 }));
  await restarting;
  expect(error).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: true });
  await grid.put('restarted', item(3));
  expect(await grid.search('restarted', {})).toEqual(items(4));
});

real(
  'loses no acknowledged row, and doubles none, when the server is killed under load',
  async ({ connect, server }) => {
    const grid = await connect({ nodes: [server.address], callTimeoutMs: 100_000 });
    await grid.createContainer('killed0', ITEMS);
    await grid.createContainer('killed1', KEYLESS);
    const [acknowledged, failed] = [[], []];
    let [next, isOver] = [0, false];
    const writer = async () => {
      while (!isOver) {
        const id = next++;
        await grid.put(`killed${id % 2}`, item(id)).then(
          () => acknowledged.push(id),
          ({ code, mayHaveRun }) => failed.push(`${id % 2} ${code} ${mayHaveRun}`),
        );
      }
    };
    const writers = Promise.all(Array.from({ length: 200 }, writer));
    for (const goal of [5000, 10_000, 15_000]) {
      const due = acknowledged.length + 5000;
      await until(() => acknowledged.length > due, 60_000);
      if (goal < 15_000) await server.kill().then(server.restart);
    }
    isOver = true;
    await writers;
    const rows = [...(await grid.search('killed0', {})), ...(await grid.search('killed1', {}))];
    const stored = new Set(rows.map(({ id }) => id));
    expect(stored.size).toBe(rows.length);
    expect(acknowledged.filter((id) => !stored.has(id))).toEqual([]);
    expect(failed.filter((text) => text !== '1 CONNECTION_LOST true')).toEqual([]);
  },
);

import { expect, vi } from 'vitest';
import { failureOf } from '../support/common.js';
import { gate } from '../support/fakes.js';
import { until } from '../support/loopback.js';
import { all, griddbTests } from './harness.js';
import { byId, ITEMS, item, items, KEYLESS, TOO_LONG } from './samples.js';
import { loseReply } from './stand-in.js';

const { recorded, real } = griddbTests('transactions');

recorded('commits on return, and shows nobody its writes before', async ({ grid }) => {
  await grid.createContainer('committed', ITEMS);
  await grid.put('committed', items(2));
  let kept;
  const result = await grid.transaction('committed', async (tx) => {
    kept = tx;
    await tx.put(items(2, 2));
    expect([await tx.remove(0), await tx.remove(9), await tx.remove([1])]).toEqual([true, false, undefined]);
    expect([await tx.get(0), await tx.get(2)]).toEqual([undefined, item(2)]);
    expect(await tx.search({ id: { lt: 3 } })).toEqual([item(2)]);
    expect(await all(tx.query('select count(*)'))).toEqual([{ value: 2n }]);
    expect(await grid.search('committed', {})).toEqual(items(2));
    void tx.put(item(4));
    return 'done';
  });
  expect(result).toBe('done');
  expect(await grid.search('committed', {})).toEqual(items(3, 2));
  expect(await failureOf(kept.put(item(5)))).toMatchObject({ code: 'LEASE_ENDED' });
});

recorded('commits work that reads first, only reads, or does nothing', async ({ grid }) => {
  await grid.createContainer('reading', ITEMS);
  const works = [
    () => {},
    (tx) => tx.get(7),
    (tx) => all(tx.query('select *')),
    (tx) => all(tx.query('select *')).then(() => tx.put(item(0))),
    (tx) => tx.get(1).then(() => tx.put(item(1))),
    (tx) => tx.search({}).then(() => tx.put(item(2))),
    (tx) => tx.remove(9).then(() => tx.put(item(3))),
  ];
  for (const work of works) await grid.transaction('reading', work);
  expect(await grid.search('reading', {})).toEqual(items(4));
});

const never = () => new Promise(() => {});
const ENDINGS = {
  'a throw': [() => Promise.reject(new RangeError('mine')), { name: 'RangeError' }],
  'a refused row, even if it is caught': [
    ({ tx }) => tx.put(item(2, TOO_LONG)).catch(() => {}),
    { code: 'INVALID_VALUE', mayHaveRun: false },
  ],
  'a bad argument, even if it is caught': [({ tx }) => tx.put({}).catch(() => {}), { code: 'INVALID_VALUE' }],
  'its deadline': [never, { code: 'CALL_TIMEOUT' }, 2000],
  'its signal': [({ control }) => never(control.abort({ why: 'enough' })), { why: 'enough' }],
  'a lost socket': [({ front }) => never(front.inject('reset')), { code: 'CONNECTION_LOST', mayHaveRun: false }],
};

for (const [at, [ending, [end, wanted, timeoutMs]]] of Object.entries(ENDINGS).entries()) {
  recorded(`aborts on ${ending}, and frees its locks`, async ({ grid, front, bystander }) => {
    const [name, control, other] = [`aborted${at}`, new AbortController(), await bystander()];
    await grid.createContainer(name, ITEMS);
    await grid.put(name, item(0));
    const work = async (tx) => {
      await tx.put([item(0, 'changed'), item(1)]);
      await end({ tx, front, control });
    };
    expect(await failureOf(grid.transaction(name, work, { signal: control.signal, timeoutMs }))).toMatchObject(wanted);
    expect(await other.search(name, {})).toEqual([item(0)]);
    // Well before the server's own time-out, which follows the transaction's 30 s.
    await other.put(name, item(0, 'free'), { timeoutMs: 15_000 });
    await until(() => grid.stats().leases === 0);
  });
}

recorded('finds out what became of a commit that was lost, or whose reply was', async ({ grid, front }) => {
  await grid.createContainer('doubted', KEYLESS);
  let runs = 0;
  for (const fault of [loseReply, ({ pair }) => pair.client.resetAndDestroy()]) {
    void front.intercept('commit', fault);
    await grid.transaction('doubted', (tx) => tx.put(item(runs++)));
  }
  expect(await grid.search('doubted', {})).toEqual(items(2));
});

recorded("starts after the client's earlier writes, and waits for no later ones", async ({ grid, front }) => {
  await grid.createContainer('after', ITEMS);
  const held = front.intercept('put');
  const early = grid.put('after', [item(0, 'early'), item(1, 'early')]);
  const work = vi.fn(async (tx) => {
    await tx.put(item(0, 'mine'));
    // This one is never answered, as if it had met the transaction's lock.
    const stuck = front.intercept('remove');
    grid.remove('after', 0).catch(() => {});
    await stuck;
    return tx.get(1);
  });
  const transaction = grid.transaction('after', work);
  const exchange = await held;
  await grid.get('after', 0);
  expect(work).not.toHaveBeenCalled();
  exchange.forward();
  expect([await transaction, await early]).toEqual([item(1, 'early'), undefined]);
  expect(await grid.get('after', 0)).toEqual(item(0, 'mine'));
  await grid.close({ timeoutMs: 0 });
});

real('is not overwritten by a large put that was not awaited', async ({ grid }) => {
  await grid.createContainer('unawaited', ITEMS);
  const rows = items(3001).map(({ id }) => item(id, 'x'.repeat(1000)));
  for (let round = 0; round < 10; round++) {
    await Promise.all([grid.put('unawaited', rows), grid.transaction('unawaited', (tx) => tx.put(item(3000, 'mine')))]);
    expect(await grid.get('unawaited', 3000)).toEqual(item(3000, 'mine'));
  }
});

recorded('is not overwritten by an earlier put that was given up', async ({ grid, front }) => {
  await grid.createContainer('fenced', ITEMS);
  const [held, control] = [front.intercept('put'), new AbortController()];
  const given = failureOf(grid.put('fenced', item(0, 'stray'), { signal: control.signal }));
  const exchange = await held;
  control.abort();
  await Promise.all([given, grid.transaction('fenced', (tx) => tx.put(item(0, 'mine')))]);
  await new Promise((resolve) => Object.assign(exchange, { onOutcome: resolve }).forward());
  expect(await grid.get('fenced', 0)).toEqual(item(0, 'mine'));
});

recorded('takes iterables, even of its own rows, and aborts if one throws', async ({ grid }) => {
  await grid.createContainer('iterated', ITEMS);
  async function* moved(tx) {
    for await (const { id } of tx.query('select *')) yield item(id + 10);
  }
  await grid.transaction('iterated', (tx) => {
    void tx.put(new Set(items(3)));
    void tx.remove(new Set([1]));
    void tx.put(moved(tx));
  });
  const kept = [0, 2, 10, 12].map((id) => item(id));
  expect(byId(await grid.search('iterated', {}))).toEqual(kept);
  function* broken() {
    yield item(20);
    throw new RangeError('mine');
  }
  const failure = await failureOf(grid.transaction('iterated', (tx) => tx.put(broken()).catch(() => {})));
  expect(failure.cause).toMatchObject({ name: 'RangeError' });
  expect(byId(await grid.search('iterated', {}))).toEqual(kept);
});

recorded('refuses an option that its call does not take', async ({ grid }) => {
  await grid.createContainer('options', ITEMS);
  const failure = await failureOf(grid.transaction('options', (tx) => tx.put(item(0), { limit: 1 })));
  expect(failure).toMatchObject({ code: 'INVALID_OPTION' });
});

recorded('holds a whole connection', async ({ connect }) => {
  const grid = await connect({ pool: { max: 1 } });
  await grid.createContainer('whole', ITEMS);
  await grid.transaction('whole', async () => {
    expect(await failureOf(grid.get('whole', 1, { timeoutMs: 30 }))).toMatchObject({ code: 'CALL_TIMEOUT' });
  });
  expect(await grid.get('whole', 1)).toBeUndefined();
});

recorded('lets a transaction that has begun finish during close', async ({ grid, bystander }) => {
  await grid.createContainer('drained', ITEMS);
  let closed = Promise.resolve();
  await grid.transaction('drained', (tx) => {
    closed = grid.close();
    return tx.put(item(0));
  });
  await closed;
  expect(await (await bystander()).search('drained', {})).toEqual([item(0)]);
});

real('frees the locks of a transaction that close cuts off', async ({ grid, bystander }) => {
  await grid.createContainer('cutOff', ITEMS);
  await grid.put('cutOff', item(0));
  const work = (tx) => tx.put(item(0, 'changed')).then(() => never(grid.close({ timeoutMs: 0 })));
  expect(await failureOf(grid.transaction('cutOff', work, { timeoutMs: 100_000 }))).toMatchObject({
    code: 'POOL_CLOSED',
  });
  await (await bystander()).put('cutOff', item(0), { timeoutMs: 15_000 });
});

real(
  'has the server free the locks soon after the deadline if the client is cut off',
  async ({ grid, front, bystander }) => {
    await grid.createContainer('orphaned', ITEMS);
    // Its session, with a longer time-out, must not serve the next.
    await grid.transaction('orphaned', (tx) => tx.put(item(0)), { timeoutMs: 200_000 });
    const work = (tx) => tx.put(item(0, 'changed')).then(() => never((front.onRequest = () => true)));
    await failureOf(grid.transaction('orphaned', work, { timeoutMs: 1000 }));
    expect(front.onRequest).toBeDefined();
    await (await bystander()).put('orphaned', item(0), { timeoutMs: 30_000 });
  },
);

real('loses no update among concurrent transactions', async ({ grid }) => {
  await grid.createContainer('counter', { columns: { id: 'int32', count: 'int32' } });
  await grid.put('counter', { id: 0, count: 0 });
  const add = async (tx, at) => {
    const row = at % 2 ? await tx.get(0) : (await tx.search({ id: 0 }))[0];
    await tx.put({ id: 0, count: row.count + 1 });
  };
  await Promise.all(Array.from({ length: 100 }, (_, at) => grid.transaction('counter', (tx) => add(tx, at))));
  expect(await grid.get('counter', 0)).toEqual({ id: 0, count: 100 });
});

real("frees a lost transaction's locks though others wait for every connection", async ({ connect, front }) => {
  const grid = await connect({ pool: { max: 2, acquireTimeoutMs: 60_000 }, callTimeoutMs: 60_000 });
  await grid.createContainer('hot', ITEMS);
  await grid.put('hot', item(0));
  const locked = gate();
  const lost = failureOf(grid.transaction('hot', (tx) => tx.get(0).then(() => never(locked.resolve()))));
  await locked.promise;
  const { pair } = front.exchanges.findLast(({ statement }) => statement === 'get');
  const others = items(5).map((row) =>
    grid.transaction('hot', (tx) => tx.put({ ...row, id: 0 }), { timeoutMs: 20_000 }),
  );
  await until(() => front.count('put') === 2);
  pair.client.resetAndDestroy();
  await Promise.all([lost, ...others]);
});

real('applies merged puts that met a lock once it is freed', async ({ grid, front, bystander }) => {
  await grid.createContainer('locked', ITEMS);
  await grid.put('locked', item(2, 'old'));
  const [locked, freed] = [gate(), gate()];
  const holding = (await bystander()).transaction('locked', async (tx) => {
    await tx.put(item(2, 'held'));
    locked.resolve();
    await freed.promise;
  });
  await locked.promise;
  const puts = Promise.all(items(5).map((row) => grid.put('locked', row)));
  await until(() => front.count('put') === 2);
  await grid.get('locked', 2);
  freed.resolve();
  await Promise.all([holding, puts]);
  expect(await grid.search('locked', { id: { gte: 0 } })).toEqual(items(5));
});

real('keeps nothing of a transaction whose server is killed, and runs the next', async ({ grid, server }) => {
  await grid.createContainer('killed', ITEMS);
  await Promise.all([1, 2, 3].map(() => grid.transaction('killed', () => {})));
  const work = (tx) => tx.put(item(0)).then(() => never(server.kill()));
  expect(await failureOf(grid.transaction('killed', work))).toMatchObject({ code: 'CONNECTION_LOST' });
  await server.kill().then(server.restart);
  expect(await grid.search('killed', {})).toEqual([]);
  await grid.transaction('killed', (tx) => tx.put(item(1)));
  expect(await grid.search('killed', {})).toEqual([item(1)]);
});

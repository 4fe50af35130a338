import { describe, expect, it } from 'vitest';
import { createCluster } from '../../src/index.js';
import { never, pass, releaseAll, rig, sleep, track, useFakeClock } from '../support/fakes.js';
import { seeded } from '../support/random.js';

useFakeClock();

/** Three nodes. `state[node]` is how long its calls take, or `refusing`, `hanging` (connects) or `frozen` (calls). */
function make(options = {}) {
  const state = { a: 5, b: 5, c: 5, d: 5 };
  const create = ({ node }) =>
    state[node] === 'refusing' ? Promise.reject(new Error(`${node} refused`)) : state[node] === 'hanging' && never();
  const made = rig(createCluster, { nodes: 'a, b, c', create, ...options });
  const work = async ({ node, evict }) => {
    if (typeof state[node] === 'number') return sleep(state[node]).then(() => node);
    // As a driver does when a call times out or its socket is reset.
    await sleep(state[node] === 'frozen' ? 2000 : 1);
    evict(new Error('no answer'));
    throw new Error(node);
  };
  let counts = {};
  const load = (callers) => {
    for (let i = 0; i < callers; i++) {
      void (async () => {
        for (;;) {
          const outcome = await made.pool.use(work).catch((error) => `failed ${error.message}`);
          counts[outcome] = (counts[outcome] ?? 0) + 1;
        }
      })();
    }
  };
  /** Who answered during the next while. */
  const during = async (ms) => {
    counts = {};
    await pass(ms);
    return { ...counts };
  };
  return {
    ...made,
    state,
    load,
    during,
    nodeStats: (name) => made.pool.stats().nodes.find(({ node }) => node === name),
  };
}

describe('start', () => {
  it('succeeds if any node answers, reports the others, and keeps trying them', async () => {
    const { pool, state, eventsOf, nodeStats } = make();
    Object.assign(state, { b: 'refusing', c: 'hanging' });
    const started = track(pool.start());
    await pass(501);
    expect([started.settled, started.error, pool.stats().down]).toEqual([true, undefined, false]);
    expect(eventsOf('down')).toMatchObject([{ node: 'b', cause: { message: 'b refused' } }]);
    state.b = 5;
    await pass(2001);
    expect(nodeStats('b')).toMatchObject({ down: false, setAside: false, size: 1 });
  });

  it('lists each cause if none does, as does a waiting caller', async () => {
    const { pool, state } = make();
    Object.assign(state, { a: 'refusing', b: 'refusing', c: 'refusing' });
    for (const begin of [() => pool.start(), () => pool.acquire()]) {
      const outcome = track(begin());
      await pass(520);
      const message = 'pool "pool": cannot connect to a: a refused; b: b refused; c: c refused';
      expect(outcome.error).toMatchObject({ code: 'CONNECT_FAILED', message });
    }
    state.c = 5;
    const caller = track(pool.use(({ node }) => node));
    await pass(251);
    expect(caller.value).toBe('c');
  });
});

it.each([
  [{ nodes: [] }, 'nodes: must not be empty'],
  [{ nodes: ['a', 'a'] }, '"a" is listed twice'],
  [{ nodes: [{ address: 'a', min: 3, max: 2 }] }, 'nodes[0].min: must not exceed max'],
  [{ nodes: ['postgres://me:hunter2@a/db'] }, 'nodes[0].address: an address must not hold a user name or password'],
])('refuses %j', (options, text) => expect(() => make(options)).toThrow(text));

describe('choosing a node', () => {
  it.each([1, 12, 100])('spreads %i callers over equal nodes', async (callers) => {
    const { load, during } = make();
    load(callers);
    const { a, b, c } = await during(1000);
    expect(Math.min(a, b, c) / Math.max(a, b, c)).toBeGreaterThan(0.8);
  });

  it.each([1, 12])('is not put off by a cold start or by calls of mixed length, with %i callers', async (callers) => {
    const { pool } = make();
    const random = seeded(callers);
    const counts = { a: 0, b: 0, c: 0 };
    const work = ({ node }) => sleep(counts[node]++ === 0 || random() < 0.1 ? 20 + random.below(80) : 1);
    const caller = async () => {
      for (let i = 0; i < 300; i++) await pool.use(work);
    };
    await Promise.all([pass(10_000), ...Array.from({ length: callers }, caller)]);
    expect(Math.min(...Object.values(counts)) / (300 * callers)).toBeGreaterThan(0.25);
  });

  it("keeps to each node's own bounds, and has one queue", async () => {
    const { pool, hold } = make({ max: 2, nodes: ['a', { address: 'b', max: 1 }] });
    const leases = await hold(3);
    expect(pool.stats().nodes.map(({ size }) => size)).toEqual([2, 1]);
    for (const lease of leases) {
      const caller = pool.acquire();
      const { node } = lease.value;
      lease.release();
      expect((await caller).value.node).toBe(node);
    }
  });

  it('borrows from a named node, in order of arrival with everybody else', async () => {
    const { pool } = make({ max: 1, nodes: 'a' });
    const holder = await pool.acquire({ node: 'a' });
    const order = [];
    for (const [index, node] of [undefined, 'a', undefined, 'a'].entries()) {
      track(pool.use(() => order.push(index), { node }));
      await pass(2);
    }
    holder.release();
    await pass();
    expect(order).toEqual([0, 1, 2, 3]);
    await expect(pool.acquire({ node: 'z' })).rejects.toMatchObject({ code: 'INVALID_OPTION' });
  });

  it('is not held up by a node whose connects hang', async () => {
    const { hold, state } = make();
    state.a = 'hanging';
    const callers = track(hold(20));
    await pass(1);
    expect(callers.value).toHaveLength(20);
  });

  it('gives a slow node under 1 % while others have room, and notices its recovery', async () => {
    const { state, load, during } = make();
    state.c = 50;
    load(12);
    await pass(500);
    const slow = await during(3000);
    expect((slow.c ?? 0) / (slow.a + slow.b)).toBeLessThan(0.01);
    state.c = 5;
    await pass(2500);
    const well = await during(1000);
    expect(well.c / well.a).toBeGreaterThan(0.8);
  });
});

describe('a failing node', () => {
  it.each([6, 100])('that freezes leaves %i callers three fifths of their throughput', async (callers) => {
    const { state, load, during } = make();
    load(callers);
    const before = await during(500);
    state.c = 'frozen';
    await pass(500);
    const after = await during(500);
    expect((after.a + after.b) / (before.a + before.b + before.c)).toBeGreaterThan(0.6);
  });

  it('that is frozen is set aside, probed one call at a time, and eased back in', async () => {
    const { state, load, during, eventsOf, nodeStats } = make();
    load(100);
    await pass(100);
    state.c = 'frozen';
    await pass(4100);
    expect(eventsOf('setAside')).toMatchObject([{ node: 'c' }]);
    const leases = new Set();
    for (let i = 0; i < 80; i++) leases.add(await pass(100).then(() => nodeStats('c').leases));
    expect(leases).toEqual(new Set([0, 1]));
    state.c = 5;
    for (let i = 0; i < 5000 && nodeStats('c').setAside; i++) await pass(1);
    expect(nodeStats('c').leases).toBe(1);
    await pass(500);
    const well = await during(500);
    expect([well.c / well.a > 0.8, eventsOf('restored').length]).toEqual([true, 1]);
  });

  it('that refuses costs only the calls on it, and carries traffic soon after its return', async () => {
    const { state, load, during } = make();
    load(100);
    await pass(100);
    state.c = 'refusing';
    expect((await during(8000))['failed c']).toBeLessThanOrEqual(10);
    state.c = 5;
    expect((await during(2500)).c).toBeGreaterThan(500);
  });

  it('whose work always fails at once does not draw the traffic', async () => {
    const { pool } = make();
    let failures = 0;
    for (let i = 0; i < 300; i++) {
      const call = pool.use(({ node }) => (node === 'c' ? Promise.reject(new Error('reset')) : sleep(5)));
      await Promise.all([call.catch(() => failures++), pass(5)]);
    }
    expect(failures).toBeLessThan(12);
  });

  it('is not set aside when all are frozen alike', async () => {
    const { pool, state, load, during, eventsOf } = make();
    Object.assign(state, { a: 'frozen', b: 'frozen', c: 'frozen' });
    load(30);
    await pass(6100);
    expect([pool.stats().leases, eventsOf('setAside')]).toEqual([30, []]);
    state.b = 5;
    expect((await during(2100)).b).toBeGreaterThan(0);
  });
});

it('setNodes drains a removed node without failing a call, and totals never go down', async () => {
  const { pool, made, destroyed, load, during } = make();
  load(50);
  await pass(102);
  pool.setNodes(['a', 'd']);
  await pass(10);
  expect(Object.keys(await during(100)).toSorted()).toEqual(['a', 'd']);
  const removed = made.filter(({ node }) => node === 'b' || node === 'c').map(({ id }) => id);
  expect(new Set(destroyed)).toEqual(new Set(removed));
  expect(pool.stats()).toMatchObject({ created: made.length, destroyed: removed.length, max: 20 });
});

it('resizes and clears every node, but keeps bounds that a node has of its own', async () => {
  const { pool, hold } = make({ nodes: ['a', { address: 'b', max: 1 }] });
  pool.resize({ max: 3 });
  releaseAll(await hold(4));
  expect(pool.stats().nodes.map(({ max }) => max)).toEqual([3, 1]);
  pool.clear();
  expect(pool.stats().size).toBe(0);
});

describe('many nodes', () => {
  const nodes = Array.from({ length: 200 }, (_, i) => `n${i}`);

  it.each([
    [1, 1],
    [2, 3],
    [50, 52],
    [700, 1050],
  ])('open for %i callers no more than %i connections', async (callers, most) => {
    const random = seeded(callers);
    const { hold, attempts } = make({ nodes, create: () => sleep(1 + random.below(20)) });
    const leases = track(hold(callers));
    await pass(100);
    expect(leases.value).toHaveLength(callers);
    expect(attempts.length).toBeLessThanOrEqual(most);
  });

  it('validate one stale connection for one caller, and not all', async () => {
    let validations = 0;
    const { pool } = make({ nodes, validate: async () => ++validations });
    await pool.start();
    await pass(1000);
    await pool.use(() => {});
    expect(validations).toBe(1);
  });

  it('are taken into use slowly by light traffic, and evenly', async () => {
    const { pool, attempts } = make({ nodes });
    for (let i = 0; i < 100; i++) await pool.use(() => {});
    expect(attempts.length).toBeLessThan(20);
    await pool.start();
    const used = new Set();
    for (let i = 0; i < 1000; i++) await pool.use(({ node }) => used.add(node));
    expect(used.size).toBe(200);
  });

  it('are tried in turn for a caller whose first one refuses or hangs', async () => {
    const { pool, state } = make({ nodes });
    Object.assign(state, { n0: 'refusing', n1: 'hanging', n2: 'hanging', n4: 'hanging' });
    const caller = track(pool.use(({ node }) => state[node] ?? 'served'));
    await pass(751);
    expect(caller.value).toBe('served');
  });
});

it.each([
  ['some', ['a', 'd']],
  ['all', ['d']],
])('start() goes on with new nodes when setNodes replaces %s of them meanwhile', async (_, nodes) => {
  const { pool, state, nodeStats } = make({ nodes: 'a,b', min: 2 });
  Object.assign(state, { a: 'refusing', b: 'hanging' });
  const started = track(pool.start());
  await pass(10);
  pool.setNodes(nodes);
  await pass(500);
  expect([started.settled, started.error, nodeStats('d').size]).toEqual([true, undefined, 2]);
});

it('caps the leases on a node, and opens no connection that it could not use', async () => {
  const { pool, made } = make({ nodes: 'a,b', concurrency: 4 });
  pool.maxLeasesPerNode = 6;
  pool.reconfigure(pool.settings);
  const callers = Array.from({ length: 40 }, () => track(pool.acquire({ node: 'a' })));
  await pass();
  expect([pool.stats().leases, made.length]).toEqual([6, 2]);
  callers[0].value.release();
  await pass();
  expect([callers[6].settled, callers[7].settled, made.length]).toEqual([true, false, 2]);
});

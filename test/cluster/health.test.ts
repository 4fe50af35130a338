import { describe, expect, it } from 'vitest';
import { createCluster } from '../../src/index.js';
import { offer, pass, rig, sleep, timeoutSignal, track, useFakeClock, workFor } from '../support/fakes.js';
import { seeded } from '../support/random.js';

useFakeClock();
const WELL = ['success', 10];

/** A cluster used as a driver uses it. `answer(node, method)` gives a call's outcome, and how long it takes. */
function make(size, answer) {
  const made = rig(createCluster, { nodes: Array.from({ length: size }, (_, i) => `n${i}`) });
  const calls = [];
  const call = async (method = 'get') => {
    const loan = await made.pool.acquire();
    const { node } = loan.value;
    const [outcome, ms] = answer(node, method);
    if (ms > 0) await sleep(ms);
    loan.report(outcome, method);
    loan.release();
    calls.push({ node, outcome });
  };
  const failed = () => calls.filter(({ outcome }) => outcome !== 'success').length;
  const setAside = () => [...new Set(made.eventsOf('setAside').map(({ node }) => node))];
  return { ...made, calls, call, failed, setAside };
}

describe('a node that does far worse than its peers', () => {
  it.each([
    [2, 'failure', 1],
    [3, 'failure', 50],
    [3, 'exception', 10],
    [10, 'failure', 1],
    [10, 'exception', 50],
  ])('one of %i with a quick %s, beside %i ms calls, fails under 2 %% and is soon back', async (size, outcome, ms) => {
    let sick = true;
    const { call, calls, failed, setAside } = make(size, (node) =>
      sick && node === 'n1' ? [outcome, 0] : ['success', ms],
    );
    await offer(seeded(size), 300, 8000, call);
    expect([failed() / calls.length < 0.02, setAside()]).toEqual([true, ['n1']]);
    sick = false;
    await offer(seeded(1), 300, 2500, call);
    calls.length = 0;
    await offer(seeded(2), 300, 1000, call);
    expect(calls.filter(({ node }) => node === 'n1').length).toBeGreaterThan(calls.length / size / 2);
  });

  it('cannot empty the queue by failing at once while its peers are full', async () => {
    const { call, failed } = make(3, (node) => (node === 'n0' ? ['failure', 0] : ['success', 50]));
    const burst = track(Promise.all(Array.from({ length: 1000 }, () => call())));
    await pass(3000);
    expect(burst.settled).toBe(true);
    expect(failed()).toBeLessThan(30);
  });

  it.each([
    ['a third of its calls', (random) => random() < 0.33],
    ['one method in ten', (_, method) => method === 'm0'],
  ])('is set aside for failing %s', async (_, fails) => {
    const random = seeded(3);
    const { call, setAside } = make(3, (node, method) =>
      node === 'n2' && fails(random, method) ? ['exception', 1] : WELL,
    );
    await offer(random, 300, 3000, () => call(`m${random.below(10)}`));
    expect(setAside()).toEqual(['n2']);
  });

  it('is set aside for time-outs among peers that mostly raise exceptions', async () => {
    const random = seeded(4);
    const answer = (node) => (node === 'n0' ? ['timeout', 100] : random() < 0.9 ? ['exception', 10] : WELL);
    const { call, setAside } = make(3, answer);
    await offer(random, 300, 1000, call);
    expect(setAside()).toEqual(['n0']);
  });

  it.each([
    ['failure', 2],
    ['exception', 1],
  ])('two of three with a quick %s: %i set aside, and the well one is not crowded out', async (outcome, count) => {
    const { pool, call, calls, failed } = make(3, (node) => (node === 'n0' ? WELL : [outcome, 0]));
    await offer(seeded(5), 300, 4000, call);
    expect(pool.stats().nodes.filter(({ setAside }) => setAside)).toHaveLength(count);
    expect(failed() / calls.length).toBeLessThan(count === 2 ? 0.15 : 0.55);
  });

  it('is taken back when its peers come to fail alike', async () => {
    let allSick = false;
    const { pool, call, setAside } = make(3, (node) => (allSick || node === 'n0' ? ['failure', 1] : WELL));
    await offer(seeded(6), 300, 1000, call);
    allSick = true;
    await offer(seeded(7), 300, 4500, call);
    expect([setAside(), pool.stats().nodes.some((node) => node.setAside)]).toEqual([['n0'], false]);
  });
});

describe('no node is set aside', () => {
  it.each([
    [2, 0.02, 'timeout'],
    [2, 0.5, 'exception'],
    [3, 0.1, 'failure'],
    [3, 1, 'failure'],
    [10, 0.3, 'exception'],
    [10, 1, 'timeout'],
  ])('when all %i begin to end a share of %d in a %s', async (size, share, outcome) => {
    const random = seeded(size);
    let rate = 0;
    const { call, failed, setAside } = make(size, () =>
      random() < rate ? [outcome, outcome === 'timeout' ? 20 : 0] : ['success', 1 + random.below(9)],
    );
    await offer(random, 2000, 500, call);
    rate = share;
    await offer(random, 2000, 4000, call);
    rate = 0;
    await offer(random, 2000, 500, call);
    expect([failed() > 100, setAside()]).toEqual([true, []]);
  });

  it('for one method that times out everywhere', async () => {
    const random = seeded(8);
    const { call, setAside } = make(3, (_, method) => (method === 'report' ? ['timeout', 500] : WELL));
    await offer(random, 300, 4000, () => call(random() < 0.1 ? 'report' : 'get'));
    expect(setAside()).toEqual([]);
  });

  it("for a caller's regular pattern of mistakes", async () => {
    for (const size of [2, 3, 4]) {
      let count = 0;
      const { call, setAside } = make(size, () => [count++ % size === 0 ? 'exception' : 'success', 0]);
      for (let i = 0; i < 300; i++) await call();
      expect(setAside()).toEqual([]);
    }
  });

  it('for time-outs that came together while no node was heard from', async () => {
    const { pool, hold, call, setAside } = make(2, () => ['success', 0]);
    const loans = await hold(8, { node: 'n0' });
    await pass(2000);
    for (const loan of loans) loan.report('timeout', 'get');
    for (let i = 0; i < 5; i++) {
      const loan = await pool.acquire({ node: 'n1' });
      loan.report('success', 'get');
      loan.release();
    }
    await call();
    expect(setAside()).toEqual([]);
  });

  it('for the death of one connection that many leases shared', async () => {
    const { pool, hold, eventsOf } = rig(createCluster, { nodes: 'a,b', concurrency: 50 });
    const leases = await hold(50, { node: 'a' });
    leases[0].value.evict();
    for (const lease of leases) lease.destroy();
    for (let i = 0; i < 100; i++) await pool.use(() => {}, { node: 'b' });
    expect(eventsOf('setAside')).toEqual([]);
  });
});

describe('with one of two nodes frozen, a lone caller', () => {
  async function run(makeSignal, thrown = (error) => error) {
    const { pool, eventsOf } = rig(createCluster, { nodes: 'frozen,well' });
    let failures = 0;
    await pool.start();
    const caller = async () => {
      for (let i = 0; i < 60; i++) {
        const signal = makeSignal();
        const work = ({ node }) =>
          workFor(node === 'well' ? 5 : 60_000, signal).catch((e) => Promise.reject(thrown(e)));
        await pool.use(work, thrown.length === 0 ? { signal } : {}).catch(() => failures++);
      }
    };
    await Promise.all([caller(), pass(10_000)]);
    return { failures, setAside: eventsOf('setAside').map(({ node }) => node) };
  }

  it.each([
    ["the signal's reason", undefined],
    [
      "one of Node's own abort errors",
      (cause) => Object.assign(new Error('aborted', { cause }), { name: 'AbortError' }),
    ],
    ['an error of its own', () => new Error('gave up')],
  ])('whose work times out with %s has it set aside', async (_, thrown) => {
    const { failures, setAside } = await run(() => timeoutSignal(100), thrown);
    expect([failures <= 5, setAside]).toEqual([true, ['frozen']]);
  });

  it('who aborts for other reasons tells nothing of it', async () => {
    const impatient = () => {
      const control = new AbortController();
      setTimeout(() => control.abort(), 100);
      return control.signal;
    };
    expect((await run(impatient)).setAside).toEqual([]);
  });
});

// Random borrows, aborts, failures, resizes and closes against hooks that settle only when the model says so.
import { describe, expect, it, vi } from 'vitest';
import { createCluster, createPool } from '../../src/index.js';
import { gate, pass, track, useFakeClock } from '../support/fakes.js';
import { seeded } from '../support/random.js';

useFakeClock();

const SEEDS = Number(process.env.MODEL_SEEDS ?? 150);
const STEPS = 250;
const HOOK_TIMEOUT_MS = 400;
const NODES = ['a:1', 'b:1', 'c:1'];
const CODES = ['ACQUIRE_TIMEOUT', 'CONNECT_FAILED', 'QUEUE_FULL', 'POOL_CLOSED', 'ABORTED'];

function randomOptions({ pick, below }) {
  const max = 1 + below(5);
  const minIdle = pick([0, 0, 1, 2]);
  return {
    max,
    min: below(max + 1),
    minIdle,
    maxIdle: pick([Infinity, minIdle, minIdle + 1]),
    concurrency: pick([1, 1, 2, 3]),
    order: pick(['lifo', 'fifo']),
    maxWaiting: pick([0, 3, 1000, 1000]),
    maxCreating: pick([1, 4]),
    growAboveWaitRatio: pick([0, 0, 1]),
    validateAfterIdleMs: pick([0, 50, 500]),
    validateOnReturn: pick([false, false, true]),
    keepaliveMs: pick([Infinity, 300]),
    maxLifetimeMs: pick([Infinity, 900]),
    maxUses: pick([Infinity, 3]),
    idleTimeoutMs: pick([600, 300_000]),
    autoSize: pick([false, false, false, true]),
    acquireTimeoutMs: 1000,
    createTimeoutMs: HOOK_TIMEOUT_MS,
    validateTimeoutMs: HOOK_TIMEOUT_MS,
    destroyTimeoutMs: HOOK_TIMEOUT_MS,
  };
}

class World {
  connections = [];
  /** Hooks that have not settled. */
  gates = [];
  callers = [];
  leases = [];
  faults = [];
  overtaken = [];
  healthy = false;
  closed = undefined;
  /** Nodes that were removed: if one comes back, its old pool drains beside its new one. */
  removed = new Set();

  constructor(seed, clustered) {
    this.random = seeded(seed);
    this.options = randomOptions(this.random);
    this.max = this.options.max;
    this.nodes = clustered ? NODES : undefined;
    const hooks = {
      create: (context) => this.create(context),
      destroy: (connection) => this.destroy(connection),
      validate: this.random() < 0.7 ? (connection) => this.validate(connection) : undefined,
    };
    this.pool = clustered
      ? createCluster({ ...this.options, ...hooks, nodes: NODES })
      : createPool({ ...this.options, ...hooks });
  }

  demand(condition, fault) {
    if (!condition) this.faults.push(fault);
  }

  hook(kind, node, succeed) {
    if (this.healthy || (kind !== 'create' && this.random() < 0.3)) return succeed();
    const opened = { ...gate(), kind, node, succeed, expires: performance.now() + HOOK_TIMEOUT_MS };
    this.gates.push(opened);
    return opened.promise;
  }

  create({ node, evict, retire }) {
    const busy = this.gates.filter(
      (hook) => hook.node === node && hook.kind !== 'validate' && !hook.late && hook.expires > performance.now(),
    );
    const open = this.connections.filter((connection) => connection.node === node && !connection.destroyed);
    // A connect that has timed out no longer counts, nor does the value that it gives later.
    const counted = busy.length + open.filter((connection) => !connection.late).length;
    this.demand(counted < this.max || this.removed.has(node), 'went above max');
    const expires = performance.now() + HOOK_TIMEOUT_MS;
    return this.hook('create', node, () => {
      const connection = { node, evict, retire, leases: 0, destroyed: 0, late: performance.now() >= expires };
      this.connections.push(connection);
      return connection;
    });
  }

  validate(connection) {
    this.demand(connection.leases === 0 && !connection.destroyed, 'validated a connection in use or closed');
    connection.checking = true;
    return this.hook('validate', connection.node, () => !(connection.checking = false));
  }

  destroy(connection) {
    this.demand(connection.destroyed++ === 0, 'destroyed twice');
    this.demand(connection.leases === 0 || this.closed, 'destroyed a connection in use');
    // As a socket's close handler would.
    if (this.random() < 0.5) connection.evict();
    return this.hook('destroy', connection.node, () => {});
  }

  borrow() {
    const { random } = this;
    const control = new AbortController();
    const node = this.nodes && random() < 0.3 ? random.pick(this.nodes) : undefined;
    const exclusive = random() < 0.15;
    const timeoutMs = random.pick([undefined, undefined, 0, 30, 200]);
    const caller = { control, node, settled: false, deadline: performance.now() + (timeoutMs ?? 1000) };
    this.callers.push(caller);
    this.pool.acquire({ signal: control.signal, timeoutMs, exclusive, node }).then(
      (lease) => {
        caller.settled = true;
        const connection = lease.value;
        this.demand(!connection.dead && !connection.checking && !connection.destroyed, 'lent an unusable connection');
        this.demand(++connection.leases <= (exclusive ? 1 : this.options.concurrency), 'lent beyond concurrency');
        this.demand(!connection.exclusive, 'shared an exclusive connection');
        this.demand(node === undefined || connection.node === node, 'lent from the wrong node');
        const overtaken = this.callers
          .slice(0, this.callers.indexOf(caller))
          .filter((other) => !other.settled && other.node === node);
        if (!this.removed.has(node)) this.overtaken.push(...overtaken);
        connection.exclusive = exclusive;
        this.leases.push({ lease, connection });
      },
      (error) => {
        caller.settled = true;
        this.demand(CODES.includes(error.code), `rejected with ${error.stack}`);
      },
    );
  }

  takeOne(items) {
    return items.splice(this.random.below(items.length), 1)[0];
  }

  giveBack(how) {
    const held = this.takeOne(this.leases);
    if (held === undefined) return;
    held.connection.leases--;
    held.connection.exclusive = false;
    if (how === 'destroy') held.connection.dead = true;
    held.lease[how]();
    if (this.random() < 0.1) held.lease.destroy();
  }

  settle(succeed) {
    const hook = this.takeOne(this.gates);
    if (succeed) hook?.resolve(hook.succeed());
    else hook?.reject(new Error('failed'));
  }

  kill(how) {
    const connection = this.random.pick(this.connections.filter(({ destroyed }) => !destroyed));
    if (connection === undefined) return;
    connection.dead = true;
    connection[how]();
  }

  resize() {
    this.max = 1 + this.random.below(5);
    this.pool.resize({ max: this.max, min: this.random.below(this.max + 1) });
  }

  clear() {
    for (const connection of this.connections) connection.dead = true;
    this.pool.clear();
  }

  setNodes() {
    if (this.nodes === undefined || this.closed) return;
    const kept = this.random.pick(NODES);
    this.nodes = NODES.filter((node) => node === kept || this.random() < 0.6);
    for (const node of NODES) if (!this.nodes.includes(node)) this.removed.add(node);
    this.pool.setNodes(this.nodes);
  }

  async step() {
    const { random } = this;
    const moves = [
      [25, () => this.borrow()],
      [16, () => this.giveBack('release')],
      [3, () => this.giveBack('destroy')],
      [28, () => this.settle(true)],
      [6, () => this.settle(false)],
      [3, () => random.pick(this.callers.filter(({ settled }) => !settled))?.control.abort({ code: 'ABORTED' })],
      [3, () => this.kill(random.pick(['evict', 'retire']))],
      [8, () => pass(random.pick([1, 20, 60, 450]))],
      [2, () => this.resize()],
      [1, () => this.clear()],
      [1, () => this.setNodes()],
      [1, () => track(this.pool.start())],
      [0.3, () => this.pool.watch()],
      [0.15, () => (this.closed ??= track(this.pool.close({ timeoutMs: 700 })))],
    ];
    let draw = random() * moves.reduce((total, [weight]) => total + weight, 0);
    await moves.find(([weight]) => (draw -= weight) < 0)[1]();
    await pass();
    this.check();
  }

  check() {
    const stats = this.pool.stats();
    const open = this.connections.filter(({ destroyed }) => !destroyed);
    const waiting = this.callers.filter(({ settled }) => !settled);
    this.demand(
      waiting.every(({ deadline }) => performance.now() <= deadline + 2),
      'a caller outlived its deadline',
    );
    this.demand(!this.overtaken.some(({ settled }) => !settled), 'served out of order');
    this.overtaken = [];
    const active = open.filter(({ leases }) => leases > 0).length;
    const truth = { size: open.length, active, idle: open.length - active, waiting: waiting.length };
    if (!this.closed) truth.leases = this.leases.length;
    for (const [key, value] of Object.entries(truth))
      this.demand(stats[key] === value, `${key} is ${stats[key]}, not ${value}`);
    if (this.faults.length > 0) throw new Error(this.faults.join('; '));
  }

  /** Whatever happened, a pool whose server is well again must serve, and must close cleanly. */
  async finish() {
    this.healthy = true;
    for (let round = 0; round < 30; round++) {
      while (this.gates.length > 0) this.settle(true);
      while (this.leases.length > 0) this.giveBack('release');
      await pass(100);
      this.check();
    }
    if (!this.closed) {
      for (const node of new Set([undefined, ...(this.nodes ?? [])])) {
        const caller = track(this.pool.use(() => 'served', { node }));
        await pass(400);
        expect(caller.error ?? caller.value).toBe('served');
      }
      for (const { size, min, max } of this.pool.stats().nodes ?? [this.pool.stats()])
        expect(size >= min && size <= max).toBe(true);
      this.closed = track(this.pool.close());
      await pass();
    }
    this.check();
    expect(this.closed).toMatchObject({ settled: true, error: undefined });
    expect(this.connections.filter(({ destroyed }) => destroyed !== 1)).toEqual([]);
    expect(vi.getTimerCount()).toBe(0);
  }
}

describe.each([
  ['a pool', false],
  ['a cluster', true],
])('%s', (_, clustered) => {
  it('keeps its invariants at every step', { timeout: SEEDS * 800 }, async () => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const world = new World(seed, clustered);
      const jitter = vi.spyOn(Math, 'random').mockImplementation(seeded(seed + 1e6));
      let step = 0;
      try {
        for (; step < STEPS; step++) await world.step();
        await world.finish();
      } catch (cause) {
        throw new Error(`seed ${seed}, step ${step}, ${JSON.stringify(world.options)}: ${cause.message}`, { cause });
      } finally {
        jitter.mockRestore();
      }
    }
  });
});

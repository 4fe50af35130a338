// Random borrows, aborts, failures, resizes and closes against hooks that settle only when the model says so.
import { describe, expect, it, vi } from 'vitest';
import { createCluster, createKeyedPool, createPool } from '../../src/index.js';
import { gate, pass, track, useFakeClock } from '../support/fakes.js';
import { seeded } from '../support/random.js';

useFakeClock();

const SEEDS = Number(process.env.MODEL_SEEDS ?? 150);
const STEPS = 250;
const HOOK_TIMEOUT_MS = 400;
const NODES = ['a:1', 'b:1', 'c:1'];
const KEYS = ['k', 'l', 'm', 'n'];
const RANKS = { high: 0, normal: 1, low: 2 };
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
  /** Time-outs in each line since it was last empty. Two may turn it to newest first. */
  timeouts = new Map();
  healthy = false;
  closed = undefined;
  /** Nodes that were removed: if one comes back, its old pool drains beside its new one. */
  removed = new Set();
  /** Keys whose last connect may have failed, so that they are pausing. */
  failed = new Set();

  constructor(seed, kind) {
    this.random = seeded(seed);
    this.options = randomOptions(this.random);
    this.max = this.options.max;
    this.nodes = kind === 'cluster' ? NODES : undefined;
    this.maxTotal = kind === 'keyed pool' ? 1 + this.random.below(6) : Infinity;
    this.keyed = kind === 'keyed pool';
    // A quarter of clusters have a node on which all work fails at once.
    this.sick = this.nodes && this.random() < 0.25 ? NODES[0] : undefined;
    const hooks = {
      create: (context) => this.create(context),
      destroy: (connection) => this.destroy(connection),
      validate: this.random() < 0.7 ? (connection) => this.validate(connection) : undefined,
      reset: this.random() < 0.5 ? (connection) => this.reset(connection) : undefined,
    };
    this.resets = hooks.reset !== undefined;
    const { min: _min, minIdle: _minIdle, ...perKey } = this.options;
    if (this.keyed) this.pool = createKeyedPool({ ...perKey, ...hooks, maxTotal: this.maxTotal });
    else if (this.nodes) this.pool = createCluster({ ...this.options, ...hooks, nodes: NODES });
    else this.pool = createPool({ ...this.options, ...hooks });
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

  /** Connections open, being opened or being closed. A hook that has timed out no longer counts, nor does its late value. */
  places(belongs = () => true) {
    const busy = this.gates.filter(
      ({ kind, expires }) => ['create', 'destroy'].includes(kind) && expires > performance.now(),
    );
    return [...busy, ...this.connections.filter(({ destroyed, late }) => !destroyed && !late)].filter(belongs).length;
  }

  /** A key plays the part of a node. */
  create({ key, node = key, evict, retire }) {
    this.demand(this.places((other) => other.node === node) < this.max || this.removed.has(node), 'went above max');
    this.demand(this.places() < this.maxTotal, 'went above maxTotal');
    const expires = performance.now() + HOOK_TIMEOUT_MS;
    this.failed.add(node);
    return this.hook('create', node, () => {
      const isLast = !this.gates.some((hook) => hook.kind === 'create' && hook.node === node);
      if (isLast && performance.now() < expires) this.failed.delete(node);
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

  reset(connection) {
    this.demand(connection.dirty, 'reset a clean connection');
    connection.dirty = false;
    return this.validate(connection);
  }

  destroy(connection) {
    this.demand(connection.destroyed++ === 0, 'destroyed twice');
    this.demand(connection.leases === 0 || this.closed, 'destroyed a connection in use');
    // As a socket's close handler would.
    if (this.random() < 0.5) connection.evict();
    return this.hook(connection.late ? 'destroyLate' : 'destroy', connection.node, () => {});
  }

  borrow() {
    const { random } = this;
    const control = new AbortController();
    const node = this.keyed ? random.pick(KEYS) : this.nodes && random() < 0.3 ? random.pick(this.nodes) : undefined;
    const exclusive = random() < 0.15;
    const priority = random.pick(['normal', 'normal', 'normal', 'high', 'low']);
    const timeoutMs = random.pick([undefined, undefined, 0, 30, 200]);
    const line = `${node} ${priority}`;
    const deadline = performance.now() + (timeoutMs ?? 1000);
    const caller = { control, node, exclusive, priority, line, settled: false, deadline };
    const options = { signal: control.signal, timeoutMs, exclusive, priority, ...this.where(node) };
    if (!this.callers.some((other) => !other.settled && other.line === line)) this.timeouts.set(line, 0);
    this.callers.push(caller);
    const refused = (error) => {
      if (caller.settled) return;
      caller.settled = true;
      if (error.code === 'ACQUIRE_TIMEOUT') this.timeouts.set(line, this.timeouts.get(line) + 1);
      this.demand(CODES.includes(error.code), `rejected with ${error.stack}`);
    };
    if (random() < 0.5) {
      const served = (lease) => this.served(caller, lease.value, lease);
      return void this.pool.acquire(options).then(served, refused);
    }
    const work = (connection) => {
      const { promise, resolve, reject } = gate();
      this.served(caller, connection, { release: resolve, destroy: () => reject(new Error('failed')), viaUse: true });
      return promise;
    };
    this.pool.use(work, options).catch(refused);
  }

  where(node) {
    return this.keyed ? { key: node } : this.nodes ? { node } : {};
  }

  served(caller, connection, lease) {
    const { node, exclusive, priority, line } = caller;
    caller.settled = true;
    const { dead, dirty, checking, destroyed } = connection;
    this.demand(!dead && !dirty && !checking && !destroyed, 'lent an unusable connection');
    this.demand(++connection.leases <= (exclusive ? 1 : this.options.concurrency), 'lent beyond concurrency');
    this.demand(!connection.exclusive, 'shared an exclusive connection');
    this.demand(node === undefined || connection.node === node, 'lent from the wrong node');
    const position = this.callers.indexOf(caller);
    const comesFirst = (other, index) =>
      RANKS[other.priority] < RANKS[priority] ||
      (other.line === line && index < position && this.timeouts.get(line) < 2);
    const overtaken = this.callers.filter((other, i) => !other.settled && other.node === node && comesFirst(other, i));
    if (!this.removed.has(node)) this.overtaken.push(...overtaken);
    connection.exclusive = exclusive;
    this.leases.push({ lease, connection });
  }

  takeOne(items) {
    return items.splice(this.random.below(items.length), 1)[0];
  }

  giveBack(how, held = this.random.pick(this.leases)) {
    if (held === undefined) return;
    this.leases.splice(this.leases.indexOf(held), 1);
    held.connection.leases--;
    held.connection.exclusive = false;
    if (how === 'destroy') held.connection[held.lease.viaUse && this.resets ? 'dirty' : 'dead'] = true;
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
    if (this.closed) return;
    this.max = 1 + this.random.below(5);
    if (this.keyed) this.pool.resize({ max: this.max, maxTotal: (this.maxTotal = 1 + this.random.below(6)) });
    else this.pool.resize({ max: this.max, min: this.random.below(this.max + 1) });
  }

  clear() {
    const key = this.keyed && this.random() < 0.7 ? this.random.pick(KEYS) : undefined;
    for (const connection of this.connections) connection.dead ||= key === undefined || connection.node === key;
    this.pool.clear(key && { key });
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
    for (
      let held;
      this.sick && (held = this.leases.find(({ connection }) => connection.node === this.sick));
      await pass()
    )
      this.giveBack('destroy', held);
    this.check();
  }

  /** No key with nothing open waits while an idle connection could be closed for it. */
  checkKeys(open, waiting) {
    const idle = open.filter(({ leases, node }) => leases === 0 && !waiting.some((caller) => caller.node === node));
    const isAtRest = this.gates.length === 0 && this.options.growAboveWaitRatio === 0;
    const isOwed = ({ node }) => this.places((other) => other.node === node) === 0 && !this.failed.has(node);
    if (isAtRest && (idle.length > 0 || this.places() < this.maxTotal))
      this.demand(!waiting.some(isOwed), 'starved a key');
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
    if (this.keyed) this.checkKeys(open, waiting);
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
      await pass();
      for (; this.leases.length > 0; await pass()) this.giveBack('release');
      await pass(100);
      this.check();
    }
    if (!this.closed) {
      for (const node of this.keyed ? KEYS : [undefined, ...(this.nodes ?? [])]) {
        const caller = track(this.pool.use(() => 'served', this.where(node)));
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

describe.each(['pool', 'cluster', 'keyed pool'])('a %s', (kind) => {
  it('keeps its invariants at every step', { timeout: SEEDS * 800 }, async () => {
    for (let seed = 0; seed < SEEDS; seed++) {
      const world = new World(seed, kind);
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

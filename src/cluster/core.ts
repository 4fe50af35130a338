import { MillpondError, messageOf } from '../base/errors.js';
import { Observers } from '../base/events.js';
import { checkOptions } from '../base/options.js';
import type { Spec } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import { checkBounds } from '../pool/core.js';
import { type Diagnosis, Lender } from '../pool/lender.js';
import type { Loan } from '../pool/loan.js';
import type { PoolSettings } from '../pool/options.js';
import type { Borrow, Waiter } from '../pool/waiter.js';
import type { Bounds, PoolStats } from '../pool/types.js';
import { Chooser } from './chooser.js';
import { type Circle, Member } from './member.js';
import type { NodeOptions, Nodes } from './options.js';
import type { Cluster, ClusterHooks, ClusterStats } from './types.js';

/** How long start-up waits for slower nodes once one has answered. */
const STRAGGLER_MS = 500;

const TOTALS = [
  'borrows',
  'created',
  'destroyed',
  'invalid',
  'timeouts',
  'refused',
  'connectFailures',
  'leaks',
] as const;
const USAGE = [...TOTALS, 'size', 'idle', 'active', 'leases', 'overdue', 'waiting', 'creating'] as const;
const BOUNDS = ['min', 'max', 'minIdle', 'maxIdle', 'limit'] as const;

function sum<Key extends keyof PoolStats>(
  keys: readonly Key[],
  parts: Partial<Record<Key, number>>[],
): Record<Key, number> {
  return Object.fromEntries(
    keys.map((key) => [key, parts.reduce((total, part) => total + (part[key] ?? 0), 0)]),
  ) as Record<Key, number>;
}

/** One queue of callers in front of one pool per node. */
export class ClusterCore<T> extends Lender<T> implements Cluster<T>, Circle<T> {
  members: readonly Member<T>[] = [];
  hasWorked = false;
  readonly maxLeasesPerNode: number;
  readonly #hooks: ClusterHooks<T>;
  readonly #nodesSpec: Spec;
  readonly #chooser = new Chooser<T>();
  #nodes: readonly NodeOptions[] = [];
  #byAddress = new Map<string, Member<T>>();
  /** Removed nodes that still have work. */
  readonly #leaving = new Set<Member<T>>();
  /** What nodes that have left added to the totals, which never go down. */
  #bygone = sum(TOTALS, []);
  #watchers = 0;
  #onEmpty: (() => void) | undefined;

  constructor(
    settings: PoolSettings,
    hooks: ClusterHooks<T>,
    nodesSpec: Spec,
    nodes: Nodes,
    maxLeasesPerNode = Infinity,
  ) {
    super(settings, new Observers(settings.name));
    this.maxLeasesPerNode = maxLeasesPerNode;
    this.#hooks = hooks;
    this.#nodesSpec = nodesSpec;
    this.setNodes(nodes);
  }

  get down(): boolean {
    return this.members.every(({ pool }) => pool.down);
  }

  has(node: string): boolean {
    return this.#byAddress.has(node);
  }

  /** For drivers that route by themselves: whether another node would be the better bet. */
  isAiling(node: string): boolean {
    const member = this.#byAddress.get(node);
    return member !== undefined && (member.pool.down || member.health.aside);
  }

  setNodes(given: Nodes): void {
    if (this.closing) throw this.closedError();
    const { nodes } = checkOptions<{ nodes: NodeOptions[] }>(
      this.subject,
      { nodes: this.#nodesSpec },
      { nodes: given },
    );
    this.#arrange(nodes, this.settings);
  }

  resize(bounds: Bounds): void {
    this.#arrange(this.#nodes, { ...this.settings, ...checkBounds(this.subject, this.settings, bounds) });
  }

  async begin(): Promise<void> {
    if (this.closing) throw this.closedError();
    const starts = this.members.map(({ pool }) => pool.begin());
    await Promise.any(starts).catch(() => {
      throw this.closing ? this.closedError() : this.#connectError();
    });
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, STRAGGLER_MS);
      void Promise.allSettled(starts).then(() => resolve(clearTimeout(timer)));
    });
  }

  stats(): ClusterStats {
    const nodes = this.members.map(({ pool, address, health }) => ({
      ...pool.stats(),
      node: address,
      setAside: health.aside,
    }));
    const own = { timeouts: this.timeouts, refused: this.refused, waiting: this.queue.size };
    const usage = sum(USAGE, [own, this.#bygone, ...nodes, ...[...this.#leaving].map(({ pool }) => pool.stats())]);
    return { name: this.name, ...usage, ...sum(BOUNDS, nodes), down: this.down, nodes };
  }

  diagnose(): Diagnosis {
    const parts = this.members.map(({ pool }) => pool.diagnose());
    return {
      longestLeaseMs: Math.max(...parts.map((part) => part.longestLeaseMs)),
      validating: parts.reduce((total, part) => total + part.validating, 0),
      connectFailure: parts.find((part) => part.connectFailure !== undefined)?.connectFailure,
    };
  }

  clear(): void {
    for (const { pool } of [...this.members, ...this.#leaving]) pool.clear();
  }

  watch(): () => void {
    let watching = 1;
    this.#watchers++;
    this.#passOnWatch();
    return () => {
      this.#watchers -= watching;
      watching = 0;
      this.#passOnWatch();
    };
  }

  override route({ node }: Borrow): Lender<T> {
    if (node === undefined) return this;
    const member = this.#byAddress.get(node);
    if (member !== undefined) return member.pool;
    const name = String(node);
    throw new MillpondError(
      'INVALID_OPTION',
      `${this.subject} has no node ${quote(name)}${suggest(name, this.#byAddress.keys())}`,
    );
  }

  /** Takes a caller out of whichever queue it is in. */
  override withdraw(waiter: Waiter<T>, timedOut = false): boolean {
    const { node } = waiter.request;
    if (node === undefined) return super.withdraw(waiter, timedOut);
    const member = [...this.#leaving, ...this.members].find(({ pool }) => pool.queue.has(waiter));
    return member?.pool.withdraw(waiter, timedOut) ?? false;
  }

  take(request: Borrow, since?: number): Loan<T> | undefined {
    const { members } = this;
    if (members.length > 1) return this.#chooser.take(members, request, since);
    const { pool } = members[0] as Member<T>;
    return pool.queue.size > 0 && pool.queue.since <= (since ?? Infinity) ? undefined : pool.take(request, since);
  }

  protected balance(): void {
    while (this.serveFirst());
    if (this.queue.size === 0) return this.#onEmpty?.();
    for (const { pool } of this.members) if (pool.hasHeadroom) pool.provide();
  }

  /** Every usable node works on its share of the queue, so a node whose connects hang strands nobody. */
  demandOn(member: Member<T>): number {
    if (member.pool.closing) return 0;
    let usable = 0;
    for (const { health } of this.members) if (!health.aside) usable++;
    if (usable > 0 && (member.health.aside || member.pool.leases >= member.health.allowance)) return 0;
    return Math.ceil(this.queue.connectionsNeeded(this.settings.concurrency) / (usable || this.members.length));
  }

  connected(): void {
    if (this.hasWorked) return;
    this.hasWorked = true;
    for (const { pool } of this.members) if (pool.down) pool.serve();
  }

  connectFailed(): void {
    if (this.queue.size === 0) return;
    // A caller is told only once every node has been tried since it came.
    if (this.down)
      this.queue.failAll(this.#connectError(), Math.ceil(Math.min(...this.members.map(({ pool }) => pool.failedAt))));
    this.serve();
  }

  protected async drain(): Promise<void> {
    if (this.down) this.queue.failAll(this.closedError(this.diagnose().connectFailure));
    if (this.queue.size > 0) await new Promise<void>((resolve) => (this.#onEmpty = resolve));
    await Promise.all([...this.members, ...this.#leaving].map((member) => this.#dismiss(member)));
  }

  cutOff(): void {
    this.queue.failAll(this.closedError(this.diagnose().connectFailure));
    for (const member of [...this.members, ...this.#leaving]) {
      void this.#dismiss(member);
      member.pool.cutOff();
    }
    this.serve();
  }

  /** Checks everything before it changes anything. */
  #arrange(nodes: readonly NodeOptions[], shared: PoolSettings): void {
    const wanted = new Map<string, PoolSettings>();
    for (const { address, ...own } of nodes) {
      if (wanted.has(address))
        throw new MillpondError('INVALID_OPTION', `${this.subject}: nodes: ${quote(address)} is listed twice`);
      const settings = { ...shared, ...own };
      // A node's own bound wins over the shared one on the other side.
      if (own.min === undefined) settings.min = Math.min(settings.min, settings.max);
      else settings.max = Math.max(settings.min, settings.max);
      if (own.minIdle === undefined) settings.minIdle = Math.min(settings.minIdle, settings.maxIdle);
      else settings.maxIdle = Math.max(settings.minIdle, settings.maxIdle);
      wanted.set(address, settings);
    }
    Object.assign(this.settings, shared);
    const before = this.#byAddress;
    this.#nodes = nodes;
    this.#byAddress = new Map(
      [...wanted].map(([address, settings]) => [address, before.get(address) ?? this.#admit(address, settings)]),
    );
    this.members = [...this.#byAddress.values()];
    this.#passOnWatch();
    for (const [address, { pool }] of this.#byAddress) {
      const { min, max, minIdle, maxIdle } = wanted.get(address) as PoolSettings;
      Object.assign(pool.settings, { minIdle, maxIdle });
      pool.resize({ min, max });
      if (this.hasWorked && !before.has(address)) pool.warmUp();
    }
    for (const [address, member] of before) if (!wanted.has(address)) void this.#letGo(member);
    this.serve();
  }

  #admit(node: string, settings: PoolSettings): Member<T> {
    const { create, destroy, validate } = this.#hooks;
    return new Member(this, node, settings, { create: (context) => create({ ...context, node }), destroy, validate });
  }

  async #letGo(member: Member<T>): Promise<void> {
    this.#leaving.add(member);
    await this.#dismiss(member);
    this.#leaving.delete(member);
    this.#bygone = sum(TOTALS, [this.#bygone, member.pool.stats()]);
  }

  #dismiss({ health, pool }: Member<T>): Promise<void> {
    health.stop();
    return pool.shutDown();
  }

  #passOnWatch(): void {
    for (const member of this.members) {
      if (this.#watchers > 0) member.unwatch ??= member.pool.watch();
      else {
        member.unwatch?.();
        member.unwatch = undefined;
      }
    }
  }

  #connectError(): MillpondError {
    const causes = this.members.map(({ pool }) => pool.diagnose().connectFailure);
    const lines = this.members.map(({ address }, index) => `${address}: ${messageOf(causes[index])}`).join('; ');
    const cause = causes.length === 1 ? causes[0] : new AggregateError(causes, lines);
    return new MillpondError('CONNECT_FAILED', `${this.subject}: cannot connect to ${lines}`, { cause });
  }
}

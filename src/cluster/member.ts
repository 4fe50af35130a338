import type { Observers } from '../base/events.js';
import { now } from '../base/time.js';
import { type Parent, PoolCore } from '../pool/core.js';
import type { Loan, Outcome } from '../pool/loan.js';
import type { PoolSettings } from '../pool/options.js';
import type { Queue } from '../pool/queue.js';
import type { Hooks } from '../pool/types.js';
import { Health } from './health.js';

/** The cluster, as one of its nodes sees it. */
export interface Circle<T> {
  readonly observers: Observers;
  readonly queue: Queue<T>;
  readonly members: readonly Member<T>[];
  readonly hasWorked: boolean;
  readonly maxLeasesPerNode: number;
  demandOn(member: Member<T>): number;
  serve(): void;
  connected(): void;
  connectFailed(): void;
}

/** One node: its pool, and what the cluster has learnt of it. */
export class Member<T> implements Parent<T> {
  readonly pool: PoolCore<T>;
  readonly health: Health;
  /** When it last answered, or was given work while it had none. */
  progressAt = 0;
  /** How many callers the cluster had served when it was last chosen. */
  chosenAt = 0;
  /** The lease that is probing it. */
  probe: Loan<T> | undefined;
  /** Leases whose end says nothing about it. */
  readonly ignored = new Set<Loan<T>>();
  /** Ends the cluster's watch on its pool. */
  unwatch: (() => void) | undefined;
  readonly #circle: Circle<T>;

  constructor(circle: Circle<T>, address: string, settings: PoolSettings, hooks: Hooks<T>) {
    const { observers } = circle;
    this.#circle = circle;
    this.pool = new PoolCore(settings, hooks, observers, address, this);
    this.health = new Health({
      setAside: (cause) => observers.emit({ type: 'setAside', cause }, address),
      restored: () => observers.emit({ type: 'restored' }, address),
      probeDue: () => circle.serve(),
    });
  }

  get address(): string {
    return this.pool.node as string;
  }

  /** A lone node is never compared or set aside. */
  get timesLeases(): boolean {
    return this.#circle.members.length > 1 || this.health.aside || this.health.allowance < Infinity;
  }

  get hasWorked(): boolean {
    return this.#circle.hasWorked;
  }

  get maxLeases(): number {
    return this.#circle.maxLeasesPerNode;
  }

  get waiting(): number {
    return this.#circle.queue.size;
  }

  get waitingSince(): number {
    return this.#circle.queue.since;
  }

  demand(): number {
    return this.waiting === 0 ? 0 : this.#circle.demandOn(this);
  }

  serve(): void {
    if (this.waiting > 0) this.#circle.serve();
  }

  connected(): void {
    this.health.connected(this.pool.leases);
    this.#circle.connected();
  }

  connectFailed(cause: unknown): void {
    if (this.#judged) this.health.connectFailed(cause, this.pool.stats().size > 0);
    this.#circle.connectFailed();
  }

  lost(cause: unknown): void {
    if (this.#judged) this.health.failed(cause);
  }

  reported(loan: Loan<T>, outcome: Outcome): void {
    if ((this.ignored.size > 0 && this.ignored.delete(loan)) || !loan.timed || !this.timesLeases) return;
    const { health } = this;
    if (outcome === 'success' || outcome === 'exception') {
      this.progressAt = now();
      health.answered(this.progressAt - loan.since, this.pool.leases);
    } else if (outcome !== 'none' && this.#judged) {
      // The work failed, which may or may not be the node's doing.
      health.failed(new Error('work on its connections keeps failing'), 0.5);
    }
    if (loan !== this.probe) return;
    this.probe = undefined;
    if (health.aside && this.#judged) health.rest();
  }

  get #judged(): boolean {
    return this.#circle.members.length > 1 && !this.pool.closing;
  }
}

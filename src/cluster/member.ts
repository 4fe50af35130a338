import type { Observers } from '../base/events.js';
import { Link } from '../base/ring.js';
import { now } from '../base/time.js';
import { PoolCore } from '../pool/core.js';
import type { Loan, Outcome } from '../pool/loan.js';
import type { PoolSettings } from '../pool/options.js';
import type { Demand, Parent } from '../pool/parent.js';
import type { Hooks } from '../pool/types.js';
import { Health, type HealthGroup } from './health.js';

/** The cluster, as one of its nodes sees it. */
export interface MemberOwner<T> {
  readonly observers: Observers;
  readonly group: HealthGroup;
  demandOn(member: Member<T>): Demand | undefined;
  changed(member: Member<T>): void;
  lent(member: Member<T>, loan: Loan<T>): void;
  connected(): void;
  connectFailed(): void;
}

/** One node: its pool, and what the cluster has learnt of it. */
export class Member<T> implements Parent<T> {
  readonly address: string;
  readonly pool: PoolCore<T>;
  readonly health: Health;
  /** Leases whose outcome is still open. One that has timed out may be held a while longer, and is not among them. */
  inFlight = 0;
  /** When it last answered, or was given work while it had none. */
  progressAt = 0;
  /** How many callers the cluster had served when it was last chosen: the lowest has the next turn. */
  chosenAt = 0;
  /** Ends the cluster's watch on its pool. */
  unwatch: (() => void) | undefined;
  readonly links = {
    vacant: new Link<Member<T>>(this),
    roomy: new Link<Member<T>>(this),
    probe: new Link<Member<T>>(this),
    supplier: new Link<Member<T>>(this),
  };
  readonly #owner: MemberOwner<T>;

  constructor(owner: MemberOwner<T>, address: string, settings: PoolSettings, hooks: Hooks<T>) {
    const { observers, group } = owner;
    this.address = address;
    this.#owner = owner;
    this.pool = new PoolCore(settings, hooks, observers, address, this);
    this.health = new Health(group, {
      setAside: (cause) => observers.emit({ type: 'setAside', cause }, address),
      restored: () => observers.emit({ type: 'restored' }, address),
      changed: () => this.changed(),
    });
  }

  /** Whether it may be given a caller who asked for no node. If all are set aside, all may. */
  get isUsable(): boolean {
    const { health, pool } = this;
    if (pool.closing) return false;
    return health.aside ? this.#owner.group.allAside : this.inFlight < health.allowance;
  }

  get canGrow(): boolean {
    return this.pool.hasHeadroom && this.isUsable;
  }

  /** Takes it out of the cluster. It finishes the work that it has. */
  leave(): Promise<void> {
    this.health.leave();
    for (const link of Object.values(this.links)) link.remove();
    return this.pool.shutDown();
  }

  demand(): Demand | undefined {
    return this.#owner.demandOn(this);
  }

  changed(): void {
    this.#owner.changed(this);
  }

  connected(): void {
    this.health.connected(this.inFlight);
    this.#owner.connected();
  }

  connectFailed(cause: unknown): void {
    // A node at its connection limit still serves on those that are open.
    if (this.pool.size === 0) this.health.refused(cause);
    this.#owner.connectFailed();
  }

  validationTimedOut(cause: unknown): void {
    this.health.validationTimedOut(cause, now() - this.pool.settings.validateTimeoutMs / 2);
  }

  lent(loan: Loan<T>): void {
    if (this.inFlight++ === 0) this.progressAt = loan.since;
    this.#owner.lent(this, loan);
  }

  reported(loan: Loan<T>, outcome: Outcome | 'lost', method: string | undefined): void {
    this.inFlight--;
    if (!loan.timed || !this.pool.timesLeases) return;
    const time = now();
    if (outcome !== 'timeout' && outcome !== 'lost' && outcome !== 'none') this.progressAt = time;
    // It misses a turn, or a caller's regular pattern of mistakes could fall on this node alone.
    if (outcome !== 'success' && outcome !== 'none' && loan.request.node === undefined)
      this.chosenAt += this.#owner.group.size;
    this.health.report(outcome, method, loan.since, time, this.inFlight);
    // The lease may be held a while yet, so its end cannot be waited for.
    if (outcome === 'timeout') this.changed();
  }
}

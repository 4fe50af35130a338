import type { DestroyReason } from '../base/events.js';
import type { PoolCore } from './core.js';
import type { Loan } from './loan.js';
import type { Hooks } from './types.js';

/** Not counted: still connecting, or closed. */
export const OUTSIDE = 0;
export const IDLE = 1;
/** In use, with room for another lease. */
export const SHARED = 2;
/** In use, and taking no more leases. */
export const FULL = 3;
/** Being validated or reset. */
export const CHECKING = 4;
/** Being checked because a neighbour's check hung, so no caller should count on it. */
export const DOUBTED = 5;
export const CLOSING = 6;
export type State = 0 | 1 | 2 | 3 | 4 | 5 | 6;

/** A time that upkeep has yet to fill in: reading the clock would be a large part of a borrow's cost. */
export const UNSTAMPED = -1;

/** One connection, and what the pool knows of it. */
export class Slot<T> {
  readonly pool: PoolCore<T>;
  /** The hooks that made it, which stay its own when the pool gets others. */
  readonly hooks: Hooks<T>;
  /** The share of `maxLifetimeMs` and `maxUses` that it gets, so that connections do not all go at once. */
  readonly lifeShare = 1 - Math.random() / 10;
  value!: T;
  state: State = OUTSIDE;
  leases = 0;
  uses = 0;
  exclusive = false;
  /** To be validated when its last lease ends. */
  suspect = false;
  /** To be reset when its last lease ends. */
  dirty: { error: unknown } | undefined = undefined;
  /** Its death has been held against its node. */
  blamed = false;
  /** To be closed when its last lease ends. */
  retiring: DestroyReason | undefined = undefined;
  openedAt = 0;
  connectMs = 0;
  idleSince = UNSTAMPED;
  /** When it was last used or validated. Kept only for a pool that validates. */
  provenAt = 0;
  trustedUntil = 0;

  constructor(pool: PoolCore<T>, hooks: Hooks<T>) {
    this.pool = pool;
    this.hooks = hooks;
  }

  /** Accounts for time that the monotonic clock has missed. */
  age(ms: number): void {
    this.openedAt -= ms;
    this.provenAt -= ms;
    this.trustedUntil -= ms;
    if (this.idleSince !== UNSTAMPED) this.idleSince -= ms;
  }
}

function drop<Item>(items: Item[], item: Item): void {
  if (items[items.length - 1] === item) items.pop();
  else if (items[0] === item) items.shift();
  else items.splice(items.indexOf(item), 1);
}

/** A pool's connections by state, and its leases. Only `move` changes a state, so the counts cannot drift. */
export class Stock<T> {
  /** Every connection that is open or closing. */
  readonly slots = new Set<Slot<T>>();
  /** Longest idle first. */
  readonly idle: Slot<T>[] = [];
  readonly shared: Slot<T>[] = [];
  readonly loans: Loan<T>[] = [];
  readonly #counts = new Int32Array(CLOSING + 1);

  count(state: State): number {
    return this.#counts[state] as number;
  }

  get size(): number {
    return this.slots.size - this.count(CLOSING);
  }

  get active(): number {
    return this.count(SHARED) + this.count(FULL);
  }

  move(slot: Slot<T>, to: State, toFront = false): void {
    const from = slot.state;
    if (from === to) return;
    if (from === IDLE) drop(this.idle, slot);
    else if (from === SHARED) drop(this.shared, slot);
    else if (from === OUTSIDE) this.slots.add(slot);
    if (to === IDLE) {
      if (toFront) this.idle.unshift(slot);
      else this.idle.push(slot);
    } else if (to === SHARED) this.shared.push(slot);
    else if (to === OUTSIDE) this.slots.delete(slot);
    (this.#counts[from] as number)--;
    (this.#counts[to] as number)++;
    slot.state = to;
  }

  addLoan(loan: Loan<T>): void {
    loan.index = this.loans.push(loan) - 1;
  }

  removeLoan(loan: Loan<T>): void {
    const last = this.loans.pop() as Loan<T>;
    if (last === loan) return;
    last.index = loan.index;
    this.loans[loan.index] = last;
  }
}

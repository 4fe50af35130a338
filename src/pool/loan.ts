import { MillpondError } from '../base/errors.js';
import { quote } from '../base/text.js';
import { isTimeout } from '../base/time.js';
import type { PoolCore } from './core.js';
import type { Line } from './line.js';
import { type Slot, UNSTAMPED } from './stock.js';
import type { Lease } from './types.js';
import type { Borrow } from './waiter.js';

export type Ending = 'release' | 'destroy' | 'discard';

/**
 * What one attempt says about its node. An `exception` is one that the method declares, a `failure` is a server's error
 * or a lost connection, and `none` is evidence of nothing, such as a caller's abort.
 */
export type Outcome = 'success' | 'exception' | 'failure' | 'timeout' | 'none';

/** A lease, with the extras that the pool and the drivers need. */
export class Loan<T> implements Lease<T> {
  readonly request: Borrow;
  /** Its place among the pool's loans. */
  index = 0;
  since = UNSTAMPED;
  /** `since` was read when the lease began, not later by upkeep. */
  timed = false;
  /** It has been reported as a leak. */
  overdue = false;
  /** The line that its caller waited in, if any, and since when. */
  readonly line: Line<T> | undefined;
  readonly queuedAt: number;
  #reported = false;
  readonly #pool: PoolCore<T>;
  #slot: Slot<T> | undefined;

  constructor(slot: Slot<T>, request: Borrow, line: Line<T> | undefined, queuedAt: number) {
    this.line = line;
    this.queuedAt = queuedAt;
    this.request = request;
    this.#pool = slot.pool;
    this.#slot = slot;
  }

  get value(): T {
    if (this.#slot !== undefined) return this.#slot.value;
    throw new MillpondError('LEASE_ENDED', `pool ${quote(this.#pool.name)}: this lease has ended; acquire another`);
  }

  get node(): string | undefined {
    return this.#pool.node;
  }

  /** Says how the work went, without ending the lease. Only the first report counts. */
  report(outcome: Outcome, method?: string): void {
    if (this.#reported || this.#slot === undefined) return;
    this.#reported = true;
    const { signal } = this.request;
    if (outcome === 'timeout' || (signal?.aborted && isTimeout(signal.reason)))
      this.line?.noteLeaseTimedOut(this.queuedAt);
    this.#pool.reported(this, this.#slot, outcome, method);
  }

  release(): void {
    this.#end('release', 'success');
  }

  destroy(): void {
    this.#end('destroy', this.#interruption(undefined) ?? 'failure');
  }

  /** Like `destroy`, when the node is not to blame, as after an abort. */
  discard(): void {
    this.#end('discard', 'none');
  }

  /** The work threw, so the connection is reset if there is a hook for that, and closed if not. */
  fail(error: unknown): void {
    const slot = this.#slot;
    if (slot === undefined) return;
    if (slot.hooks.reset === undefined) return this.#end('destroy', this.#interruption(error) ?? 'failure');
    slot.dirty ??= { error };
    this.#end('release', this.#interruption(error) ?? 'exception');
  }

  [Symbol.dispose](): void {
    this.release();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.release();
  }

  /** The outcome of work that a signal cut short. */
  #interruption(error: unknown): Outcome | undefined {
    const { signal } = this.request;
    if (isTimeout(error)) return 'timeout';
    if (signal?.aborted) return isTimeout(signal.reason) ? 'timeout' : 'none';
    // Node's own functions wrap the signal's reason.
    const { name, cause } = Object(error) as Partial<Error>;
    if (name === 'AbortError') return isTimeout(cause) ? 'timeout' : 'none';
    return undefined;
  }

  #end(ending: Ending, outcome: Outcome): void {
    const slot = this.#slot;
    if (slot === undefined) return;
    this.report(outcome);
    this.#slot = undefined;
    this.#pool.takeBack(this, slot, ending);
  }
}

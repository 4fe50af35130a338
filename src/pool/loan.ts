import { MillpondError } from '../base/errors.js';
import { quote } from '../base/text.js';
import { type Slot, UNSTAMPED } from './stock.js';
import type { Lease } from './types.js';

export type Ending = 'release' | 'destroy' | 'recheck' | 'discard';

/**
 * What one attempt says about its node. An `exception` is one that the method declares, a `failure` is a server's error
 * or a lost connection, and `none` is evidence of nothing, such as a caller's abort.
 */
export type Outcome = 'success' | 'exception' | 'failure' | 'timeout' | 'none';

export interface Owner<T> {
  readonly name: string;
  readonly node: string | undefined;
  reported(loan: Loan<T>, outcome: Outcome, method: string | undefined): void;
  takeBack(loan: Loan<T>, slot: Slot<T>, ending: Ending): void;
}

/** A lease, with the extras that the pool and the drivers need. */
export class Loan<T> implements Lease<T> {
  index = 0;
  since = UNSTAMPED;
  /** `since` was read when the lease began, not later by upkeep. */
  timed = false;
  /** It has been reported as a leak. */
  overdue = false;
  outcome: Outcome | undefined = undefined;
  stack: Error | undefined = undefined;
  readonly #owner: Owner<T>;
  #slot: Slot<T> | undefined;

  constructor(owner: Owner<T>, slot: Slot<T>) {
    this.#owner = owner;
    this.#slot = slot;
  }

  get value(): T {
    if (this.#slot !== undefined) return this.#slot.value;
    throw new MillpondError('LEASE_ENDED', `pool ${quote(this.#owner.name)}: this lease has ended; acquire another`);
  }

  get node(): string | undefined {
    return this.#owner.node;
  }

  /** Says how the work went, without ending the lease. Only the first report counts. */
  report(outcome: Outcome, method?: string): void {
    if (this.outcome !== undefined || this.#slot === undefined) return;
    this.outcome = outcome;
    this.#owner.reported(this, outcome, method);
  }

  release(): void {
    this.#end('release');
  }

  destroy(): void {
    this.#end('destroy');
  }

  /** Gives the connection back to be validated before reuse. */
  recheck(): void {
    this.#end('recheck');
  }

  /** Like `destroy`, when the node is not to blame, as after an abort. */
  discard(): void {
    this.#end('discard');
  }

  [Symbol.dispose](): void {
    this.release();
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.release();
  }

  #end(ending: Ending): void {
    const slot = this.#slot;
    if (slot === undefined) return;
    this.#slot = undefined;
    this.#owner.takeBack(this, slot, ending);
  }
}

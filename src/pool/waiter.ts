import type { Lane, Timed } from '../base/deadlines.js';
import type { Line } from './line.js';
import type { Loan } from './loan.js';
import type { AcquireOptions } from './types.js';

/** What a caller asks for. Drivers and clusters use more of it than a pool's own users. `timeoutMs` may be `Infinity`. */
export interface Borrow extends AcquireOptions {
  node?: string | undefined;
  key?: string | undefined;
  /** Served in order of arrival whatever the load, and starved by no priority: a store's write. */
  ordered?: boolean | undefined;
  /** The caller can repeat its work, so it may be used to probe a node. */
  repeatable?: boolean | undefined;
  /** Its work gets no answer, so it seems to succeed on a frozen node too. */
  oneway?: boolean | undefined;
  stack?: Error | undefined;
}

/**
 * A caller in a queue, which gets one of `grant`, `fail` and `dropped` unless it is withdrawn. None of them may throw.
 * It may then queue again. It is kept small: there may be a million.
 */
export abstract class Waiter<T> implements Timed {
  /** Must not change while it is queued. */
  request: Borrow;
  /** When it joined the queue, rounded up to a millisecond. */
  since = 0;
  /** Its number in the order of arrival. */
  ticket = 0;
  line: Line<T> | undefined = undefined;
  ahead: Waiter<T> | undefined = undefined;
  behind: Waiter<T> | undefined = undefined;
  deadline = 0;
  lane: Lane | undefined = undefined;
  earlier: Timed | undefined = undefined;
  later: Timed | undefined = undefined;

  constructor(request: Borrow) {
    this.request = request;
  }

  get signal(): AbortSignal | undefined {
    return this.request.signal;
  }

  abstract grant(loan: Loan<T>): void;
  abstract fail(error: unknown): void;

  /** Asked just before a grant, if others wait too. One that could no longer finish in time gives way to them. */
  isTooLate(): boolean {
    return false;
  }

  /** It said that it was too late, and has left the queue. */
  dropped(): void {}
}

export type Resolve<T> = (loan: Loan<T> | Promise<never>) => void;

/** A caller of `acquire` or `use`. */
export class PromiseWaiter<T> extends Waiter<T> {
  readonly #resolve: Resolve<T>;

  constructor(request: Borrow, resolve: Resolve<T>) {
    super(request);
    this.#resolve = resolve;
  }

  grant(loan: Loan<T>): void {
    this.#resolve(loan);
  }

  /** Rejects by way of `resolve`: one closure less to keep. */
  fail(error: unknown): void {
    this.#resolve(Promise.reject(error));
  }
}

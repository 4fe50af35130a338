import { Deadlines, type Lane, type Timed } from '../base/deadlines.js';
import type { Loan } from './loan.js';
import type { AcquireOptions } from './types.js';

/** What a caller asks for. Drivers and clusters use more of it than a pool's own users. */
export interface Borrow extends AcquireOptions {
  node?: string | undefined;
  /** The caller can repeat its work, so it may be used to probe a node. */
  repeatable?: boolean | undefined;
  /** Its work gets no answer, so it seems to succeed on a frozen node too. */
  oneway?: boolean | undefined;
  stack?: Error | undefined;
}

/** A caller in the queue. It is kept small: there may be a million. */
export class Waiter<T> implements Timed {
  deadline = 0;
  lane: Lane | undefined = undefined;
  earlier: Timed | undefined = undefined;
  later: Timed | undefined = undefined;
  ahead: Waiter<T> | undefined = undefined;
  behind: Waiter<T> | undefined = undefined;
  readonly request: Borrow;
  readonly grant: (loan: Loan<T>) => void;
  readonly #reject: ((error: unknown) => void) | undefined;

  /** Without `reject`, `grant` must be a promise's `resolve`, which can reject too: one closure less to keep. */
  constructor(request: Borrow, grant: (loan: Loan<T>) => void, reject?: (error: unknown) => void) {
    this.request = request;
    this.grant = grant;
    this.#reject = reject;
  }

  get signal(): AbortSignal | undefined {
    return this.request.signal;
  }

  /** When it joined the queue, rounded up to a millisecond. */
  get since(): number {
    return this.deadline - (this.lane?.timeoutMs ?? 0);
  }

  fail(error: unknown): void {
    if (this.#reject !== undefined) this.#reject(error);
    else this.grant(Promise.reject(error) as never);
  }
}

/** Callers in order of arrival. One that times out or aborts is unlinked at once, in constant time. */
export class Queue<T> {
  first: Waiter<T> | undefined = undefined;
  size = 0;
  #last: Waiter<T> | undefined = undefined;
  #exclusives = 0;
  readonly #deadlines: Deadlines<Waiter<T>>;

  constructor(timeoutError: (timeoutMs: number) => unknown, onLeft: () => void) {
    const leave = (waiter: Waiter<T>, error: unknown): void => {
      this.#unlink(waiter);
      waiter.fail(error);
      onLeft();
    };
    this.#deadlines = new Deadlines((waiter, timeoutMs) => leave(waiter, timeoutError(timeoutMs)), leave);
  }

  /** How many connections would serve everybody. */
  connectionsNeeded(concurrency: number): number {
    return concurrency === 1 ? this.size : this.#exclusives + Math.ceil((this.size - this.#exclusives) / concurrency);
  }

  push(waiter: Waiter<T>, timeoutMs: number): void {
    waiter.ahead = this.#last;
    if (this.#last === undefined) this.first = waiter;
    else this.#last.behind = waiter;
    this.#last = waiter;
    this.size++;
    if (waiter.request.exclusive) this.#exclusives++;
    this.#deadlines.add(waiter, timeoutMs);
  }

  /** Does nothing for a caller who has already left. */
  remove(waiter: Waiter<T>): void {
    if (waiter.lane === undefined) return;
    this.#deadlines.remove(waiter);
    this.#unlink(waiter);
  }

  /** Fails those who are waiting now and had arrived by `time`, but none who join meanwhile. */
  failAll(error: unknown, time = Infinity): void {
    const failed: Waiter<T>[] = [];
    while (this.first !== undefined && this.first.since <= time) {
      failed.push(this.first);
      this.remove(this.first);
    }
    for (const waiter of failed) waiter.fail(error);
  }

  rest(): void {
    this.#deadlines.rest();
  }

  #unlink(waiter: Waiter<T>): void {
    const { ahead, behind } = waiter;
    if (ahead === undefined) this.first = behind;
    else ahead.behind = behind;
    if (behind === undefined) this.#last = ahead;
    else behind.ahead = ahead;
    waiter.ahead = waiter.behind = undefined;
    this.size--;
    if (waiter.request.exclusive) this.#exclusives--;
  }
}

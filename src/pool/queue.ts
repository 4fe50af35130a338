import { Deadlines } from '../base/deadlines.js';
import { isTimeout, now } from '../base/time.js';
import { Line } from './line.js';
import type { Loan } from './loan.js';
import { type Borrow, Waiter as Base } from './waiter.js';

export type { Borrow };

/** A waiter made of two callbacks. */
export class Waiter<T> extends Base<T> {
  readonly grant: (loan: Loan<T>) => void;
  readonly fail: (error: unknown) => void;

  constructor(request: Borrow, grant: (loan: Loan<T>) => void, fail: (error: unknown) => void) {
    super(request);
    this.grant = grant;
    this.fail = fail;
  }
}

export interface QueueOwner<T> {
  /** A caller's `timeoutMs` has passed. It is still in the queue. */
  expired(waiter: Base<T>, timeoutMs: number): void;
  /** A caller's signal has aborted. It is still in the queue. */
  aborted(waiter: Base<T>, reason: unknown, timedOut: boolean): void;
}

let tickets = 0;

/** Waiting callers: a line for each priority, and one for those whose order must hold. */
export class Queue<T> {
  size = 0;
  readonly #high = new Line<T>();
  readonly #normal = new Line<T>();
  readonly #low = new Line<T>();
  readonly #ordered = new Line<T>();
  /** The oldest ordered caller has let a later one go first, which it does only once. */
  #overtaken = false;
  #exclusives = 0;
  readonly #deadlines: Deadlines<Base<T>>;

  constructor(owner: QueueOwner<T>) {
    this.#deadlines = new Deadlines(
      (waiter, timeoutMs) => owner.expired(waiter, timeoutMs),
      (waiter, reason) => owner.aborted(waiter, reason, isTimeout(reason)),
    );
  }

  /** Whose turn it is. */
  get next(): Base<T> | undefined {
    const other = this.#high.next ?? this.#normal.next;
    const ordered = this.#ordered.oldest;
    if (ordered === undefined) return other ?? this.#low.next;
    if (other === undefined || this.#overtaken) return ordered;
    // In a calm line of normal callers, nobody overtakes.
    return other === this.#normal.oldest && ordered.ticket < other.ticket ? ordered : other;
  }

  /** When the caller who has waited longest came. */
  get since(): number {
    return Math.min(...this.#lines.map(({ oldest }) => oldest?.since ?? Infinity));
  }

  get #lines(): Line<T>[] {
    return [this.#high, this.#ordered, this.#normal, this.#low];
  }

  /** How many connections would serve everybody. */
  connectionsNeeded(concurrency: number): number {
    return concurrency === 1 ? this.size : this.#exclusives + Math.ceil((this.size - this.#exclusives) / concurrency);
  }

  has({ line }: Base<T>): boolean {
    return line !== undefined && this.#lines.includes(line);
  }

  push(waiter: Base<T>, timeoutMs: number): void {
    const { ordered, priority, exclusive } = waiter.request;
    const line = ordered
      ? this.#ordered
      : priority === 'high'
        ? this.#high
        : priority === 'low'
          ? this.#low
          : this.#normal;
    const time = now();
    waiter.since = Math.ceil(time);
    waiter.ticket = ++tickets;
    line.push(waiter);
    this.size++;
    if (exclusive) this.#exclusives++;
    this.#deadlines.add(waiter, timeoutMs, time);
  }

  remove(waiter: Base<T>): void {
    this.#deadlines.remove(waiter);
    (waiter.line as Line<T>).remove(waiter);
    this.size--;
    if (waiter.request.exclusive) this.#exclusives--;
  }

  /** Removes a caller who is about to get a lease. */
  removeServed(waiter: Base<T>): void {
    const line = waiter.line as Line<T>;
    const ordered = this.#ordered.oldest;
    this.#overtaken = ordered !== undefined && ordered.ticket < waiter.ticket;
    this.remove(waiter);
    line.noteServed();
  }

  /** Removes a caller who has run out of time. */
  removeTimedOut(waiter: Base<T>): void {
    const line = waiter.line as Line<T>;
    if (line !== this.#ordered && (waiter === line.oldest || waiter === line.next))
      line.noteOldestTimedOut(waiter.since);
    this.remove(waiter);
  }

  /** Fails those who are waiting now and had arrived by `time`, but none who join meanwhile. */
  failAll(error: unknown, time = Infinity): void {
    const failed: Base<T>[] = [];
    for (const line of this.#lines) {
      while (line.oldest !== undefined && line.oldest.since <= time) {
        failed.push(line.oldest);
        this.remove(line.oldest);
      }
    }
    for (const waiter of failed) waiter.fail(error);
  }

  rest(): void {
    this.#deadlines.rest();
  }
}

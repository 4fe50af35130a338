import { Deadlines } from '../base/deadlines.js';
import { now } from '../base/time.js';
import { Line } from './line.js';
import type { Borrow, Waiter } from './waiter.js';

export interface QueueOwner<T> {
  /** A caller's `timeoutMs` has passed. It is still in the queue. */
  expired(waiter: Waiter<T>, timeoutMs: number): void;
  /** A caller's signal has aborted. It is still in the queue. */
  aborted(waiter: Waiter<T>, reason: unknown): void;
  /** The queue has changed. */
  serve(): void;
}

let tickets = 0;

/** The ticket of the last caller to join any queue: a way to order events that is cheaper than a clock. */
export function lastTicket(): number {
  return tickets;
}

function rank({ ordered, priority }: Borrow): number {
  return ordered || priority === 'high' ? 0 : priority === 'low' ? 2 : 1;
}

/** Which of two callers in different queues goes first. */
export function precedes<T>(one: Waiter<T>, other: Waiter<T>): boolean {
  return (rank(one.request) - rank(other.request) || one.ticket - other.ticket) < 0;
}

/** Waiting callers: a line for each priority, and one for those whose order must hold. */
export class Queue<T> {
  readonly owner: QueueOwner<T>;
  size = 0;
  readonly #high = new Line<T>(this);
  readonly #normal = new Line<T>(this);
  readonly #low = new Line<T>(this);
  readonly #ordered = new Line<T>(this);
  /** The oldest ordered caller has let a later one go first, which it does only once. */
  #overtaken = false;
  #exclusives = 0;
  readonly #deadlines: Deadlines<Waiter<T>>;

  constructor(owner: QueueOwner<T>) {
    this.owner = owner;
    this.#deadlines = new Deadlines(
      (waiter, timeoutMs) => owner.expired(waiter, timeoutMs),
      (waiter, reason) => owner.aborted(waiter, reason),
      // A caller whose signal has aborted could do nothing with a connection.
      { abortAtOnce: true },
    );
  }

  /** Whose turn it is. */
  get next(): Waiter<T> | undefined {
    const other = this.#high.next ?? this.#normal.next;
    const ordered = this.#ordered.oldest;
    if (ordered === undefined) return other ?? this.#low.next;
    if (other === undefined || this.#overtaken) return ordered;
    // Only a high caller overtakes, or the newest under overload.
    return other === this.#normal.oldest && ordered.ticket < other.ticket ? ordered : other;
  }

  /** When the caller who has waited longest came. */
  get since(): number {
    return Math.min(...this.#lines.map(({ oldest }) => oldest?.since ?? Infinity));
  }

  get #lines(): Line<T>[] {
    return [this.#high, this.#ordered, this.#normal, this.#low];
  }

  /** The caller who would be served last, if its priority is lower than this one. */
  lastBelow({ priority }: Borrow): Waiter<T> | undefined {
    if (priority === 'low') return undefined;
    return this.#low.newest ?? (priority === 'high' ? this.#normal.newest : undefined);
  }

  /** How many connections would serve everybody. */
  connectionsNeeded(concurrency: number): number {
    return concurrency === 1 ? this.size : this.#exclusives + Math.ceil((this.size - this.#exclusives) / concurrency);
  }

  push(waiter: Waiter<T>, timeoutMs: number): void {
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

  remove(waiter: Waiter<T>, timedOut = false): void {
    const line = waiter.line as Line<T>;
    // The one whose turn it is counts as the oldest too: even the newest may be too late.
    if (timedOut && (waiter === line.oldest || waiter === line.next)) line.noteOldestTimedOut(waiter.since);
    this.#deadlines.remove(waiter);
    line.remove(waiter);
    this.size--;
    if (waiter.request.exclusive) this.#exclusives--;
  }

  /** Removes a caller who is about to get a lease. */
  removeServed(waiter: Waiter<T>): void {
    const line = waiter.line as Line<T>;
    const ordered = this.#ordered.oldest;
    this.#overtaken = ordered !== undefined && ordered.ticket < waiter.ticket;
    this.remove(waiter);
    line.noteServed();
  }

  /** Fails those who are waiting now and had arrived by `time`, but none who join meanwhile. */
  failAll(error: unknown, time = Infinity): void {
    const failed: Waiter<T>[] = [];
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

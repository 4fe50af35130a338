import { now } from '../base/time.js';
import { Overload } from './overload.js';
import type { Queue } from './queue.js';
import type { Waiter } from './waiter.js';

/** The callers of one priority, in order of arrival. Any of them leaves in constant time. */
export class Line<T> {
  readonly queue: Queue<T>;
  oldest: Waiter<T> | undefined = undefined;
  newest: Waiter<T> | undefined = undefined;
  #length = 0;
  /** Kept from the first time-out until the line is empty. */
  #overload: Overload | undefined = undefined;

  constructor(queue: Queue<T>) {
    this.queue = queue;
  }

  /** Whose turn it is. */
  get next(): Waiter<T> | undefined {
    return this.#overload?.newestFirst ? this.newest : this.oldest;
  }

  push(waiter: Waiter<T>): void {
    waiter.line = this;
    waiter.ahead = this.newest;
    if (this.newest === undefined) this.oldest = waiter;
    else this.newest.behind = waiter;
    this.newest = waiter;
    this.#length++;
  }

  remove(waiter: Waiter<T>): void {
    const { ahead, behind } = waiter;
    if (ahead === undefined) this.oldest = behind;
    else ahead.behind = behind;
    if (behind === undefined) this.newest = ahead;
    else behind.ahead = ahead;
    waiter.line = waiter.ahead = waiter.behind = undefined;
    if (--this.#length === 0) this.#overload = undefined;
  }

  noteServed(): void {
    this.#overload?.served(this.#length, now());
  }

  /** A caller who is served with no time left has timed out because of the line, just as one who never is. */
  noteLeaseTimedOut(queuedAt: number): void {
    if (this.oldest !== undefined && this.oldest.since < (queuedAt + now()) / 2) this.noteOldestTimedOut(queuedAt);
  }

  noteOldestTimedOut(since: number): void {
    (this.#overload ??= new Overload()).timedOut(since, now());
  }
}

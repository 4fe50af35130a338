import { MillpondError, messageOf } from '../base/errors.js';
import type { EventBody, Listener, Meter, Observers } from '../base/events.js';
import { checkCallOptions, checkOptions } from '../base/options.js';
import { quote } from '../base/text.js';
import { keepAlive, now } from '../base/time.js';
import type { Loan } from './loan.js';
import { CLOSE_OPTIONS, type PoolSettings } from './options.js';
import { Queue } from './queue.js';
import type { Lease, PoolStats } from './types.js';
import { type Borrow, PromiseWaiter, type Waiter } from './waiter.js';

const PLAIN: Borrow = {};

/** What a time-out can add to the counts. */
export interface Diagnosis {
  longestLeaseMs: number;
  validating: number;
  connectFailure: unknown;
}

interface Plight {
  facts: string;
  cause: unknown;
  at: number;
}

/** The side of a pool or a cluster that faces callers: the queue, the ways to borrow, and the deadline for closing. */
export abstract class Lender<T> {
  readonly settings: PoolSettings;
  readonly observers: Observers;
  /** The address, for the pool of one node in a cluster. */
  readonly node: string | undefined;
  readonly queue: Queue<T>;
  closing = false;
  protected timeouts = 0;
  protected refused = 0;
  #closed: Promise<void> | undefined;
  #plight: Plight | undefined;
  #serving = false;
  #serveAgain = false;

  constructor(settings: PoolSettings, observers: Observers, node?: string) {
    this.settings = settings;
    this.observers = observers;
    this.node = node;
    this.queue = new Queue({
      expired: (waiter, timeoutMs) => {
        const error = this.#timedOut(timeoutMs);
        this.queue.removeTimedOut(waiter);
        waiter.fail(error);
        this.serve();
      },
      aborted: (waiter, reason, timedOut) => {
        this.withdraw(waiter, timedOut);
        waiter.fail(reason);
      },
    });
  }

  /** `start`, without keeping the process alive. */
  abstract begin(): Promise<void>;
  abstract stats(): PoolStats;
  abstract diagnose(): Diagnosis;
  /** Lends a connection that is ready now. `since` is when the caller joined a queue, if it did. */
  abstract take(request: Borrow, since?: number): Loan<T> | undefined;
  /** Hands out what is ready, then opens, checks and closes connections to suit. */
  protected abstract balance(): void;
  /** Resolves once accepted callers have finished and everything is closed. */
  protected abstract drain(): Promise<void>;
  /** The deadline for closing has passed. */
  abstract cutOff(): void;

  get name(): string {
    return this.settings.name;
  }

  get subject(): string {
    return `pool ${quote(this.name)}${this.node === undefined ? '' : ` at ${this.node}`}`;
  }

  /** Nothing can be done for a new caller until a lease ends. */
  protected get saturated(): boolean {
    return false;
  }

  /** Whose queue a request belongs in. */
  route(_request: Borrow): Lender<T> {
    return this;
  }

  start(): Promise<void> {
    return keepAlive(this.begin());
  }

  acquire(options?: Borrow): Promise<Lease<T>> {
    try {
      const request = this.#read(options);
      const loan = this.tryBorrow(request);
      return loan === undefined ? this.#wait(request) : Promise.resolve(loan);
    } catch (error) {
      return Promise.reject(error);
    }
  }

  async use<R>(work: (value: T) => R | PromiseLike<R>, options?: Borrow): Promise<R> {
    if (typeof work !== 'function')
      throw new MillpondError('INVALID_OPTION', `${this.subject}: use() takes a function`);
    const request = this.#read(options);
    const loan = this.tryBorrow(request) ?? (await this.#wait(request));
    let result: R;
    try {
      result = await work(loan.value);
    } catch (error) {
      loan.destroy();
      throw error;
    }
    loan.release();
    return result;
  }

  /** Lends at once if a connection is ready and nobody is ahead. Throws if closed. */
  tryBorrow(request: Borrow = PLAIN): Loan<T> | undefined {
    if (this.closing) throw this.closedError();
    const lender = this.route(request);
    return lender.queue.size === 0 ? lender.take(request) : undefined;
  }

  /** Queues a caller whom `tryBorrow` could not serve, or throws `QUEUE_FULL`. It may be answered before this returns. */
  enqueue(waiter: Waiter<T>): void {
    const lender = this.route(waiter.request);
    const { queue, settings } = lender;
    if (queue.size >= settings.maxWaiting) lender.#checkRoom();
    queue.push(waiter, waiter.request.timeoutMs ?? settings.acquireTimeoutMs);
    if (!lender.saturated) lender.serve();
  }

  /** Takes a caller out of this lender's own queue without answering it. False if it had already left. */
  withdraw(waiter: Waiter<T>, timedOut = false): boolean {
    if (waiter.line === undefined) return false;
    if (timedOut) this.queue.removeTimedOut(waiter);
    else this.queue.remove(waiter);
    this.serve();
    return true;
  }

  /** Call after any change. Hooks and drivers may call back in; the outermost call then goes round again. */
  serve(): void {
    this.#serveAgain = true;
    if (this.#serving) return;
    this.#serving = true;
    try {
      while (this.#serveAgain) {
        this.#serveAgain = false;
        this.balance();
      }
    } finally {
      this.#serving = false;
    }
  }

  /** Serves the caller at the head of the queue, if there is one and a connection is ready. */
  protected serveFirst(): boolean {
    const waiter = this.queue.next;
    if (waiter === undefined || this.saturated) return false;
    if (this.queue.size > 1 && waiter.isTooLate()) {
      this.queue.removeTimedOut(waiter);
      waiter.dropped();
      return true;
    }
    const loan = this.take(waiter.request, waiter.since);
    if (loan === undefined) return false;
    this.queue.removeServed(waiter);
    waiter.grant(loan);
    return true;
  }

  subscribe(listener: Listener): () => void {
    return this.observers.subscribe(listener);
  }

  measure(meter: Meter): () => void {
    return this.observers.measure(meter);
  }

  async close(options: { timeoutMs?: number } = {}): Promise<void> {
    const { timeoutMs } = checkOptions<{ timeoutMs: number }>(this.subject, CLOSE_OPTIONS, options);
    const deadline = setTimeout(() => this.cutOff(), timeoutMs);
    await keepAlive(this.shutDown());
    clearTimeout(deadline);
  }

  /** Closes with no deadline of its own. */
  shutDown(): Promise<void> {
    this.closing = true;
    return (this.#closed ??= this.drain().then(() => this.queue.rest()));
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  protected emit(body: EventBody): void {
    this.observers.emit(body, this.node);
  }

  protected closedError(cause?: unknown): MillpondError {
    return new MillpondError('POOL_CLOSED', `${this.subject} is closed`, { cause });
  }

  /** Copies the options, so that changing them later changes nothing. */
  #read(options: Borrow | undefined): Borrow {
    const stack = this.settings.captureStacks ? new Error('the lease was taken here') : undefined;
    if (options === undefined) return stack === undefined ? PLAIN : { stack };
    checkCallOptions(options);
    const { signal, timeoutMs, exclusive, node, priority } = options;
    return { signal, timeoutMs, exclusive, node, priority, stack };
  }

  #wait(request: Borrow): Promise<Loan<T>> {
    const waiter = new PromiseWaiter<T>(request);
    this.enqueue(waiter);
    return waiter.promise;
  }

  #checkRoom(): void {
    const { maxWaiting, concurrency } = this.settings;
    if (maxWaiting === 0) {
      // With no queue allowed, a caller may still wait for a connection to be opened for it.
      const { limit, leases } = this.stats();
      if (this.queue.size < limit * concurrency - leases) return;
    }
    this.refused++;
    this.emit({ type: 'queueFull' });
    throw new MillpondError('QUEUE_FULL', `${this.subject}: the queue is full (maxWaiting is ${maxWaiting})`);
  }

  #timedOut(timeoutMs: number): MillpondError {
    this.timeouts++;
    this.emit({ type: 'timeout', timeoutMs });
    // When thousands time out together, they share one look at the pool.
    if (this.#plight === undefined || now() - this.#plight.at >= 1) this.#plight = this.#describe();
    const { facts, cause } = this.#plight;
    return new MillpondError('ACQUIRE_TIMEOUT', `${this.subject}: no connection within ${timeoutMs} ms (${facts})`, {
      cause,
    });
  }

  #describe(): Plight {
    const { active, limit, waiting, creating } = this.stats();
    const { longestLeaseMs, validating, connectFailure: cause } = this.diagnose();
    const facts = [
      `${active} of ${limit} in use, ${waiting} waiting`,
      creating > 0 && `${creating} connecting`,
      validating > 0 && `${validating} being validated`,
      longestLeaseMs >= 1000 && `the longest lease is ${Math.round(longestLeaseMs / 1000)} s old`,
      cause !== undefined && `the last connect failed: ${messageOf(cause)}`,
    ];
    return { facts: facts.filter(Boolean).join('; '), cause, at: now() };
  }
}

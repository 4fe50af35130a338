import { MillpondError } from '../base/errors.js';
import type { EventBody, Listener, Meter, Observers } from '../base/events.js';
import { checkCallOptions, checkOptions } from '../base/options.js';
import { quote } from '../base/text.js';
import { Alarm, isTimeout, keepAlive, now } from '../base/time.js';
import { type Diagnosis, Explanation } from './diagnosis.js';
import type { Loan } from './loan.js';
import { CLOSE_OPTIONS, type PoolSettings } from './options.js';
import { Queue } from './queue.js';
import type { Slot } from './stock.js';
import type { Lease, PoolStats } from './types.js';
import { type Borrow, PromiseWaiter, type Resolve, type Waiter } from './waiter.js';

/** What a borrow takes beside `signal` and `timeoutMs`. */
export const BORROW_OPTIONS = ['priority', 'exclusive'];

const PLAIN: Borrow = {};

// One executor for all promises: a closure for each made a long queue up to a fifth slower.
let keptResolve: unknown;
function keepResolve(resolve: unknown): void {
  keptResolve = resolve;
}

/** The side of any kind of pool that faces callers: the queue, the ways to borrow, and the deadline for closing. */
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
  #explanation: Explanation | undefined;
  #explainAgainAt = 0;
  #serving = false;
  #serveAgain = false;

  constructor(settings: PoolSettings, observers: Observers, node?: string) {
    this.settings = settings;
    this.observers = observers;
    this.node = node;
    this.queue = new Queue({
      serve: () => this.serve(),
      expired: (waiter, timeoutMs) => {
        const explanation = this.#noteTimeout(waiter, timeoutMs);
        const message = `${this.subject}: no connection within ${timeoutMs} ms ${explanation.describe(waiter.ticket)}`;
        this.#turnAway(waiter, new MillpondError('ACQUIRE_TIMEOUT', message, { cause: explanation.cause }), true);
      },
      aborted: (waiter, reason) => {
        if (isTimeout(reason)) this.#noteTimeout(waiter, Math.max(0, Math.ceil(now() - waiter.since)));
        this.#turnAway(waiter, reason, isTimeout(reason));
      },
    });
  }

  /** `start`, without keeping the process alive. */
  abstract begin(): Promise<void>;
  abstract stats(): PoolStats;
  abstract diagnose(): Diagnosis;
  /** A connection that is ready now, for a new caller or for the waiter whose turn it is. */
  abstract find(request: Borrow, waiter?: Waiter<T>): Slot<T> | undefined;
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

  protected get borrowOptions(): readonly string[] {
    return BORROW_OPTIONS;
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
    try {
      return await work(loan.value);
    } catch (error) {
      loan.fail(error);
      throw error;
    } finally {
      loan.release();
    }
  }

  /** Lends at once if a connection is ready and nobody is ahead. Throws if closed. */
  tryBorrow(request: Borrow = PLAIN): Loan<T> | undefined {
    if (this.closing) throw this.closedError();
    const lender = this.route(request);
    const slot = lender.queue.size === 0 ? lender.find(request) : undefined;
    return slot?.pool.lend(slot, request, undefined, 0);
  }

  /** Queues a caller whom `tryBorrow` could not serve, or throws `QUEUE_FULL`. It may be answered before this returns. */
  enqueue(waiter: Waiter<T>): void {
    const lender = this.route(waiter.request);
    if (lender.isFull() && !lender.makeRoom(waiter.request)) throw lender.refusal();
    lender.queue.push(waiter, waiter.request.timeoutMs ?? lender.settings.acquireTimeoutMs);
    if (!lender.saturated) lender.serve();
  }

  /** Takes a caller out of the queue without answering it. False if it had already left. */
  withdraw(waiter: Waiter<T>, timedOut = false): boolean {
    const queue = waiter.line?.queue;
    if (queue === undefined) return false;
    queue.remove(waiter, timedOut);
    queue.owner.serve();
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

  /** Answers the caller whose turn it is, if there is one and a connection is ready. */
  protected serveNext(): boolean {
    const waiter = this.queue.next;
    if (waiter === undefined) return false;
    const slot = this.find(waiter.request, waiter);
    if (slot === undefined) return false;
    if (this.offer(waiter, slot)) return true;
    this.queue.remove(waiter, true);
    waiter.dropped();
    return true;
  }

  /** Lends a connection to the caller whose turn it is, unless that comes too late and others could use it. */
  protected offer(waiter: Waiter<T>, slot: Slot<T>): boolean {
    if (this.queue.size > 1 && waiter.isTooLate()) return false;
    const { request, line, since } = waiter;
    this.queue.removeServed(waiter);
    waiter.grant(slot.pool.lend(slot, request, line, since));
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
    const deadline = new Alarm(() => this.cutOff()).set(now() + timeoutMs);
    await keepAlive(this.shutDown());
    deadline.clear();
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

  /** Whether one more caller would pass `maxWaiting`. */
  isFull(): boolean {
    const { maxWaiting, concurrency } = this.settings;
    if (maxWaiting > 0) return this.queue.size >= maxWaiting;
    // With no queue allowed, a caller may still wait for a connection to be opened for it.
    const { limit, leases } = this.stats();
    return this.queue.size >= limit * concurrency - leases;
  }

  /** A full queue turns away a caller of lower priority than the new one, if it has any. */
  makeRoom(request: Borrow): boolean {
    const waiter = this.queue.lastBelow(request);
    if (waiter === undefined) return false;
    this.queue.remove(waiter);
    waiter.fail(this.refusal());
    return true;
  }

  protected refusal(): MillpondError {
    this.refused++;
    this.emit({ type: 'queueFull' });
    const { maxWaiting } = this.settings;
    return new MillpondError('QUEUE_FULL', `${this.subject}: the queue is full (maxWaiting is ${maxWaiting})`);
  }

  /** Copies the options, so that changing them later changes nothing. */
  #read(options: Borrow | undefined): Borrow {
    const stack = this.settings.captureStacks ? new Error('the lease was taken here') : undefined;
    if (options === undefined) return stack === undefined ? PLAIN : { stack };
    checkCallOptions(options, this.borrowOptions);
    const { signal, timeoutMs, priority, exclusive, node, key } = options;
    if (exclusive !== undefined && typeof exclusive !== 'boolean')
      throw new MillpondError('INVALID_OPTION', 'exclusive: must be true or false');
    return { signal, timeoutMs, priority, exclusive, node, key, stack };
  }

  #wait(request: Borrow): Promise<Loan<T>> {
    const granted = new Promise<Loan<T>>(keepResolve);
    this.enqueue(new PromiseWaiter<T>(request, keptResolve as Resolve<T>));
    return granted;
  }

  #turnAway(waiter: Waiter<T>, error: unknown, timedOut: boolean): void {
    this.queue.remove(waiter, timedOut);
    waiter.fail(error);
    this.serve();
  }

  #noteTimeout({ ticket }: Waiter<T>, timeoutMs: number): Explanation {
    const explanation = this.#explain();
    const stalled = explanation.isStalled(ticket);
    const stack = stalled ? explanation.holders : '';
    this.timeouts++;
    this.emit({ type: 'timeout', timeoutMs, ...(stalled && { stalled }), ...(stack !== '' && { stack }) });
    return explanation;
  }

  /** When thousands time out together, or a look at the pool is costly, they share one. */
  #explain(): Explanation {
    const time = now();
    if (this.#explanation === undefined || time >= this.#explainAgainAt) {
      this.#explanation = new Explanation(this.stats(), this.diagnose());
      this.#explainAgainAt = time + 1 + 10 * (now() - time);
    }
    return this.#explanation;
  }
}

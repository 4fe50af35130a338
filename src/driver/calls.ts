import { tracingChannel } from 'node:diagnostics_channel';
import { Deadlines, type Lane, type Timed } from '../base/deadlines.js';
import { MillpondError, messageOf } from '../base/errors.js';
import type { Observers } from '../base/events.js';
import { type CallOptions, checkCallOptions } from '../base/options.js';
import { quote } from '../base/text.js';
import { now } from '../base/time.js';

/** What the tracing channel `millpond:call` carries. The last three fields are filled in when the call ends. */
export interface CallTrace {
  readonly service: string;
  readonly system: string;
  readonly method: string;
  readonly table: string | undefined;
  node: string | undefined;
  waitMs: number;
  attempts: number;
}

export interface CallSettings {
  service: string;
  system: string;
  callTimeoutMs: number;
  maxQueuedBytes: number;
  maxWaiting: number;
}

/** Work that a driver carries to a server on behalf of one call, or of several that were merged. */
export interface Operation {
  /** Nobody waits for the outcome any more. */
  readonly done: boolean;
  /**
   * Set by whatever holds the operation now (a queue, a socket, a pause), to let go of it when its callers have gone.
   * Name the function first: V8 puts a literal assigned to a property in old space, where it keeps the reply alive.
   */
  onAbandon: ((error: unknown) => void) | undefined;
  remainingMs(): number;
  /** Its request is going out. */
  sent(node: string): void;
  /** The attempt failed, and it waits for another. A time-out will name this error. */
  requeued(error: unknown): void;
}

const callChannel = tracingChannel<unknown, CallTrace>('millpond:call');

/** One call by a user, from its acceptance to its one outcome. */
export class Call<R = unknown> implements Timed, Operation {
  deadline = 0;
  lane: Lane | undefined = undefined;
  earlier: Timed | undefined = undefined;
  later: Timed | undefined = undefined;
  readonly signal: AbortSignal | undefined;
  readonly method: string;
  readonly table: string | undefined;
  /** What the user gets. */
  promise: Promise<R>;
  done = false;
  onAbandon: ((error: unknown) => void) | undefined = undefined;
  /** Not on the wire, so it counts as waiting. */
  waiting = true;
  /** An earlier attempt ended with its outcome unknown. */
  inDoubt = false;
  heldBytes = 0;
  attempts = 0;
  node: string | undefined = undefined;
  /** What a time-out will give as its cause. */
  lastError: unknown = undefined;
  /** Read only for a call that is traced or metered. */
  startedAt: number | undefined = undefined;
  trace: CallTrace | undefined = undefined;
  readonly #calls: Calls;
  #resolve!: (value: R) => void;
  #reject!: (error: unknown) => void;

  constructor(calls: Calls, method: string, table: string | undefined, signal: AbortSignal | undefined) {
    this.#calls = calls;
    this.method = method;
    this.table = table;
    this.signal = signal;
    this.promise = new Promise<R>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  get mayHaveRun(): boolean {
    return this.inDoubt || !this.waiting;
  }

  remainingMs(): number {
    return Math.max(0, Math.ceil(this.deadline - now()));
  }

  /** Sets how many bytes of `maxQueuedBytes` the call holds. They are given back when it ends. */
  hold(bytes: number): void {
    if (this.done) return;
    this.#calls.heldBytes += bytes - this.heldBytes;
    this.heldBytes = bytes;
  }

  sent(node: string): void {
    if (this.trace !== undefined && this.attempts === 0) this.trace.waitMs = now() - (this.startedAt as number);
    this.attempts++;
    this.node = node;
    this.#setWaiting(false);
  }

  requeued(error: unknown): void {
    if (error instanceof MillpondError && error.mayHaveRun) this.inDoubt = true;
    this.lastError = error;
    this.#setWaiting(true);
  }

  resolve(value: R): void {
    if (this.done) return;
    this.#calls.ended(this, undefined);
    this.#resolve(value);
  }

  /** Fails the call and tells the monitors. */
  reject(error: unknown): void {
    if (this.done) return;
    // The last attempt may have been refused outright, but an earlier one was not.
    const understated = this.inDoubt && error instanceof MillpondError && !error.mayHaveRun;
    const told = understated
      ? new MillpondError(error.code, error.message, { ...(error as object), cause: error.cause, mayHaveRun: true })
      : error;
    this.#calls.failed(this.method, told, this.node);
    this.throw(told);
  }

  /** Rejects with something that is no failure of the service: a declared exception, or the caller's own abort. */
  throw(error: unknown): void {
    if (this.done) return;
    this.#calls.ended(
      this,
      error instanceof MillpondError ? error.code : this.signal?.aborted ? 'ABORTED' : 'EXCEPTION',
    );
    this.#reject(error);
  }

  #setWaiting(waiting: boolean): void {
    if (this.done || waiting === this.waiting) return;
    this.waiting = waiting;
    this.#calls.waiting += waiting ? 1 : -1;
  }
}

/** The calls that a driver has accepted: their deadlines, their limits, and who is told of them. */
export class Calls {
  waiting = 0;
  heldBytes = 0;
  closed = false;
  refused = 0;
  readonly totals = { calls: 0, failedCalls: 0 };
  readonly #settings: CallSettings;
  readonly #observers: Observers;
  readonly #subject: string;
  readonly #deadlines = new Deadlines<Call>(
    (call, timeoutMs) => this.#abandon(call, 'CALL_TIMEOUT', `did not finish within ${timeoutMs} ms`),
    (call, reason) => {
      call.throw(reason);
      call.onAbandon?.(reason);
    },
  );
  #open = 0;
  readonly #closers: (() => void)[] = [];

  constructor(settings: CallSettings, observers: Observers) {
    this.#settings = settings;
    this.#observers = observers;
    this.#subject = `service ${quote(settings.service)}`;
  }

  /**
   * Accepts a call that holds `bytes` of arguments, or throws. Call it in the user's own async context.
   * A `leased` call is part of work that already holds a connection, so closing lets it through.
   */
  start<R>(method: string, table: string | undefined, bytes: number, options?: CallOptions, leased = false): Call<R> {
    if (options !== undefined) checkCallOptions(options);
    if (this.closed && !leased) throw new MillpondError('POOL_CLOSED', `${this.#subject} is closed`);
    const { maxQueuedBytes, maxWaiting, callTimeoutMs } = this.#settings;
    if (this.waiting >= maxWaiting && this.waiting > 0) this.#refuse(`${this.waiting} calls are waiting (maxWaiting)`);
    if (this.heldBytes + bytes > maxQueuedBytes && this.heldBytes > 0 && bytes > 0) {
      this.#refuse(`${this.heldBytes} bytes are queued, and ${bytes} more would pass maxQueuedBytes`);
    }
    const call = new Call<R>(this, method, table, options?.signal);
    this.#open++;
    this.waiting++;
    this.totals.calls++;
    call.hold(bytes);
    this.#deadlines.add(call as Call, options?.timeoutMs ?? callTimeoutMs);
    if (this.#observers.meters.length > 0) call.startedAt = now();
    if (callChannel.hasSubscribers) this.#trace(call);
    return call;
  }

  /** Runs `work` as one call. The promise settles at the deadline even if `work` does not. */
  run<R>(
    method: string,
    table: string | undefined,
    options: CallOptions | undefined,
    work: (call: Call<R>) => Promise<R>,
  ): Promise<R> {
    let call: Call<R>;
    try {
      call = this.start(method, table, 0, options);
    } catch (error) {
      return Promise.reject(error);
    }
    try {
      work(call).then(
        (value) => call.resolve(value),
        (error) => call.reject(error),
      );
    } catch (error) {
      call.reject(error);
    }
    return call.promise;
  }

  /** Tells the monitors of a failure; also for a call refused before `start`, as for a bad argument. */
  failed(method: string, error: unknown, node?: string): void {
    this.totals.failedCalls++;
    this.#observers.emit({ type: 'callFailed', method, error }, node);
  }

  /** For `Call` alone. */
  ended<R>(call: Call<R>, errorCode: string | undefined): void {
    call.hold(0);
    call.done = true;
    if (call.waiting) this.waiting--;
    this.#deadlines.remove(call as Call);
    if (call.startedAt !== undefined) this.#report(call, now() - call.startedAt, errorCode);
    if (--this.#open === 0 && this.closed) for (const resolve of this.#closers.splice(0)) resolve();
  }

  /** Refuses new calls, and resolves when the accepted ones have ended. Those left at the deadline fail. */
  async close(timeoutMs: number): Promise<void> {
    this.closed = true;
    const timer = setTimeout(() => {
      for (const call of this.#deadlines.items()) this.#abandon(call, 'POOL_CLOSED', 'was cut off by close()');
    }, timeoutMs);
    if (this.#open > 0) await new Promise<void>((resolve) => this.#closers.push(resolve));
    clearTimeout(timer);
    this.#deadlines.rest();
  }

  #refuse(why: string): never {
    this.refused++;
    this.#observers.emit({ type: 'queueFull' });
    throw new MillpondError('QUEUE_FULL', `${this.#subject}: ${why}`);
  }

  #abandon(call: Call, code: 'CALL_TIMEOUT' | 'POOL_CLOSED', what: string): void {
    if (call.done) return;
    const { method, table, mayHaveRun, lastError: cause } = call;
    const name = table === undefined ? method : `${method} on ${quote(table)}`;
    const where = call.waiting ? `it was one of ${this.waiting} waiting to be sent` : `no answer from ${call.node}`;
    const message = `${this.#subject}: ${name} ${what} (${where}${cause === undefined ? '' : `; ${messageOf(cause)}`})`;
    const error = new MillpondError(code, message, { cause, mayHaveRun });
    call.reject(error);
    call.onAbandon?.(error);
  }

  #trace<R>(call: Call<R>): void {
    const { service, system } = this.#settings;
    const { method, table, promise } = call;
    call.startedAt ??= now();
    call.trace = { service, system, method, table, node: undefined, waitMs: 0, attempts: 0 };
    call.promise = callChannel.tracePromise(() => promise, call.trace) as unknown as Promise<R>;
  }

  #report<R>(call: Call<R>, tookMs: number, errorCode: string | undefined): void {
    for (const meter of this.#observers.meters) meter.call(tookMs, call.method, errorCode);
    if (call.trace === undefined) return;
    call.trace.node = call.node;
    call.trace.attempts = call.attempts;
    if (call.attempts === 0) call.trace.waitMs = tookMs;
  }
}

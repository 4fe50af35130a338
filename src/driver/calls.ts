import { tracingChannel } from 'node:diagnostics_channel';
import { Deadlines } from '../base/deadlines.js';
import { MillpondError, messageOf } from '../base/errors.js';
import type { Observers } from '../base/events.js';
import { type CallOptions, checkCallOptions, type Priority } from '../base/options.js';
import { quote } from '../base/text.js';
import { isTimeout, now } from '../base/time.js';
import { Call, type CallOwner, type CallTrace, type Failure } from './call.js';
import type { DriverSettings } from './options.js';
import { SignalDeadlines } from './signal-deadlines.js';

/** What sets one kind of call apart. */
export interface CallKind {
  /** The options that it takes beside `signal` and `timeoutMs`. */
  readonly keys?: readonly string[];
  /** It is part of work that already holds a connection, so closing lets it through. */
  readonly leased?: boolean;
  readonly rpcService?: string | undefined;
}

type Options = CallOptions & { priority?: Priority | undefined };

/** Work that holds a connection, such as a login, must be able to finish when the queue is full: the queue waits for it. */
const LEASED_ROOM = 2;
const PLAIN: CallKind = {};
const NO_KEYS: readonly string[] = [];
const ABORTED: Failure = { code: 'ABORTED' };

const callChannel = tracingChannel<unknown, CallTrace>('millpond:call');

/** The calls that a driver has accepted: their deadlines, their limits, and who is told of them. */
export class Calls implements CallOwner {
  waiting = 0;
  heldBytes = 0;
  closed = false;
  refused = 0;
  readonly totals = { calls: 0, failedCalls: 0, pendingCalls: 0 };
  readonly subject: string;
  readonly #system: string;
  readonly #settings: DriverSettings;
  readonly #observers: Observers;
  readonly #deadlines = new Deadlines<Call>(
    (call, timeoutMs) => call.reject(this.#explain(call, 'CALL_TIMEOUT', `did not finish within ${timeoutMs} ms`)),
    (call, reason) => call.end(reason, this.#failureBySignal(call, reason)),
  );
  readonly #signals = new SignalDeadlines();
  readonly #closers: (() => void)[] = [];

  constructor(system: string, settings: DriverSettings, observers: Observers) {
    this.#system = system;
    this.#settings = settings;
    this.#observers = observers;
    this.subject = `service ${quote(settings.pool.name)}`;
  }

  get maxQueuedBytes(): number {
    return this.#settings.maxQueuedBytes;
  }

  /** When a call's caller will give up, as far as can be told at `time`: a signal may come before the deadline. */
  dueAt(call: Call, time: number): number {
    return this.#signals.dueAt(call, time);
  }

  /** Fails a call unsent, since it is due sooner than the `neededMs` that it would take. */
  shed(call: Call, neededMs: number): void {
    this.#signals.watch(call);
    call.reject(this.tooLate(call.method, neededMs));
  }

  /** For a call that is failed unsent, since it would need `neededMs` and has less. */
  tooLate(method: string, neededMs: number): MillpondError {
    const why = `after its wait it had less time left than the ${Math.ceil(neededMs)} ms that it would take`;
    return new MillpondError('CALL_TIMEOUT', `${this.subject} is overloaded: ${method} was not sent, since ${why}`);
  }

  /**
   * Takes a call that holds `bytes` of arguments. One that cannot be accepted comes back `done`, its promise rejected.
   * Call it in the user's own async context.
   */
  start<R>(method: string, table: string | undefined, bytes: number, options?: Options, kind = PLAIN): Call<R> {
    try {
      if (options !== undefined) checkCallOptions(options, kind.keys ?? NO_KEYS);
      if (this.closed && !kind.leased) throw new MillpondError('POOL_CLOSED', `${this.subject} is closed`);
      this.#checkRoom(bytes, kind.leased ? LEASED_ROOM : 1);
    } catch (error) {
      const call = this.#open<R>(method, table, undefined, kind);
      if (options?.signal?.aborted && error === options.signal.reason) call.end(error, ABORTED);
      else call.reject(error);
      return call;
    }
    const call = this.#open<R>(method, table, options?.signal, kind);
    call.priority = options?.priority;
    call.hold(bytes);
    call.timeoutMs = options?.timeoutMs ?? this.#settings.callTimeoutMs;
    this.#deadlines.add(call as Call, call.timeoutMs);
    return call;
  }

  /** Runs `work` as one call. The promise settles at the deadline even if `work` does not. */
  run<R>(
    method: string,
    table: string | undefined,
    options: Options | undefined,
    work: (call: Call<R>) => Promise<R>,
    kind?: CallKind,
  ): Promise<R> {
    const call = this.start<R>(method, table, 0, options, kind);
    try {
      if (!call.done) work(call).then(call.resolve.bind(call), call.reject.bind(call));
    } catch (error) {
      call.reject(error);
    }
    return call.promise;
  }

  /** A call that failed before it could start, as for a bad argument. Monitors count it like any other. */
  reject(method: string, table: string | undefined, error: unknown, kind = PLAIN): Promise<never> {
    const call = this.#open<never>(method, table, undefined, kind);
    call.reject(error);
    return call.promise;
  }

  /** Tells the monitors of a failure; also of one for which no caller waits. */
  failed(method: string, error: unknown, node?: string): void {
    this.totals.failedCalls++;
    this.#observers.emit({ type: 'callFailed', method, error }, node);
  }

  ended<R>(call: Call<R>, failure: Failure | undefined): void {
    this.heldBytes -= call.heldBytes;
    if (call.waiting) this.waiting--;
    this.#deadlines.remove(call as Call);
    if (failure?.error !== undefined) this.failed(call.method, failure.error, call.node);
    if (call.trace !== undefined) this.#report(call, call.trace, failure);
    if (--this.totals.pendingCalls === 0 && this.closed) for (const resolve of this.#closers.splice(0)) resolve();
  }

  /** Refuses new calls, and resolves when the accepted ones have ended. Those left at the deadline fail. */
  async close(timeoutMs: number): Promise<void> {
    this.closed = true;
    const cutOff = (): void => {
      for (const call of this.#deadlines.items())
        call.reject(this.#explain(call, 'POOL_CLOSED', 'was cut off by close()'));
    };
    const timer = setTimeout(cutOff, timeoutMs);
    if (this.totals.pendingCalls > 0) await new Promise<void>((resolve) => this.#closers.push(resolve));
    clearTimeout(timer);
    this.#deadlines.rest();
  }

  #checkRoom(bytes: number, room: number): void {
    const { maxQueuedBytes, pool } = this.#settings;
    const { waiting, heldBytes } = this;
    if (waiting >= pool.maxWaiting * room && waiting > 0) this.#refuse(`${waiting} calls are waiting (maxWaiting)`);
    if (heldBytes + bytes > maxQueuedBytes * room && heldBytes > 0 && bytes > 0) {
      this.#refuse(`${heldBytes} bytes are queued, and ${bytes} more would pass maxQueuedBytes`);
    }
  }

  #refuse(why: string): never {
    this.refused++;
    this.#observers.emit({ type: 'queueFull' });
    throw new MillpondError('QUEUE_FULL', `${this.subject}: ${why}`);
  }

  #open<R>(method: string, table: string | undefined, signal: AbortSignal | undefined, kind: CallKind): Call<R> {
    const call = new Call<R>(this, method, table, signal);
    this.totals.calls++;
    this.totals.pendingCalls++;
    this.waiting++;
    if (this.#observers.meters.length > 0 || callChannel.hasSubscribers) this.#trace(call, kind);
    return call;
  }

  /** The caller gets the signal's own reason, but for monitors a deadline is a deadline however it was given. */
  #failureBySignal(call: Call, reason: unknown): Failure {
    if (!isTimeout(reason)) return ABORTED;
    this.#signals.timedOut(call.acceptedAt);
    return {
      code: 'CALL_TIMEOUT',
      error: this.#explain(call, 'CALL_TIMEOUT', 'did not finish before its signal timed out'),
    };
  }

  #explain(call: Call, code: 'CALL_TIMEOUT' | 'POOL_CLOSED', what: string): MillpondError {
    const { method, table, mayHaveRun, lastError: cause } = call;
    const name = table === undefined ? method : `${method} on ${quote(table)}`;
    const where = call.waiting ? `it was one of ${this.waiting} waiting to be sent` : `no answer from ${call.node}`;
    const message = `${this.subject}: ${name} ${what} (${where}${cause === undefined ? '' : `; ${messageOf(cause)}`})`;
    return new MillpondError(code, message, { cause, mayHaveRun });
  }

  #trace<R>(call: Call<R>, { rpcService }: CallKind): void {
    const { method, table, promise } = call;
    call.startedAt = now();
    call.trace = {
      service: this.#settings.pool.name,
      system: this.#system,
      rpcService,
      method,
      table,
      node: undefined,
      waitMs: 0,
      attempts: 0,
      code: undefined,
      errorType: undefined,
      statusCode: undefined,
    };
    // Node's typings say that it returns nothing.
    if (callChannel.hasSubscribers) call.promise = callChannel.tracePromise(() => promise, call.trace) as never;
  }

  #report<R>({ startedAt, node, attempts }: Call<R>, trace: CallTrace, failure: Failure | undefined): void {
    const tookMs = now() - startedAt;
    trace.node = node;
    trace.attempts = attempts;
    if (attempts === 0) trace.waitMs = tookMs;
    if (failure !== undefined) {
      trace.code = failure.code;
      trace.errorType = failure.errorType ?? failure.code;
      trace.statusCode = failure.error instanceof MillpondError ? failure.error.serverCode?.toString() : undefined;
    }
    for (const meter of this.#observers.meters) meter.call(tookMs, trace.method, trace.code, trace);
  }
}

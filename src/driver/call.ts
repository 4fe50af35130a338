import type { Lane, Timed } from '../base/deadlines.js';
import { MillpondError } from '../base/errors.js';
import { now } from '../base/time.js';
import { withMayHaveRun } from './errors.js';
import { Operation } from './operation.js';
import { DeclaredException } from './outcome.js';

/** What the tracing channel `millpond:call` carries. The fields that can change are filled in when the call ends. */
export interface CallTrace {
  readonly service: string;
  readonly system: string;
  /** The name of a Thrift service in its interface file. */
  readonly rpcService: string | undefined;
  readonly method: string;
  readonly table: string | undefined;
  node: string | undefined;
  waitMs: number;
  attempts: number;
  /** If it failed: the error's code, `EXCEPTION` or `ABORTED`. */
  code: string | undefined;
  /** The same, but the type's name for a declared exception. */
  errorType: string | undefined;
  /** The server's own code for the failure. */
  statusCode: string | undefined;
}

/** How a call failed, in the terms of monitors. */
export interface Failure {
  readonly code: string;
  readonly errorType?: string;
  /** Set unless it was no failure of the service, as with a declared exception or the caller's own abort. */
  readonly error?: unknown;
}

/** The counts that a call is part of. */
export interface CallOwner {
  waiting: number;
  heldBytes: number;
  ended<R>(call: Call<R>, failure: Failure | undefined): void;
}

/** One call by a user, from its acceptance to its one outcome. */
export class Call<R = unknown> extends Operation implements Timed {
  declare method: string;
  timeoutMs = 0;
  deadline = 0;
  lane: Lane | undefined = undefined;
  earlier: Timed | undefined = undefined;
  later: Timed | undefined = undefined;
  readonly signal: AbortSignal | undefined;
  readonly table: string | undefined;
  /** What the user gets. */
  promise: Promise<R>;
  /** Not on the wire, so it counts as waiting. */
  waiting = true;
  /** An earlier attempt ended with its outcome unknown. */
  inDoubt = false;
  heldBytes = 0;
  attempts = 0;
  node: string | undefined = undefined;
  /** What a time-out will give as its cause. */
  lastError: unknown = undefined;
  /** These two are set only for a call that is traced or metered. */
  startedAt = 0;
  trace: CallTrace | undefined = undefined;
  readonly #owner: CallOwner;
  #resolve!: (value: never) => void;
  #reject!: (error: unknown) => void;

  constructor(owner: CallOwner, method: string, table: string | undefined, signal: AbortSignal | undefined) {
    super();
    this.#owner = owner;
    this.method = method;
    this.table = table;
    this.signal = signal;
    this.promise = new Promise<R>((resolve, reject) => {
      this.#resolve = resolve;
      this.#reject = reject;
    });
  }

  /** To within a millisecond. */
  get acceptedAt(): number {
    return this.deadline - this.timeoutMs;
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
    this.#owner.heldBytes += bytes - this.heldBytes;
    this.heldBytes = bytes;
  }

  override sent(node: string): void {
    if (this.trace !== undefined && this.attempts === 0) this.trace.waitMs = now() - this.startedAt;
    this.attempts++;
    this.node = node;
    this.#setWaiting(false);
  }

  override requeued(error: unknown): void {
    if (error instanceof MillpondError && error.mayHaveRun) this.inDoubt = true;
    this.lastError = error;
    this.#setWaiting(true);
  }

  resolve(value: R): void {
    if (this.done) return;
    this.done = true;
    this.#owner.ended(this, undefined);
    this.#resolve(value as never);
  }

  /** Fails the call and tells the monitors. */
  reject(given: unknown): void {
    if (given instanceof DeclaredException) return this.end(given.value, { code: 'EXCEPTION', errorType: given.type });
    // The last attempt may have been refused outright, but an earlier one was not.
    const error = this.inDoubt ? withMayHaveRun(given, true) : given;
    this.end(error, { code: codeOf(error), error });
  }

  /** Rejects with what the user's own code threw, which is no failure of the service. */
  throw(error: unknown): void {
    this.end(error, { code: codeOf(error) });
  }

  /** Rejects with `reason`, and cancels whatever is under way for the call. */
  end(reason: unknown, failure: Failure): void {
    if (this.done) return;
    this.#reject(reason);
    this.cancel(reason);
    this.#owner.ended(this, failure);
  }

  #setWaiting(waiting: boolean): void {
    if (this.done || waiting === this.waiting) return;
    this.waiting = waiting;
    this.#owner.waiting += waiting ? 1 : -1;
  }
}

function codeOf(error: unknown): string {
  return error instanceof MillpondError ? error.code : 'EXCEPTION';
}

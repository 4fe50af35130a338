import { isPermanent, MillpondError } from '../base/errors.js';
import { backoffMs, now } from '../base/time.js';
import type { Loan } from '../pool/loan.js';
import { type Borrow, Waiter } from '../pool/waiter.js';
import type { Pooled } from './connection.js';
import { plainCause } from './errors.js';
import type { Executor } from './executor.js';
import type { InFlightLimit } from './in-flight-limit.js';
import { type CancelListener, type Operation, pause } from './operation.js';
import { classify, ranOutOfTime } from './outcome.js';

const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 500;
const NOT_YET: Borrow = {};

/** What a driver says of one piece of work. The executor does the rest. */
export interface Command<Connection, R> {
  /** The node for the next attempt. Without this, the cluster chooses. */
  route?(): string | Promise<string>;
  attempt(connection: Connection, loan: Loan<Connection>): Promise<R>;
  /** Hears of each failure, and says whether another attempt is safe and may do better. Without this there is none. */
  mayRetry?(error: unknown): boolean;
  /** After this result, ending the lease is up to the driver. */
  keeps?(result: R): boolean;
  /** It takes a whole connection, and keeps it after any result. */
  readonly exclusive?: boolean;
  /** It is safe to run twice, so it may probe a node. */
  readonly repeatable?: boolean;
  /** It gets no answer. */
  readonly oneway?: boolean;
}

/** Where the outcome goes. */
export interface Sink<R> {
  resolve(result: R): void;
  reject(error: unknown): void;
}

/** One command's way: choose a node, borrow, attempt, classify the outcome, end the lease, and retry if that is right. */
export class Execution<Connection extends Pooled, R> extends Waiter<Connection> implements CancelListener {
  readonly #executor: Executor<Connection>;
  readonly #operation: Operation;
  readonly #command: Command<Connection, R>;
  readonly #sink: Sink<R>;
  #loan: Loan<Connection> | undefined = undefined;
  #sentAt = 0;
  /** Set if the attempt shares its connection, with the number of requests that its node then had. */
  #limit: InFlightLimit | undefined = undefined;
  #inFlight = 0;
  #failures = 0;

  constructor(executor: Executor<Connection>, operation: Operation, command: Command<Connection, R>, sink: Sink<R>) {
    super(NOT_YET);
    this.#executor = executor;
    this.#operation = operation;
    this.#command = command;
    this.#sink = sink;
  }

  start(): void {
    let node: string | Promise<string> | undefined;
    try {
      node = this.#command.route?.();
    } catch (error) {
      return this.fail(error);
    }
    if (typeof node === 'object') node.then(this.#borrow.bind(this), this.fail.bind(this));
    else this.#borrow(node);
  }

  #borrow(node: string | undefined): void {
    const operation = this.#operation;
    if (operation.done) return this.#sink.reject(operation.reason);
    const { cluster, policy } = this.#executor;
    const { exclusive, repeatable, oneway } = this.#command;
    const { priority, ordered } = operation;
    this.request = { node, priority, ordered, exclusive, repeatable, oneway, timeoutMs: policy.acquireTimeoutMs };
    let loan: Loan<Connection> | undefined;
    try {
      loan = cluster.tryBorrow(this.request);
      if (loan === undefined) {
        operation.onCancel(this);
        return cluster.enqueue(this);
      }
    } catch (error) {
      return this.fail(error);
    }
    this.grant(loan);
  }

  cancelled(reason: unknown): void {
    if (this.#executor.cluster.withdraw(this, ranOutOfTime(reason))) this.#sink.reject(reason);
  }

  /** To send it would cost the server as much as a call that can still succeed. */
  override isTooLate(): boolean {
    const operation = this.#operation;
    return operation.method !== undefined && operation.remainingMs() < this.#executor.quickTimes.of(operation.method);
  }

  override dropped(): void {
    const { calls, quickTimes } = this.#executor;
    const method = this.#operation.method as string;
    this.#sink.reject(calls.tooLate(method, quickTimes.of(method)));
  }

  grant(loan: Loan<Connection>): void {
    const operation = this.#operation;
    const connection = loan.value;
    let attempt: Promise<R>;
    this.#loan = loan;
    this.#sentAt = now();
    this.#limit = this.#executor.limitOn(connection.node);
    this.#inFlight = this.#limit?.inFlight ?? 0;
    try {
      if (operation.done) throw operation.reason;
      operation.sent(connection.node);
      attempt = this.#command.attempt(connection, loan);
    } catch (error) {
      // Never at once: giving the lease back grants the next waiter, and thousands may fail alike.
      attempt = Promise.reject(error);
    }
    attempt.then(this.#succeed.bind(this), this.fail.bind(this));
  }

  #succeed(result: R): void {
    const { method } = this.#operation;
    const loan = this.#loan as Loan<Connection>;
    if (!this.#command.exclusive) {
      const time = now();
      if (method !== undefined) this.#executor.quickTimes.record(method, time - this.#sentAt);
      this.#limit?.record(this.#inFlight, this.#sentAt, time);
      loan.report('success', method);
      if (!this.#command.keeps?.(result)) loan.release();
    }
    this.#sink.resolve(result);
  }

  /** Routing, borrowing or the attempt has failed. */
  fail(failure: unknown): void {
    const [executor, operation, loan] = [this.#executor, this.#operation, this.#loan];
    const error = plainCause(failure);
    if (loan !== undefined) {
      this.#loan = undefined;
      loan.report(classify(error, operation, this.#command.route === undefined), operation.method);
      const onLateReply = (): void => this.#limit?.record(Infinity, this.#sentAt, now());
      if (operation.done) executor.endLease(loan, 'release', onLateReply);
      else loan.release();
    }
    const pauseMs = this.#pauseBeforeRetry(error);
    if (pauseMs === undefined) return this.#sink.reject(error);
    operation.requeued(error);
    // Even the first pause matters: a dead node's other sockets are found dead meanwhile.
    pause(operation, pauseMs).then(this.start.bind(this), (reason) => this.#sink.reject(reason));
  }

  /** Undefined if there is to be no retry. */
  #pauseBeforeRetry(error: unknown): number | undefined {
    const executor = this.#executor;
    if (this.#operation.done || isPermanent(error) || !this.#command.mayRetry?.(error)) return undefined;
    // Closing does not sit out an outage.
    if (executor.calls.closed && executor.cluster.stranded) return undefined;
    // Only a repeat of what may have run adds to a server's work.
    const isRepeat = error instanceof MillpondError && error.mayHaveRun;
    if (!isRepeat || executor.spendRetry()) return backoffMs(++this.#failures, FIRST_PAUSE_MS, LONGEST_PAUSE_MS);
    return executor.policy.persistent ? LONGEST_PAUSE_MS : undefined;
  }
}

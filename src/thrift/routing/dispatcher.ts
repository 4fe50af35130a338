import type { MillpondError } from '../../base/errors.js';
import { backoffMs } from '../../base/time.js';
import type { Executor } from '../../driver/executor.js';
import type { Loan } from '../../pool/loan.js';
import type { Connection, Passenger, Request } from '../connection/connection.js';
import { RetryBudget } from '../../driver/retry-budget.js';

/** A call that takes down this many connections is likely the cause. */
const MOST_LOSSES = 4;
const LEAST_RESERVE = 10;
const FIRST_PAUSE_MS = 5;
const LONGEST_PAUSE_MS = 250;

const ONCE = { repeatable: false, oneway: false };
const REPEATABLE = { repeatable: true, oneway: false };
const ONEWAY = { repeatable: false, oneway: true };

/** Takes requests to a server. */
export interface Route {
  /** Its calls belong to a lease that was accepted earlier, so closing does not refuse them. */
  readonly leased: boolean;
  /** Throws if it takes no more calls. */
  check?(): void;
  carry(request: Request): void;
}

/** One call's way through the pool: borrow, send, return, and again if that is safe. */
class Trip implements Passenger {
  readonly request: Request;
  readonly #dispatcher: Dispatcher;
  #loan: Loan<Connection> | undefined;
  #losses = 0;

  constructor(dispatcher: Dispatcher, request: Request) {
    this.#dispatcher = dispatcher;
    this.request = request;
  }

  borrow(): void {
    const { call, method, idempotent } = this.request;
    this.#dispatcher.executor.borrow(
      call,
      method.oneway ? ONEWAY : idempotent ? REPEATABLE : ONCE,
      (loan) => this.#send(loan),
      (error) => call.reject(error),
    );
  }

  finished(): void {
    this.#loan?.release();
    this.#loan = undefined;
  }

  fail(failure: MillpondError): void {
    const { call, bytes } = this.request;
    const connection = this.#loan?.value;
    if (connection === undefined) return;
    this.finished();
    const error = connection.explain(failure);
    if (error.mayHaveRun && !this.#mayRepeat(error, connection)) return call.reject(error);
    call.requeued(error);
    call.hold(bytes.length);
    // Even the first pause matters: a dead node's other sockets are found dead meanwhile.
    this.#dispatcher.executor.pause(call, backoffMs(call.attempts, FIRST_PAUSE_MS, LONGEST_PAUSE_MS)).then(
      () => call.done || this.borrow(),
      () => {},
    );
  }

  #send(loan: Loan<Connection>): void {
    const { call } = this.request;
    if (call.done) return loan.release();
    if (loan.value.isTooWornFor(this.request)) {
      loan.discard();
      return this.borrow();
    }
    this.#loan = loan;
    // A function literal here would be made in old space, and would keep the result until a full collection.
    call.onAbandon = this.#abandon.bind(this);
    loan.value.send(this);
  }

  #abandon(reason: unknown): void {
    const loan = this.#loan;
    this.#loan = undefined;
    loan?.value.abandon(reason);
    loan?.discard();
  }

  #mayRepeat(error: MillpondError, { rested }: Connection): boolean {
    if (!this.request.idempotent || error.code !== 'CONNECTION_LOST') return false;
    return (rested || ++this.#losses < MOST_LOSSES) && this.#dispatcher.spendRetry();
  }
}

/** The route on which each call borrows a connection of its own. */
export class Dispatcher implements Route {
  readonly leased = false;
  readonly executor: Executor<Connection>;
  readonly #budget = new RetryBudget();

  constructor(executor: Executor<Connection>) {
    this.executor = executor;
  }

  carry(request: Request): void {
    new Trip(this, request).borrow();
  }

  /** The reserve is twice what can be in flight, so the loss of any node, or of all, is within it. */
  spendRetry(): boolean {
    const { cluster, calls } = this.executor;
    const connections = cluster.members.reduce((total, { pool }) => total + pool.settings.max, 0);
    const reserve = Math.max(LEAST_RESERVE, 2 * connections * cluster.settings.concurrency);
    return this.#budget.spend(calls.totals.calls, reserve);
  }
}

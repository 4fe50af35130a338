import { MillpondError, messageOf } from '../../base/errors.js';
import type { Executor } from '../../driver/executor.js';
import { ranOutOfTime } from '../../driver/outcome.js';
import type { Loan } from '../../pool/loan.js';
import type { ThriftConnection } from '../connection/types.js';
import type { Invocation, Route } from './invocation.js';

type Ending = 'release' | 'discard';

/** The route of a lease: every call goes over its one connection, in order, and none is moved or repeated. */
export class LeaseRoute implements Route {
  readonly leased = true;
  readonly #executor: Executor<ThriftConnection>;
  /** A session's hooks have none: they run while the pool itself holds the connection. */
  readonly #loan: Loan<ThriftConnection> | undefined;
  readonly #connection: ThriftConnection;
  /** Calls not yet sent are those from `#next` on. */
  #waiting: (Invocation | undefined)[] = [];
  #next = 0;
  #inFlight = 0;
  #ending: Ending | undefined;
  /** Why a call left its reply behind, so that nobody knows what state the server keeps for the connection. */
  #spoiled: { cause: unknown } | undefined;

  constructor(executor: Executor<ThriftConnection>, connection: ThriftConnection, loan?: Loan<ThriftConnection>) {
    this.#executor = executor;
    this.#loan = loan;
    this.#connection = connection;
  }

  check(): void {
    if (this.#ending === undefined) return;
    throw new MillpondError('LEASE_ENDED', `${this.#executor.calls.subject}: this lease has ended; acquire another`);
  }

  carry(invocation: Invocation): void {
    this.#waiting.push(invocation);
    this.#advance();
  }

  /** The connection goes back once the calls already made have finished. */
  end(ending: Ending): void {
    if (this.#ending !== undefined) return;
    this.#ending = ending;
    this.#advance();
  }

  #advance(): void {
    const { concurrency } = this.#executor.cluster.settings;
    while (this.#inFlight < concurrency && this.#next < this.#waiting.length) {
      const invocation = this.#waiting[this.#next] as Invocation;
      this.#waiting[this.#next++] = undefined;
      if (!invocation.call.done) this.#send(invocation);
    }
    if (this.#next * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#next);
      this.#next = 0;
    }
    if (this.#inFlight > 0 || this.#ending === undefined || this.#loan === undefined) return;
    this.#executor.endLease(this.#loan, this.#spoiled ? 'discard' : this.#ending);
  }

  #send(invocation: Invocation): void {
    const { call } = invocation;
    const connection = this.#connection;
    if (this.#spoiled !== undefined || connection.failure !== undefined) {
      const cause = this.#spoiled?.cause ?? connection.failure;
      const message = `${this.#executor.calls.subject}: the connection of this lease is of no more use: ${messageOf(cause)}`;
      return call.reject(new MillpondError('CONNECTION_LOST', message, { cause }));
    }
    this.#inFlight++;
    call.sent(connection.node);
    connection.send(invocation).then(
      (result) => {
        call.resolve(result);
        this.#finished();
      },
      (error) => {
        if (call.done) this.#spoil(error);
        call.reject(error);
        this.#finished();
      },
    );
  }

  #spoil(cause: unknown): void {
    this.#spoiled ??= { cause };
    this.#loan?.report(ranOutOfTime(cause) ? 'timeout' : 'none');
  }

  #finished(): void {
    this.#inFlight--;
    this.#advance();
  }
}

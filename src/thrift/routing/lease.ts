import { MillpondError, messageOf } from '../../base/errors.js';
import type { Loan } from '../../pool/loan.js';
import type { Connection, Request } from '../connection/connection.js';
import type { Route } from './dispatcher.js';

type Ending = 'release' | 'discard';

/** The route of a lease: every call goes over its one connection, in order, and none is moved or repeated. */
export class Session implements Route {
  readonly leased = true;
  readonly #loan: Loan<Connection>;
  readonly #connection: Connection;
  readonly #concurrency: number;
  readonly #subject: string;
  /** Calls not yet sent are those from `#next` on. */
  #waiting: (Request | undefined)[] = [];
  #next = 0;
  #inFlight = 0;
  #ending: Ending | undefined;
  /** Why a call left its reply behind on the connection. */
  #spoiled: { cause: unknown } | undefined;

  constructor(loan: Loan<Connection>, concurrency: number, subject: string) {
    this.#loan = loan;
    this.#connection = loan.value;
    this.#concurrency = concurrency;
    this.#subject = subject;
  }

  check(): void {
    if (this.#ending === undefined) return;
    throw new MillpondError('LEASE_ENDED', `${this.#subject}: this lease has ended; acquire another`);
  }

  carry(request: Request): void {
    this.#waiting.push(request);
    this.#advance();
  }

  /** The connection goes back once the calls already made have finished. */
  end(ending: Ending): void {
    this.#ending ??= ending;
    this.#advance();
  }

  #advance(): void {
    while (this.#inFlight < this.#concurrency && this.#next < this.#waiting.length) {
      const request = this.#waiting[this.#next] as Request;
      this.#waiting[this.#next++] = undefined;
      if (!request.call.done) this.#send(request);
    }
    if (this.#next * 2 >= this.#waiting.length) {
      this.#waiting = this.#waiting.slice(this.#next);
      this.#next = 0;
    }
    if (this.#inFlight === 0 && this.#ending !== undefined) this.#loan[this.#spoiled ? 'discard' : this.#ending]();
  }

  #send(request: Request): void {
    const { call } = request;
    const connection = this.#connection;
    if (this.#spoiled !== undefined || connection.failure !== undefined) {
      const cause = this.#spoiled?.cause ?? connection.failure;
      const message = `${this.#subject}: the connection of this lease is of no more use: ${messageOf(cause)}`;
      return call.reject(new MillpondError('CONNECTION_LOST', message, { cause }));
    }
    let counted = true;
    const finished = (): void => {
      if (!counted) return;
      counted = false;
      this.#inFlight--;
      this.#advance();
    };
    this.#inFlight++;
    const abandon = (cause: unknown): void => {
      this.#spoiled ??= { cause };
      connection.abandon(cause);
      finished();
    };
    call.onAbandon = abandon;
    connection.send({
      request,
      finished,
      fail(error) {
        call.reject(connection.explain(error));
        finished();
      },
    });
  }
}

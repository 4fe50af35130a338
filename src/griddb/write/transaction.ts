import { MillpondError, messageOf } from '../../base/errors.js';
import type { CallOptions } from '../../base/options.js';
import { Branch } from '../../driver/branches.js';
import type { Call } from '../../driver/call.js';
import type { CancelListener, Operation } from '../../driver/operation.js';
import { READ_KEYS } from '../../rows/read-options.js';
import type { Loan } from '../../pool/loan.js';
import { notRun } from '../../driver/errors.js';
import type { Connection } from '../connection/connection.js';
import type { Container } from '../routing/container.js';
import { Fault, faultOf, unrepeatable } from '../messages/errors.js';
import { CommitMode, type Session, sessionRequest } from '../messages/rows.js';
import type { Context } from '../context.js';
import { isPassing } from '../routing/router.js';
import { ignore, type Reader, type RequestBytes, Statement } from '../wire/frames.js';

/** A transaction's statement ids may not skip, so each session has a range to itself, far above all other ids. */
const RANGE = 2 ** 32;
const FIRST_RANGE = 2 ** 20;
const ABORT_TIMEOUT_MS = 10_000;
const IN_TRANSACTION = { leased: true };
const SEARCH = { leased: true, keys: READ_KEYS };

/** One transaction on one whole connection. Its statements run one after another, and any failure aborts it. */
export class Transaction implements CancelListener {
  readonly container: Container;
  readonly session: Session;
  readonly #context: Context;
  readonly #call: Call;
  readonly #loan: Loan<Connection>;
  readonly #connection: Connection;
  readonly #operation: Branch;
  #nextId: number;
  #queue: Promise<unknown> = Promise.resolve();
  readonly #tracked: Promise<void>[] = [];
  /** Its work has returned, so it takes no more calls. */
  #returned = false;
  /** Why it was aborted. */
  #ending: MillpondError | undefined = undefined;
  #released = false;

  private constructor(context: Context, call: Call, loan: Loan<Connection>, container: Container, session: Session) {
    this.container = container;
    this.session = session;
    this.#context = context;
    this.#call = call;
    this.#loan = loan;
    this.#connection = loan.value;
    this.#operation = new Branch(call);
    this.#nextId = session.nextId ?? (FIRST_RANGE + (session.id % FIRST_RANGE)) * RANGE;
    session.commit = CommitMode.begin;
    this.#connection.onLost = this.#lost.bind(this);
  }

  /** Runs `work` in a new transaction, once the client's `earlierWrites` are over, and settles `call`. */
  static async run(
    context: Context,
    name: string,
    call: Call,
    work: (transaction: Transaction) => unknown,
    earlierWrites?: Promise<void>,
  ): Promise<void> {
    let transaction: Transaction;
    try {
      // Before it takes a connection, which those writes may need.
      if (earlierWrites !== undefined) await earlierWrites;
      transaction = await context.catalog.schemas.use(name, call, (container) =>
        Transaction.#begin(context, call, container),
      );
    } catch (error) {
      return call.reject(error);
    }
    let result: unknown;
    try {
      call.onCancel(transaction);
      if (call.done) return;
      result = await work(transaction);
    } catch (error) {
      transaction.#abort(error);
      return call.throw(error);
    }
    await transaction.#commit().then(
      () => call.resolve(result),
      (error) => call.reject(error),
    );
  }

  static #begin(context: Context, call: Call, container: Container): Promise<Transaction> {
    container.refuseIfPartitioned('a transaction');
    const { router, catalog, sessions } = context;
    // Should this process die, the server frees the locks once as long has passed as the call was allowed.
    const timeoutSeconds = Math.ceil(call.timeoutMs / 1000) + 1;
    const open = async (connection: Connection, loan: Loan<Connection>): Promise<Transaction> => {
      // Waiting transactions may take every connection, only to block on an orphan's locks.
      for (const orphan of sessions.orphans) connection.tell(orphan());
      const session = await catalog.on(call, container, connection, async () => {
        await sessions.fence(call, connection, container);
        return sessions.open(call, connection, container, timeoutSeconds);
      });
      return new Transaction(context, call, loan, container, session);
    };
    return router.send(call, container.partition, open, true);
  }

  cancelled(reason: unknown): void {
    this.#abort(reason);
  }

  /** Queues one of the user's calls. `capture` runs now, and what it returns runs in its turn. */
  enqueue<R>(method: string, options: CallOptions | undefined, capture: () => () => Promise<R>): Promise<R> {
    if (this.#ending !== undefined || this.#returned) return this.#refuse();
    let outcome: Promise<R>;
    try {
      const work = capture();
      const kind = method === 'search' ? SEARCH : IN_TRANSACTION;
      const call = this.#context.router.executor.calls.start<R>(method, this.#call.table, 0, options, kind);
      call.onCancel(this);
      outcome = call.promise;
      this.#queue = this.#queue.then(async () => {
        try {
          call.sent(this.#connection.node);
          call.resolve(await work());
        } catch (error) {
          this.#abort(error);
          call.reject(notRun(error));
        }
      });
    } catch (error) {
      this.#abort(error);
      outcome = Promise.reject(error);
    }
    return outcome;
  }

  /** Runs work that makes calls over time, as for an iterable. The commit waits for it, and its failure aborts. */
  track(work: () => Promise<void>): Promise<void> {
    if (this.#ending !== undefined || this.#returned) return this.#refuse();
    const outcome = work();
    this.#tracked.push(outcome.catch((error) => this.#abort(error)));
    return outcome;
  }

  #refuse(): Promise<never> {
    return Promise.reject(this.#ending ?? new MillpondError('LEASE_ENDED', 'the transaction has ended'));
  }

  /** Sends one statement, which uses up `count` ids. */
  async ask<R>(request: (id: number) => RequestBytes, read: (reply: Reader) => R, count = 1): Promise<R> {
    if (this.#released) throw this.#ending;
    const id = this.#nextId;
    this.#nextId += count;
    const result = await this.#connection.request(id, request(id), read, this.#operation);
    this.session.commit = CommitMode.continue;
    return result;
  }

  async #commit(): Promise<void> {
    for (const tracked of this.#tracked) await tracked;
    this.#returned = true;
    await this.#queue;
    if (this.#released) throw this.#ending;
    const { container, session } = this;
    const id = this.#nextId;
    const commit = (connection: Connection, operation: Operation): Promise<void> =>
      connection.request(id, sessionRequest(Statement.commit, id, container, session), ignore, operation);
    this.#connection.onLost = undefined;
    try {
      if (session.commit === CommitMode.continue) await commit(this.#connection, this.#operation);
    } catch (error) {
      if (this.#released || !(isPassing(error) && (error as MillpondError).mayHaveRun)) {
        this.#abort(error);
        throw error;
      }
      return this.#commitAgain(error, (connection) => commit(connection, this.#call));
    }
    if (this.#released) return;
    // Ids go on rising, or a restarted server could take the next commit for one that it has run.
    session.nextId = id + 1;
    this.#context.sessions.keep(container, session);
    this.#release();
  }

  /** The server skips a commit that it has run, so asking again tells what became of one whose reply was lost. */
  async #commitAgain(doubt: unknown, commit: (connection: Connection) => Promise<void>): Promise<void> {
    this.#release();
    try {
      this.#call.requeued(doubt);
      await this.#context.router.send(this.#call, this.container.partition, commit);
    } catch (error) {
      throw faultOf(error) === Fault.noSuchSession
        ? unrepeatable(doubt, 'the server no longer knows the transaction')
        : error;
    } finally {
      void this.#closeElsewhere();
    }
  }

  #lost(failure: MillpondError): void {
    this.#abort(failure);
    this.#call.reject(notRun(failure));
  }

  #abort(cause: unknown): void {
    if (this.#released) return;
    const code = cause instanceof MillpondError ? cause.code : 'LEASE_ENDED';
    this.#ending = new MillpondError(code, `the transaction was aborted: ${messageOf(cause)}`, { cause });
    this.#operation.cancel(this.#ending);
    this.#connection.tell(this.#closeRequest());
    this.#release();
    void this.#closeElsewhere();
  }

  #release(): void {
    this.#released = true;
    this.#connection.onLost = undefined;
    this.#context.router.executor.endLease(this.#loan, 'release');
  }

  /** Locks outlive sockets, so the session is closed until some connection confirms it. */
  async #closeElsewhere(): Promise<void> {
    const { router, sessions } = this.#context;
    let call: Call<void> | undefined;
    sessions.orphans.add(this.#closeRequest);
    try {
      call = router.executor.calls.start(
        'transaction.abort',
        this.#call.table,
        0,
        { timeoutMs: ABORT_TIMEOUT_MS },
        IN_TRANSACTION,
      );
      call.promise.catch(() => {});
      await router.send(call, this.container.partition, (connection) => {
        const id = router.nextId();
        return connection.request(id, this.#closeRequest(id), ignore, call);
      });
      call.resolve();
    } catch (error) {
      // The server's own time-out frees the locks.
      call?.reject(error);
    }
    sessions.orphans.delete(this.#closeRequest);
  }

  readonly #closeRequest = (id = this.#context.router.nextId()): Buffer =>
    sessionRequest(Statement.closeSession, id, this.container, this.session);
}

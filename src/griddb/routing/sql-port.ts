import { MillpondError } from '../../base/errors.js';
import type { Operation } from '../../driver/operation.js';
import type { Loan } from '../../pool/loan.js';
import type { Int64Mode } from '../../rows/int64.js';
import { type Cursor, type Page, rowsOf } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Connection } from '../connection/connection.js';
import { SqlQuery } from '../connection/sql-query.js';
import { SqlOperation, type SqlReply, type SqlStatement } from '../messages/sql.js';
import type { Format } from '../wire/columns.js';
import { isPassing, type Router } from './router.js';

/** A result that has more pages, and the lease of the connection on which they come. */
interface Unfinished {
  readonly query: SqlQuery;
  readonly loan: Loan<Connection>;
}

/** Runs SQL on the seeds' SQL ports. */
export class SqlPort {
  readonly router: Router;
  readonly mode: Int64Mode;
  /** The streams that hold a connection. */
  readonly streams = new Set<SqlCursor>();

  constructor(router: Router, mode: Int64Mode) {
    this.router = router;
    this.mode = mode;
  }

  /** Gives the number of rows changed. The server does not know a repeat, so what may have run is never sent again. */
  async update(operation: Operation, statement: SqlStatement): Promise<number> {
    const { changed } = await this.router.executor.execute(operation, {
      route: () => this.router.sqlNode(),
      attempt: (connection) => new SqlQuery(connection, statement, this.mode).start(operation, SqlOperation.update),
      mayRetry: (error) => isPassing(error) && !(error as MillpondError).mayHaveRun,
    });
    return changed;
  }

  stream(statement: SqlStatement): Cursor<Row> {
    return new SqlCursor(this, statement, true);
  }

  /** A whole result. `check` is shown its columns first. */
  async rows(operation: Operation, statement: SqlStatement, check?: (format: Format) => void): Promise<Row[]> {
    const cursor = new SqlCursor(this, statement, false);
    try {
      const pages = [await cursor.next(operation)];
      if (cursor.format !== undefined) check?.(cursor.format);
      while (!cursor.finished) pages.push(await cursor.next(operation));
      return rowsOf(pages);
    } finally {
      cursor.release();
    }
  }

  /** For `close()`, which would otherwise wait for readers who can get no further page. */
  releaseIdle(): void {
    for (const cursor of this.streams) if (!cursor.isFetching) cursor.release();
  }
}

/** One query's result. Until its first page has come it can start again; from then on it keeps its connection. */
class SqlCursor implements Cursor<Row> {
  finished = false;
  isFetching = false;
  format: Format | undefined = undefined;
  readonly #port: SqlPort;
  readonly #statement: SqlStatement;
  /** Each page is a call of its own, which a closing client refuses. */
  readonly #isStream: boolean;
  #unfinished: Unfinished | undefined = undefined;
  #hasBegun = false;

  constructor(port: SqlPort, statement: SqlStatement, isStream: boolean) {
    this.#isStream = isStream;
    this.#port = port;
    this.#statement = statement;
  }

  async next(operation: Operation): Promise<Page<Row>> {
    this.isFetching = true;
    try {
      const { rows, format, hasMore } = await (this.#hasBegun ? this.#fetch(operation) : this.#begin(operation));
      this.format = format;
      this.finished = !hasMore;
      if (this.finished || (this.#isStream && this.#port.router.executor.calls.closed)) this.release();
      return rows;
    } catch (error) {
      this.release();
      throw error;
    } finally {
      this.isFetching = false;
    }
  }

  async close(): Promise<void> {
    this.release();
  }

  release(): void {
    if (this.#unfinished === undefined) return;
    const { query, loan } = this.#unfinished;
    this.#unfinished = undefined;
    this.#port.streams.delete(this);
    query.close();
    this.#port.router.executor.endLease(loan, 'release');
  }

  #begin(operation: Operation): Promise<SqlReply> {
    const { router, mode, streams } = this.#port;
    this.#hasBegun = true;
    return router.executor.execute(operation, {
      route: () => router.sqlNode(),
      attempt: async (connection, loan) => {
        const query = new SqlQuery(connection, this.#statement, mode);
        const reply = await query.start(operation, SqlOperation.query);
        if (!reply.hasMore) return reply;
        this.#unfinished = { query, loan };
        if (this.#isStream) streams.add(this);
        return reply;
      },
      mayRetry: isPassing,
      keeps: (reply) => reply.hasMore,
    });
  }

  #fetch(operation: Operation): Promise<SqlReply> {
    if (this.#unfinished === undefined) throw new MillpondError('POOL_CLOSED', 'the result was given up');
    const { query, loan } = this.#unfinished;
    operation.sent(loan.value.node);
    return query.next(operation);
  }
}

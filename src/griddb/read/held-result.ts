import { randomBytes } from 'node:crypto';
import { MillpondError } from '../../base/errors.js';
import type { Operation } from '../../driver/operation.js';
import type { Int64 } from '../../rows/int64.js';
import type { Cursor, Page } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Connection } from '../connection/connection.js';
import type { Context } from '../context.js';
import { Fault, faultOf } from '../messages/errors.js';
import { closeResultRequest, fetchRequest, queryRequest, readFetched } from '../messages/query.js';
import { CommitMode, type Session, SessionMode, sessionRequest } from '../messages/rows.js';
import type { Container } from '../routing/container.js';
import { ignore, type Reader, Statement } from '../wire/frames.js';

export const LARGEST_PAGE_BYTES = 2 * 1024 * 1024;
const NO_ROWS = { text: 'select * limit 0', limit: Infinity };

/**
 * The rest of a result that a server holds. Result ids restart with each run of a server, which checks no owner, so
 * elsewhere this id may name another client's rows. A session is therefore opened on the socket that brought the id.
 * Only that run of that server knows the session, and each fetch is made in it.
 */
export class HeldResult implements Cursor<Row> {
  finished = false;
  readonly #context: Context;
  readonly #container: Container;
  readonly #id: Int64;
  readonly #total: number;
  readonly #session: Session = { client: randomBytes(16), id: 1, mode: SessionMode.create, commit: CommitMode.auto };
  readonly #home: Connection;
  readonly #opened: Promise<unknown>;
  #next: number;
  #lastRows: number;
  #lastBytes: number;

  constructor(
    context: Context,
    container: Container,
    connection: Connection,
    { id, total }: { id: Int64; total: number },
    firstRows: number,
    firstBytes: number,
  ) {
    this.#context = context;
    this.#container = container;
    this.#id = id;
    this.#total = total;
    this.#next = this.#lastRows = firstRows;
    this.#lastBytes = firstBytes;
    this.#home = connection;
    // If this fails, the first fetch finds no session, and says so.
    this.#opened = this.#touch(connection).catch(ignore);
    this.#session.mode = SessionMode.existing;
  }

  async next(operation: Operation): Promise<Page<Row>> {
    const container = this.#container;
    // Pages grow by steps, since later rows may be larger.
    const fitting = Math.floor((this.#lastRows * LARGEST_PAGE_BYTES) / this.#lastBytes);
    const count = Math.max(
      1,
      Math.min(fitting, (container.hasBlobs ? 4 : 16) * this.#lastRows, this.#total - this.#next),
    );
    const read = (reply: Reader): Page<Row> => {
      this.#lastBytes = reply.remaining;
      return readFetched(reply, container.readPage);
    };
    return this.#send(operation, async (connection) => {
      const id = this.#context.router.nextId();
      const request = fetchRequest(id, container, this.#session, this.#id, this.#next, count);
      const page = await connection.request(id, request, read, operation);
      // By the count asked for: rows deleted since the query keep their places.
      this.#next += count;
      this.#lastRows = count;
      if (this.#next >= this.#total) this.#end(connection);
      return page;
    }).catch((cause) => {
      const serverCode = faultOf(cause);
      if (serverCode !== Fault.resultGone && serverCode !== Fault.noSuchSession) throw cause;
      const why = 'it timed out, the node restarted or handed it on, or the reply with its last page was lost';
      const message = `${container.layout.subject}: the server no longer holds the query's result: ${why}`;
      throw new MillpondError('SERVER_ERROR', message, { cause, serverCode: Fault.resultGone });
    });
  }

  /** Closing takes no session, so the session is first looked for on the same socket. */
  close(operation: Operation): Promise<void> {
    return this.#send(operation, async (connection) => {
      await this.#touch(connection, operation);
      const id = this.#context.router.nextId();
      await connection.request(id, closeResultRequest(id, this.#container, this.#id), ignore, operation);
      this.#end(connection);
    });
  }

  #send<R>(operation: Operation, work: (connection: Connection) => Promise<R>): Promise<R> {
    return this.#context.catalog.send(operation, this.#container, (connection) =>
      connection === this.#home ? work(connection) : this.#opened.then(() => work(connection)),
    );
  }

  /** A statement in the session that does nothing. */
  #touch(connection: Connection, operation?: Operation): Promise<void> {
    const id = this.#context.router.nextId();
    return connection.request(id, queryRequest(id, this.#container, this.#session, NO_ROWS), ignore, operation);
  }

  #end(connection: Connection): void {
    this.finished = true;
    const id = this.#context.router.nextId();
    connection.tell(sessionRequest(Statement.closeSession, id, this.#container, this.#session));
  }
}

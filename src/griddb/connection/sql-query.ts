import { randomBytes } from 'node:crypto';
import type { Operation } from '../../driver/operation.js';
import type { Int64Mode } from '../../rows/int64.js';
import { ServerError, sqlError } from '../messages/errors.js';
import {
  cancelRequest,
  type QueryId,
  readSqlReply,
  SqlOperation,
  type SqlReply,
  type SqlRequest,
  type SqlStatement,
  sqlRequest,
} from '../messages/sql.js';
import { ignore, type Reader } from '../wire/frames.js';
import type { Connection } from './connection.js';

/** A request's partition only chooses the server's thread. A node has four of those by default. */
const MOST_LANES = 4;

/** What the queries on one connection share. */
class SqlSession {
  readonly client = randomBytes(16);
  /** By partition, the queries that have ended. Each is closed along with a later request, or with the connection. */
  readonly ended: number[][];
  lastQuery = 0;
  lastRequest = 1;

  constructor(partitions: number) {
    this.ended = Array.from({ length: Math.min(partitions, MOST_LANES) }, () => []);
  }
}

const sessions = new WeakMap<Connection, SqlSession>();

/** One run of one statement. The server answers it only on the connection where it began. */
export class SqlQuery implements QueryId {
  readonly client: Uint8Array;
  readonly number: number;
  readonly #connection: Connection;
  readonly #session: SqlSession;
  readonly #partition: number;
  readonly #statement: SqlStatement;
  readonly #read: (reply: Reader) => SqlReply;
  #isOpen = true;

  constructor(connection: Connection, statement: SqlStatement, mode: Int64Mode) {
    let session = sessions.get(connection);
    if (session === undefined) sessions.set(connection, (session = new SqlSession(connection.partitions)));
    this.client = session.client;
    this.number = ++session.lastQuery;
    this.#connection = connection;
    this.#session = session;
    this.#partition = this.number % session.ended.length;
    this.#statement = statement;
    this.#read = (reply) => readSqlReply(reply, mode);
  }

  /** Parameters need a prepared statement. Its request goes just ahead, and is not waited for. */
  async start(caller: Operation, operation: SqlOperation.query | SqlOperation.update): Promise<SqlReply> {
    const statement = this.#statement;
    const { text } = statement;
    const closes = this.#ended.pop();
    let refusal: unknown;
    try {
      if (statement.codes.length === 0) return await this.#ask(caller, { operation, query: this, text, closes });
      const id = ++this.#session.lastRequest;
      const prepare = sqlRequest(id, this.#partition, { operation: SqlOperation.prepare, query: this, text, closes });
      this.#connection.request(id, prepare, ignore).catch((error) => (refusal = error));
      return await this.#ask(caller, { operation, query: this, parameters: statement });
    } catch (error) {
      throw sqlError(refusal instanceof ServerError ? refusal : error, text, operation === SqlOperation.update);
    }
  }

  next(caller: Operation): Promise<SqlReply> {
    return this.#ask(caller, { operation: SqlOperation.fetch, query: this }).catch((error) => {
      throw sqlError(error, this.#statement.text, false);
    });
  }

  /** Frees a result that has not been read to its end. */
  close(id: number = ++this.#session.lastRequest): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#connection.tell(sqlRequest(id, this.#partition, { operation: SqlOperation.close, query: this }));
  }

  get #ended(): number[] {
    return this.#session.ended[this.#partition] as number[];
  }

  async #ask(caller: Operation, request: SqlRequest): Promise<SqlReply> {
    const id = ++this.#session.lastRequest;
    try {
      const reply = await this.#connection.request(id, sqlRequest(id, this.#partition, request), this.#read, caller);
      if (reply.hasMore) return reply;
      this.#isOpen = false;
      this.#ended.push(this.number);
      return reply;
    } catch (error) {
      // The server's own time-out stops nothing. A cancel is taken out of turn, and so misses a query that has yet to begin.
      // The close then stops it, and is answered in its place.
      if (caller.done) this.#connection.tell(cancelRequest(id, this.#partition, this));
      this.close(id);
      throw error;
    }
  }
}

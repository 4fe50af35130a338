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
/** Prepared statements that a connection keeps for reuse, and the longest text that is worth it. */
const MOST_PREPARED = 128;
const LONGEST_PREPARED = 2000;

/** What the queries on one connection share. */
class SqlSession {
  readonly client = randomBytes(16);
  /** By partition, the queries that have ended. Each is closed along with a later request, or with the connection. */
  readonly ended: number[][];
  /** By text, the prepared queries that are not running. The text that has been there longest comes first. */
  readonly #prepared = new Map<string, number[]>();
  #preparedCount = 0;
  lastQuery = 0;
  lastRequest = 1;

  constructor(partitions: number) {
    this.ended = Array.from({ length: Math.min(partitions, MOST_LANES) }, () => []);
  }

  partitionOf(query: number): number {
    return query % this.ended.length;
  }

  takePrepared(text: string): number | undefined {
    const idle = this.#prepared.get(text);
    if (idle === undefined) return undefined;
    if (idle.length === 1) this.#prepared.delete(text);
    this.#preparedCount--;
    return idle.pop();
  }

  /** Takes a query that has run to its end. */
  retire(query: number, { text, codes }: SqlStatement): void {
    if (codes.length === 0 || text.length > LONGEST_PREPARED) return this.#end(query);
    const idle = this.#prepared.get(text);
    if (idle === undefined) this.#prepared.set(text, [query]);
    else idle.push(query);
    if (++this.#preparedCount <= MOST_PREPARED) return;
    const [oldest = text] = this.#prepared.keys();
    this.#end(this.takePrepared(oldest) as number);
  }

  #end(query: number): void {
    this.ended[this.partitionOf(query)]?.push(query);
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
  readonly #isPrepared: boolean;
  #isOpen = true;

  constructor(connection: Connection, statement: SqlStatement, mode: Int64Mode) {
    let session = sessions.get(connection);
    if (session === undefined) sessions.set(connection, (session = new SqlSession(connection.partitions)));
    this.client = session.client;
    const prepared = statement.codes.length === 0 ? undefined : session.takePrepared(statement.text);
    this.#isPrepared = prepared !== undefined;
    this.number = prepared ?? ++session.lastQuery;
    this.#connection = connection;
    this.#session = session;
    this.#partition = session.partitionOf(this.number);
    this.#statement = statement;
    this.#read = (reply) => readSqlReply(reply, mode);
  }

  /** Parameters need a prepared statement. Its request goes just ahead, and is not waited for. */
  async start(caller: Operation, operation: SqlOperation.query | SqlOperation.update): Promise<SqlReply> {
    const statement = this.#statement;
    const { text } = statement;
    const closes = this.#session.ended[this.#partition]?.pop();
    let refusal: unknown;
    try {
      if (statement.codes.length === 0) return await this.#ask(caller, { operation, query: this, text, closes });
      if (this.#isPrepared) return await this.#ask(caller, { operation, query: this, parameters: statement, closes });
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

  async #ask(caller: Operation, request: SqlRequest): Promise<SqlReply> {
    const id = ++this.#session.lastRequest;
    try {
      const reply = await this.#connection.request(id, sqlRequest(id, this.#partition, request), this.#read, caller);
      if (reply.hasMore) return reply;
      this.#isOpen = false;
      this.#session.retire(this.number, this.#statement);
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

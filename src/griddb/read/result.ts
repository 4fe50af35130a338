import { MillpondError } from '../../base/errors.js';
import type { Operation } from '../../driver/operation.js';
import type { Int64 } from '../../rows/int64.js';
import type { Cursor } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Container } from '../routing/container.js';
import { Fault, faultOf } from '../messages/errors.js';
import {
  closeResultRequest,
  FROM_THE_START,
  fetchRequest,
  type Query,
  queryRequest,
  readAnswer,
  readFetched,
} from '../messages/query.js';
import { NO_SESSION } from '../messages/rows.js';
import type { Context } from '../context.js';
import { Tql } from './tql.js';
import { ignore, type Reader } from '../wire/frames.js';

const PAGE_BYTES = 256 * 1024;
/** Before any row has been seen, a page's size in bytes is a guess. */
const FIRST_PAGE_ROWS = 1000;
const FIRST_PAGE_BLOBS = 16;
const EVERY_ROW = /^\s*select\s*\*\s*$/i;

/**
 * One query's result, page by page. The server has two ways to page. It can hold the result and hand out ranges
 * of it; or it can scan in parts, which keeps no state and has no limit of size, but uses no index and cannot sort.
 */
export class Result implements Cursor<Row> {
  finished = false;
  readonly #context: Context;
  readonly #container: Container;
  readonly #query: Query;
  #resumeAt: Uint8Array | undefined = undefined;
  #held: { id: Int64; total: number; next: number } | undefined = undefined;
  #pageRows: number;
  #lastPageBytes = 0;

  constructor(context: Context, container: Container, text: string, limit: number) {
    this.#context = context;
    this.#container = container;
    this.#query = { text, limit };
    this.#pageRows = container.layout.columns.some(({ type }) => type === 'binary')
      ? FIRST_PAGE_BLOBS
      : FIRST_PAGE_ROWS;
  }

  /** The first page. */
  open(operation: Operation): Promise<Row[]> {
    return this.#open(operation, this.#pageRows, true);
  }

  /** All of it if the server has the memory, and nothing that needs closing. `mayScan` pages a plain `select *`. */
  openWhole(operation: Operation, mayScan: boolean): Promise<Row[]> {
    return this.#open(operation, undefined, mayScan);
  }

  #open(operation: Operation, pageRows: number | undefined, mayScan: boolean): Promise<Row[]> {
    if (mayScan && EVERY_ROW.test(this.#query.text)) return this.#scan(operation, FROM_THE_START);
    return this.#run(operation, { pageRows }).catch((error) => {
      if (faultOf(error) !== Fault.outOfMemory) throw error;
      // It may be the rows of the page that are too large, not the result.
      if (pageRows !== undefined && pageRows > 1) return this.#open(operation, (this.#pageRows = 1), false);
      return this.#scan(operation, FROM_THE_START).catch((other) =>
        Promise.reject(faultOf(other) === Fault.notResumable ? error : other),
      );
    });
  }

  async next(operation: Operation): Promise<Row[]> {
    const [container, held] = [this.#container, this.#held];
    if (held === undefined) return this.#scan(operation, this.#resumeAt);
    const fitting = Math.floor((this.#pageRows * PAGE_BYTES) / this.#lastPageBytes);
    const count = Math.max(1, Math.min(fitting, 4 * this.#pageRows, held.total - held.next));
    const rows = await this.#ask(
      operation,
      (id) => fetchRequest(id, container, held.id, held.next, count),
      (reply) => readFetched(reply, container.readRows),
    ).catch((cause) => {
      if (faultOf(cause) !== Fault.resultGone) throw cause;
      const why = 'it timed out, the node restarted, or the reply with its last page was lost';
      const message = `${container.layout.subject}: the server no longer holds the query's result: ${why}`;
      throw new MillpondError('SERVER_ERROR', message, { cause, serverCode: Fault.resultGone });
    });
    // By the count asked for: rows deleted since the query keep their places.
    held.next += count;
    this.#pageRows = count;
    this.finished = held.next >= held.total;
    return rows;
  }

  async close(operation: Operation): Promise<void> {
    const held = this.#held;
    if (held !== undefined)
      await this.#ask(operation, (id) => closeResultRequest(id, this.#container, held.id), ignore);
  }

  #scan(operation: Operation, resumeAt: Uint8Array | undefined): Promise<Row[]> {
    return this.#run(operation, { resumeAt, pageBytes: PAGE_BYTES });
  }

  async #run(operation: Operation, paging: Partial<Query>): Promise<Row[]> {
    const container = this.#container;
    const { rows, held, resumeAt } = await this.#ask(
      operation,
      (id) => queryRequest(id, container, NO_SESSION, { ...this.#query, ...paging }),
      (reply) => readAnswer(reply, container.readRows, this.#context.catalog.mode),
    );
    this.#resumeAt = resumeAt;
    if (held !== undefined && held.total > rows.length) this.#held = { ...held, next: rows.length };
    this.finished = this.#held === undefined && resumeAt === undefined;
    return rows;
  }

  #ask<R>(operation: Operation, request: (id: number) => Buffer, read: (reply: Reader) => R): Promise<R> {
    const measured = (reply: Reader): R => {
      this.#lastPageBytes = reply.remaining;
      return read(reply);
    };
    return this.#context.catalog.send(operation, this.#container, (connection) => {
      const id = this.#context.router.nextId();
      return connection.request(id, request(id), measured, operation);
    });
  }
}

/** Until its first page has come, a query can start again with a newer schema. */
export function queryCursor(context: Context, name: string, query: unknown): Cursor<Row> {
  let result: Result | undefined;
  const open = async (operation: Operation, container: Container): Promise<Row[]> => {
    const attempt = new Result(context, container, Tql.render(query, container.layout), Infinity);
    const rows = await attempt.open(operation);
    result = attempt;
    return rows;
  };
  return {
    get finished() {
      return result?.finished ?? false;
    },
    next: (operation) =>
      result?.next(operation) ??
      context.catalog.schemas.use(name, operation, (container) => open(operation, container)),
    close: async (operation) => result?.close(operation),
  };
}

import type { Operation } from '../../driver/operation.js';
import type { Cursor, Page } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import { Fault, faultOf } from '../messages/errors.js';
import { FROM_THE_START, type Query } from '../messages/query.js';
import type { Container } from '../routing/container.js';
import { type HeldResult, LARGEST_PAGE_BYTES } from './held-result.js';
import type { Merger } from './merger.js';
import type { ContainerQuery, FirstPage } from './queries.js';

/** Before any row has been seen, a page's size in bytes is a guess. */
export const FIRST_PAGE_ROWS = 1000;
const FIRST_PAGE_BLOBS = 16;
const FIRST_PAGE_BYTES = 256 * 1024;
const EVERY_ROW = /^\s*select\s*\*\s*$/i;

/**
 * One TQL query's result, page by page. The server has two ways to page. It can hold the result and hand out ranges
 * of it; or it can scan in parts, which keeps no state and has no limit of size, but uses no index and cannot sort.
 */
export class Result implements Cursor<Row> {
  readonly #queries: Merger<ContainerQuery, FirstPage>;
  readonly #container: Container;
  readonly #text: string;
  readonly #limit: number;
  #held: HeldResult | undefined = undefined;
  #resumeAt: Uint8Array | undefined = undefined;
  #scanBytes = FIRST_PAGE_BYTES;
  /** Its first page has come. */
  isOpen = false;

  constructor(queries: Merger<ContainerQuery, FirstPage>, container: Container, text: string, limit: number) {
    this.#queries = queries;
    this.#container = container;
    this.#text = text;
    this.#limit = limit;
  }

  get finished(): boolean {
    return this.isOpen && (this.#held?.finished ?? this.#resumeAt === undefined);
  }

  /** The first page. */
  open(operation: Operation): Promise<Page<Row>> {
    if (EVERY_ROW.test(this.#text)) return this.#scan(operation, FROM_THE_START);
    return this.#open(operation, this.#container.hasBlobs ? FIRST_PAGE_BLOBS : FIRST_PAGE_ROWS);
  }

  /** All of it if the server has the memory, and nothing that needs closing. */
  openWhole(operation: Operation): Promise<Page<Row>> {
    return this.#open(operation, undefined);
  }

  next(operation: Operation): Promise<Page<Row>> {
    return this.#held?.next(operation) ?? this.#scan(operation, this.#resumeAt);
  }

  async close(operation: Operation): Promise<void> {
    await this.#held?.close(operation);
  }

  #open(operation: Operation, pageRows: number | undefined): Promise<Page<Row>> {
    return this.#run(operation, { text: this.#text, limit: this.#limit, pageRows }, (error) => {
      if (faultOf(error) !== Fault.outOfMemory) throw error;
      // It may be the rows of the page that are too large, not the result.
      if (pageRows !== undefined && pageRows > 1) return this.#open(operation, 1);
      return this.#scan(operation, FROM_THE_START).catch((other) => {
        if (faultOf(other) !== Fault.notResumable) throw other;
        if (pageRows === undefined) return this.#open(operation, 1);
        throw error;
      });
    });
  }

  #scan(operation: Operation, resumeAt: Uint8Array | undefined): Promise<Page<Row>> {
    const pageBytes = this.#scanBytes;
    this.#scanBytes = Math.min(4 * pageBytes, LARGEST_PAGE_BYTES);
    return this.#run(operation, { text: this.#text, limit: this.#limit, resumeAt, pageBytes });
  }

  #run(operation: Operation, query: Query, recover?: (error: unknown) => Promise<Page<Row>>): Promise<Page<Row>> {
    const take = ({ rows, rest, resumeAt }: FirstPage): Page<Row> => {
      this.isOpen = true;
      this.#held = rest;
      this.#resumeAt = resumeAt;
      return rows;
    };
    return this.#queries.read(operation, { container: this.#container, query }).then(take, recover);
  }
}

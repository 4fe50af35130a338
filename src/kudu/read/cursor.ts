import { MillpondError } from '../../base/errors.js';
import type { Operation } from '../../driver/operation.js';
import type { Cursor } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Tables } from '../routing/tables.js';
import type { ReadRequest } from './request.js';
import { Read } from './read.js';
import { STREAM_PACE } from './scanners.js';

/** A page is made of about this much of a reply, so that its rows die young. */
const PAGE_BYTES = 64 * 1024;

/** A read as a stream's pages. */
export class TableCursor implements Cursor<Row> {
  readonly #tables: Tables;
  readonly #name: string;
  readonly #request: ReadRequest;
  #read: Read | undefined;
  #hasGivenRows = false;

  constructor(tables: Tables, name: string, request: ReadRequest) {
    this.#tables = tables;
    this.#name = name;
    this.#request = request;
  }

  get finished(): boolean {
    return this.#read?.finished === true;
  }

  async next(operation: Operation): Promise<Row[]> {
    if (this.#read === undefined) await this.#begin(operation);
    else if (!this.#read.hasRows) await this.#fill(operation, this.#read);
    const rows = (this.#read as Read).take(PAGE_BYTES);
    this.#hasGivenRows ||= rows.length > 0;
    return rows;
  }

  async close(): Promise<void> {
    await this.#read?.close();
  }

  async #begin(operation: Operation): Promise<void> {
    const tables = this.#tables;
    const began = tables.schemas.clock;
    this.#read = await tables.schemas.use(this.#name, operation, (table) =>
      Read.begin(tables, operation, table, this.#request, STREAM_PACE, began),
    );
  }

  async #fill(operation: Operation, read: Read): Promise<void> {
    const { schemas } = this.#tables;
    try {
      await read.fill(operation);
    } catch (error) {
      if (!schemas.source.isStale(error)) throw error;
      const { table } = read.plan;
      const fresh = await schemas.fresh(this.#name, operation);
      if (fresh === table) throw error;
      if (!this.#hasGivenRows) {
        void read.close();
        return this.#begin(operation);
      }
      // A range that was dropped before its turn has no rows to give, unless they are wanted as they once were.
      if (fresh.schema.id === table.schema.id && !this.#request.snapshot && read.passDropped(fresh)) return;
      throw new MillpondError('SERVER_ERROR', `${table.layout.subject} was changed or dropped during the scan`);
    }
  }
}

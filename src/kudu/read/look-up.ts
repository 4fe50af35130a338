import type { Sink } from '../../driver/execution.js';
import type { Operation } from '../../driver/operation.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import type { Connection } from '../connection/connection.js';
import { continueScan, openScan, type Predicate } from '../messages/scan.js';
import type { Table, Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import { ReadCommand } from './read-command.js';
import { ONE_ROW_PACE } from './scanners.js';

const ONE_ROW = { limit: 1 };

/** Asks a tablet for the row with one key. */
class RowRead extends ReadCommand<Row | undefined> {
  readonly #operation: Operation;
  readonly #key: Cell[];

  constructor(tables: Tables, tablet: Tablet, operation: Operation, key: Cell[]) {
    super(tables, tablet);
    this.#operation = operation;
    this.#key = key;
  }

  override route(): string | Promise<string> {
    return this.routeToPresent(this.#operation, this.tablet.table.forLookUp.fields);
  }

  async attempt(connection: Connection): Promise<Row | undefined> {
    const { tablet } = this;
    const { fields, decoder } = tablet.table.forLookUp;
    const bytes = ONE_ROW_PACE.firstBatchBytes;
    const predicates = this.#key.map((cell, index): Predicate => ({ index, test: 'in', cells: [cell] }));
    const query = { columns: tablet.table.layout.columns, projection: fields, predicates, ordered: false };
    const first = await connection.ask(openScan(tablet, query, ONE_ROW, bytes), this.#operation);
    let { block, hasMore } = first;
    // A server that is slow to find the row answers without it.
    for (let sequence = 1; hasMore && block === undefined; sequence++) {
      const rpc = continueScan(tablet.session, first.scannerId as Buffer, sequence, bytes);
      ({ block, hasMore } = await connection.ask(rpc, this.#operation));
    }
    if (block === undefined) return undefined;
    decoder.check(block);
    block.key = this.#key;
    return decoder.takeOne(block);
  }
}

/** Reads one row from the one tablet that can hold it. Very many may wait at once, so it keeps no async frame. */
export class LookUp implements Sink<Row | undefined> {
  readonly #tables: Tables;
  readonly #operation: Operation;
  readonly #name: string;
  readonly #key: unknown;
  readonly #sink: Sink<Row | undefined>;
  readonly #began: number;
  #table: Table | undefined = undefined;

  constructor(tables: Tables, operation: Operation, name: string, key: unknown, sink: Sink<Row | undefined>) {
    this.#tables = tables;
    this.#operation = operation;
    this.#name = name;
    this.#key = key;
    this.#sink = sink;
    this.#began = tables.schemas.clock;
  }

  start(): void {
    const { schemas } = this.#tables;
    const known = schemas.peek(this.#name);
    if (known === undefined) this.#runOn(schemas.fresh(this.#name, this.#operation));
    else this.#run(known.schema);
  }

  resolve(row: Row | undefined): void {
    this.#sink.resolve(row);
  }

  /** A newer version of the table may explain the failure. */
  reject(error: unknown): void {
    this.#runOn(this.#tables.schemas.newer(this.#name, this.#operation, this.#table as Table, error, this.#began));
  }

  #runOn(table: Promise<Table>): void {
    table.then(this.#run.bind(this), this.#sink.reject.bind(this.#sink));
  }

  #run(table: Table): void {
    this.#table = table;
    let key: Cell[];
    try {
      key = table.layout.key(this.#key);
    } catch (error) {
      return this.reject(error);
    }
    const tablet = table.partitions.tabletFor(key);
    if (tablet === undefined) return void this.#runInGap(table).catch(this.#sink.reject.bind(this.#sink));
    const tables = this.#tables;
    tables.servers.executor.submit(this.#operation, new RowRead(tables, tablet, this.#operation, key), this);
  }

  /** Another client may have added a range where we know of none. */
  async #runInGap(table: Table): Promise<void> {
    const tables = this.#tables;
    const isOutdated = await tables.mayHaveNewRanges(table, this.#operation, this.#began);
    const fresh = isOutdated ? await tables.schemas.fresh(this.#name, this.#operation, this.#began) : table;
    if (fresh === table) this.resolve(undefined);
    else this.#run(fresh);
  }
}

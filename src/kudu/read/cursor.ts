import { MillpondError } from '../../base/errors.js';
import { recycle } from '../../net/byte-writer.js';
import type { Operation } from '../../driver/operation.js';
import type { Cursor } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import { conditionsOf } from '../../rows/where.js';
import type { RowBlock, RowDecoder } from '../wire/row-block.js';
import type { Query } from '../messages/scan.js';
import { comparedFloats, keyIn, predicatesOf } from './predicates.js';
import { prune } from '../routing/pruning.js';
import { Scanner } from './scanner.js';
import type { Table, Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';

/** Tablets that are open at once: the one being read, and those whose first batch is fetched ahead. */
const OPEN_TABLETS = 8;
/** A page is made of about this much of a reply, so that its rows die young. */
const PAGE_BYTES = 64 * 1024;

/** What a user asked to read, copied but not yet checked against a table. */
export interface Wanted {
  where: unknown;
  columns: readonly string[] | undefined;
  limit: number;
}

/** A read, made out for one version of a table. */
interface Plan {
  table: Table;
  query: Query;
  decoder: RowDecoder;
  /** Positions in the projection where a NaN rules the row out. */
  floats: number[];
  tablets: Tablet[];
  hasGap: boolean;
}

function planFor(table: Table, { where, columns }: Wanted): Plan {
  const { layout } = table;
  const conditions = conditionsOf(layout, where);
  const predicates = predicatesOf(layout.columns, conditions);
  const floats = comparedFloats(layout.columns, conditions);
  let positions = floats;
  let { fields, decoder } = table.whole;
  if (columns !== undefined) {
    const shown = layout.projection(columns);
    const indexes = [...new Set([...(shown.length > 0 ? shown : [0]), ...floats])];
    ({ fields, decoder } = table.projection(indexes, shown.length));
    positions = floats.map((index) => indexes.indexOf(index));
  }
  const key = keyIn(conditions, layout.keyCount);
  const atMostOne = key !== undefined;
  const only = key && table.partitions.tabletFor(key);
  const { tablets, hasGap } =
    predicates === undefined
      ? { tablets: [], hasGap: false }
      : only === undefined
        ? prune(table.partitions, predicates)
        : { tablets: [only], hasGap: false };
  const query = { columns: layout.columns, projection: fields, predicates: predicates ?? [], atMostOne };
  return { table, query, decoder, floats: positions, tablets, hasGap };
}

/** A read of many rows: tablet after tablet, in the order of their ranges. */
export class TableCursor implements Cursor<Row> {
  finished = false;
  readonly #tables: Tables;
  readonly #name: string;
  readonly #wanted: Wanted;
  #plan: Plan | undefined;
  /** How many of the plan's tablets have been opened. */
  #opened = 0;
  /** The first is being read. */
  #scanners: Scanner[] = [];
  #block: RowBlock | undefined;
  #given = 0;
  /** Tablets that have given rows, and whether they have given them all. */
  readonly #read = new Map<string, boolean>();

  constructor(tables: Tables, name: string, wanted: Wanted) {
    this.#tables = tables;
    this.#name = name;
    this.#wanted = wanted;
  }

  async next(operation: Operation): Promise<Row[]> {
    if (this.#block === undefined) await this.#fill(operation);
    return this.#decode(Math.ceil(PAGE_BYTES / (this.#block?.rowBytes ?? 1)));
  }

  /** Every row, under one deadline. */
  async all(operation: Operation): Promise<Row[]> {
    let rows: Row[] = [];
    try {
      while (!this.finished) {
        if (this.#block === undefined) await this.#fill(operation);
        const page = this.#decode(Infinity);
        if (rows.length === 0) rows = page;
        else for (const row of page) rows.push(row);
      }
      return rows;
    } catch (error) {
      void this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    this.#block = undefined;
    await Promise.all(this.#scanners.splice(0).map((scanner) => scanner.close()));
  }

  #decode(most: number): Row[] {
    const block = this.#block;
    const { limit } = this.#wanted;
    const { decoder, floats, tablets } = this.#plan as Plan;
    const rows = block === undefined ? [] : decoder.take(block, Math.min(most, limit - this.#given), floats);
    this.#given += rows.length;
    if (block?.left === 0) {
      // Rows hold only copies of its bytes.
      recycle(block.bytes);
      this.#block = undefined;
    }
    const isOver = this.#block === undefined && this.#scanners.length === 0 && this.#opened === tablets.length;
    this.finished = isOver || this.#given >= limit;
    if (this.finished && !isOver) void this.close();
    return rows;
  }

  /** Gets the next batch, on a newer version of the table if the server turns ours away. */
  async #fill(operation: Operation): Promise<void> {
    const { schemas } = this.#tables;
    const began = schemas.clock;
    if (this.#plan !== undefined) {
      try {
        return await this.#fetch(operation, this.#plan);
      } catch (error) {
        if (!schemas.source.isStale(error)) throw error;
        const table = await schemas.fresh(this.#name, operation);
        if (table === this.#plan.table) throw error;
      }
    }
    return schemas.use(this.#name, operation, async (table) => {
      let plan = planFor(table, this.#wanted);
      // Another client may have added a range where we know of none.
      const fresh = plan.hasGap ? await schemas.fresh(this.#name, operation, began) : table;
      if (fresh !== table) plan = planFor(fresh, this.#wanted);
      this.#adopt(plan);
      await this.#fetch(operation, plan);
    });
  }

  #adopt(plan: Plan): void {
    const old = this.#plan;
    if (old !== undefined) void this.close();
    if (old !== undefined && this.#read.size > 0) {
      const sameRows =
        old.table.schema.id === plan.table.schema.id && !Buffer.compare(old.query.projection, plan.query.projection);
      if (!sameRows || [...this.#read.values()].includes(false)) {
        throw new MillpondError('SERVER_ERROR', `${old.table.layout.subject} was changed or dropped during the scan`);
      }
      plan.tablets = plan.tablets.filter(({ name }) => !this.#read.has(name));
    }
    this.#plan = plan;
    this.#opened = 0;
  }

  async #fetch(operation: Operation, { tablets, query, floats, decoder }: Plan): Promise<void> {
    const scanners = this.#scanners;
    const left = this.#wanted.limit - this.#given;
    // Tablets that a small limit may never need are not opened until one has fallen short.
    const width = left === Infinity || this.#opened > 0 ? OPEN_TABLETS : 1;
    while (left > 0 && scanners.length < width && this.#opened < tablets.length) {
      const scanner = new Scanner(
        this.#tables,
        tablets[this.#opened++] as Tablet,
        query,
        floats.length > 0 ? Infinity : left,
      );
      if (scanners.push(scanner) > 1) scanner.fetchAhead();
    }
    const scanner = scanners[0];
    if (scanner === undefined) return;
    const block = await scanner.next(operation);
    const { name } = scanner.tablet;
    if (block !== undefined) decoder.check(block);
    if (block !== undefined || this.#read.has(name)) this.#read.set(name, scanner.finished);
    this.#block = block;
    if (scanner.finished) scanners.shift();
    else if ((block?.count ?? 0) < left) scanner.fetchAhead();
  }
}

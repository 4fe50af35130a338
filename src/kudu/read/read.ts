import { Call } from '../../driver/call.js';
import type { Operation } from '../../driver/operation.js';
import type { Row } from '../../rows/types.js';
import type { Table, Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import type { RowBlock } from '../wire/row-block.js';
import { keyOrder, type Order } from './key-order.js';
import { dropBlock, merge } from './merge.js';
import { Plan } from './plan.js';
import type { ReadRequest } from './request.js';
import { presentOf } from './read-command.js';
import { Scanner } from './scanner.js';
import { ONE_ROW_PACE, type Pace, Scanners } from './scanners.js';

/** However little a row takes in a reply, its object takes this much. */
const LEAST_ROW_BYTES = 16;
/** About what a read keeps for each of its tablets. It counts against `maxQueuedBytes`. */
const TABLET_BYTES = 250;

/** One run of a plan. `fill` waits for rows, and `take` or `skip` uses those at hand. */
export class Read {
  readonly plan: Plan;
  readonly #scanners: Scanners;
  /** Rows still wanted. */
  #left: number;
  #order: Order | undefined = undefined;
  /** Some rows of the first group have been taken. */
  #isInGroup = false;

  constructor(tables: Tables, plan: Plan, limit: number, snapshot: Buffer | undefined, pace: Pace) {
    const scannerFor = (tablet: Tablet): Scanner =>
      new Scanner(tables, tablet, plan, plan.atMostOne ? 1 : this.#left, snapshot);
    this.plan = plan;
    this.#left = limit;
    this.#scanners = new Scanners(plan.groups, scannerFor, plan.atMostOne ? ONE_ROW_PACE : pace, limit !== Infinity);
  }

  /** Plans a read and fills it, on the table's latest ranges. `began` is the schema cache's clock at the start of the call. */
  static async begin(
    tables: Tables,
    operation: Operation,
    table: Table,
    request: ReadRequest,
    pace: Pace,
    began: number,
  ): Promise<Read> {
    const plan = new Plan(table, request);
    if (operation instanceof Call) operation.hold(operation.heldBytes + plan.tabletCount * TABLET_BYTES);
    const snapshot =
      request.snapshot === true
        ? await presentOf(tables, operation, plan.groups.flat(), plan.projection)
        : request.snapshot;
    const read = new Read(tables, plan, request.limit, snapshot, pace);
    // Another client may have added a range where we know of none. The master is asked beside the tablets.
    const isOutdated = plan.hasGap && tables.mayHaveNewRanges(table, operation, began);
    try {
      await read.fill(operation);
      const fresh = isOutdated && (await isOutdated) ? await tables.schemas.fresh(table.name, operation, began) : table;
      if (fresh === table) return read;
      void read.close();
      return await Read.begin(tables, operation, fresh, request, pace, began);
    } catch (error) {
      void read.close();
      throw error;
    }
  }

  get finished(): boolean {
    return this.#scanners.finished;
  }

  /** Rows can be taken with no wait. */
  get hasRows(): boolean {
    return this.#scanners.groups[0]?.every(({ blocks }) => blocks.length > 0) === true;
  }

  /** Waits for one more batch from each tablet that is needed next. There may still be no rows. */
  async fill(operation: Operation): Promise<void> {
    await this.#scanners.fill(operation);
    this.#tidy();
  }

  /** Decodes the rows in about `bytes` of the replies at hand. */
  take(bytes: number): Row[] {
    if (!this.hasRows) return [];
    const { decoder, columns, table } = this.plan;
    const group = this.#scanners.groups[0] as Scanner[];
    const scanner = group[0] as Scanner;
    const block = scanner.blocks[0] as RowBlock;
    const most = Math.min(this.#left, Math.ceil(bytes / Math.max(block.meanBytes, LEAST_ROW_BYTES)));
    if (group.length > 1) {
      this.#order ??= keyOrder(columns.slice(0, table.schema.keyCount), decoder);
      return this.#took(merge(group, this.#order, decoder, most), bytes);
    }
    const rows = decoder.take(block, most);
    if (block.count === 0) dropBlock(scanner);
    return this.#took(rows, bytes);
  }

  /** Drops the rows at hand, and gives their number. */
  skip(): number {
    const blocks = this.#scanners.groups[0]?.flatMap((scanner) => scanner.blocks.splice(0)) ?? [];
    this.#tidy();
    this.#scanners.advance(Infinity);
    return blocks.reduce((total, { count }) => total + count, 0);
  }

  /** Passes over the tablets being read that a later version of the table lacks, unless rows of theirs may be out already. */
  passDropped(later: Table): boolean {
    const dropped = this.#scanners.groups[0]?.filter(({ tablet }) => !later.tablets.has(tablet.name)) ?? [];
    if (this.#isInGroup || dropped.length === 0) return false;
    for (const scanner of dropped) {
      scanner.exhausted = true;
      scanner.blocks.length = 0;
      void scanner.close();
    }
    this.#tidy();
    return true;
  }

  close(): Promise<void> {
    return this.#scanners.close();
  }

  #took(rows: Row[], bytes: number): Row[] {
    this.#left -= rows.length;
    this.#isInGroup = true;
    this.#tidy();
    if (this.finished) return rows;
    if (this.#left > 0) this.#scanners.advance(bytes);
    else void this.close();
    return rows;
  }

  #tidy(): void {
    const { groups } = this.#scanners;
    const { length } = groups;
    this.#scanners.tidy();
    if (groups.length < length) this.#isInGroup = false;
  }
}

import type { Cells } from '../../rows/layout.js';
import type { Cell } from '../../rows/values.js';
import { conditionsOf } from '../../rows/where.js';
import type { Predicate, Query } from '../messages/scan.js';
import { prune } from '../routing/pruning.js';
import type { Projection, Table, Tablet } from '../routing/table.js';
import { type KuduColumn, nextCell } from '../wire/cells.js';
import { keyText } from '../wire/keys.js';
import type { RowBlock } from '../wire/row-block.js';
import { mayBeUnreadable, type RowDecoder } from '../wire/row-decoder.js';
import { type Filter, nanFilters, withoutHashedLists } from './filters.js';
import { fixedCells, predicatesAfter, predicatesOf } from './predicates.js';
import type { ReadRequest } from './request.js';

/** The tablets of a read. Each group's rows are merged by key, and groups are read one after another. */
interface Route {
  groups: Tablet[][];
  /** A match might lie in a range that we do not know of. */
  hasGap: boolean;
}

/** A read, made out for one version of a table. */
export class Plan implements Query {
  readonly table: Table;
  readonly columns: readonly KuduColumn[];
  readonly predicates: readonly Predicate[];
  readonly projection: Uint8Array;
  readonly decoder: RowDecoder;
  readonly filters: Filter[];
  readonly ordered: boolean;
  /** The read names a whole key. */
  readonly atMostOne: boolean;
  /** `after`, encoded. */
  readonly lastKey: Buffer | undefined;
  readonly groups: Tablet[][];
  readonly hasGap: boolean;

  constructor(table: Table, request: ReadRequest) {
    const { layout } = table;
    const { columns, keyCount } = layout;
    const conditions = conditionsOf(layout, request.where);
    const after = request.after === undefined ? undefined : layout.key(request.after);
    const predicates = predicatesOf(columns, conditions);
    const fixed = fixedCells(predicates ?? [], keyCount);
    this.table = table;
    this.columns = columns;
    this.filters = nanFilters(columns, conditions);
    this.predicates = table.dropsListedValues
      ? withoutHashedLists(table, predicates ?? [], this.filters)
      : (predicates ?? []);
    this.atMostOne = after === undefined && table.keyIndexes.every((index) => fixed[index] !== undefined);
    this.lastKey = after && Buffer.from(keyText(columns, table.keyIndexes, after), 'latin1');
    const only = this.atMostOne && predicates ? table.partitions.tabletFor(fixed) : undefined;
    const route = only ? { groups: [[only]], hasGap: false } : routeOf(table, predicates, fixed, after, request);
    this.groups = route.groups;
    this.hasGap = route.hasGap;
    const { fields, decoder } = this.#project(request.columns);
    this.projection = fields;
    this.decoder = decoder;
    // Rows with no columns are all alike, so they need no order, and a server counts them much faster without.
    this.ordered = after !== undefined || !(this.atMostOne || fields.length === 0);
  }

  get tabletCount(): number {
    return this.groups.reduce((count, group) => count + group.length, 0);
  }

  /** Checks a block that has arrived, and drops the rows that the server should not have sent. */
  admit(block: RowBlock): void {
    this.decoder.check(block);
    for (const { index, passes } of this.filters) {
      const offset = this.decoder.offsetOf(this.columns[index] as KuduColumn);
      block.retain((at) => passes(block, at + offset));
    }
  }

  #project(names: readonly string[] | undefined): Projection {
    const { table, columns } = this;
    if (names === undefined) return table.whole;
    const shown = table.layout.projection(names);
    // The key serves to merge by, and to name a row that cannot be read.
    const needsKey =
      this.groups.some((group) => group.length > 1) ||
      shown.some((index) => mayBeUnreadable(columns[index] as KuduColumn));
    const sent = new Set([...shown, ...this.filters.map(({ index }) => index), ...(needsKey ? table.keyIndexes : [])]);
    return table.projection([...sent], shown.length);
  }
}

/** Whether every matching key of one range comes before all those of the next. */
function rangesFollowKey({ keyIndexes, schema }: Table, fixed: Cells): boolean {
  const varies = (index: number): boolean => fixed[index] === undefined;
  const key = keyIndexes.filter(varies);
  return schema.rangeColumns.filter(varies).every((index, at) => index === key[at]);
}

function routeOf(
  table: Table,
  predicates: readonly Predicate[] | undefined,
  fixed: Cells,
  after: readonly Cell[] | undefined,
  { limit, inKeyOrder }: ReadRequest,
): Route {
  // A server refuses to begin after the greatest key that there can be.
  const isLast = after?.every((cell, index) => nextCell(table.layout.columns[index] as KuduColumn, cell) === undefined);
  if (predicates === undefined || limit === 0 || isLast) return { groups: [], hasGap: false };
  const { byRange, hasGap } = prune(table.partitions, [...predicatesAfter(after ?? [], fixed), ...predicates]);
  if (!inKeyOrder) return { groups: byRange.flat().map((tablet) => [tablet]), hasGap };
  return { groups: byRange.length < 2 || rangesFollowKey(table, fixed) ? byRange : [byRange.flat()], hasGap };
}

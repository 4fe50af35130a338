import type { Operation } from '../../driver/operation.js';
import type { Row } from '../../rows/types.js';
import type { Predicate } from '../messages/scan.js';
import { Scanner } from './scanner.js';
import type { Tables } from '../routing/tables.js';

const NO_FLOATS: readonly number[] = [];

/** Reads one row from the one tablet that can hold it. */
export function lookUp(tables: Tables, operation: Operation, name: string, key: unknown): Promise<Row | undefined> {
  const { schemas } = tables;
  const began = schemas.clock;
  return schemas.use(name, operation, async (known) => {
    let table = known;
    let cells = table.layout.key(key);
    let tablet = table.partitions.tabletFor(cells);
    if (tablet === undefined) {
      // Another client may have added a range where we know of none.
      table = await schemas.fresh(name, operation, began);
      cells = table.layout.key(key);
      tablet = table.partitions.tabletFor(cells);
      if (tablet === undefined) return undefined;
    }
    const { fields, decoder } = table.forLookUp;
    const predicates = cells.map((cell, index): Predicate => ({ index, test: 'in', cells: [cell] }));
    const query = { columns: table.layout.columns, projection: fields, predicates, atMostOne: true };
    for (const scanner = new Scanner(tables, tablet, query, 1); !scanner.finished; ) {
      const block = await scanner.next(operation);
      if (block === undefined) continue;
      decoder.check(block);
      block.key = cells;
      return decoder.take(block, 1, NO_FLOATS)[0];
    }
    return undefined;
  });
}

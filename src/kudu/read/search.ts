// Reads that are one call. Nobody has seen their first rows, so on a changed table they simply begin again.
import type { Operation } from '../../driver/operation.js';
import type { Row } from '../../rows/types.js';
import type { Tables } from '../routing/tables.js';
import type { ReadRequest } from './request.js';
import { Read } from './read.js';
import { ARRAY_PACE } from './scanners.js';

/** Runs a read to its end, and folds in the rows at hand each time. */
function fold<Result>(
  tables: Tables,
  operation: Operation,
  name: string,
  request: ReadRequest,
  add: (read: Read, soFar?: Result) => Result,
): Promise<Result> {
  const began = tables.schemas.clock;
  return tables.schemas.use(name, operation, async (table) => {
    const read = await Read.begin(tables, operation, table, request, ARRAY_PACE, began);
    try {
      let result = add(read);
      while (!read.finished) {
        if (!read.hasRows) await read.fill(operation);
        result = add(read, result);
      }
      return result;
    } catch (error) {
      void read.close();
      throw error;
    }
  });
}

function addRows(read: Read, rows?: Row[]): Row[] {
  const page = read.take(Infinity);
  if (rows === undefined || rows.length === 0) return page;
  for (const row of page) rows.push(row);
  return rows;
}

export function search(tables: Tables, operation: Operation, name: string, request: ReadRequest): Promise<Row[]> {
  return fold(tables, operation, name, request, addRows);
}

export function count(tables: Tables, operation: Operation, name: string, where: unknown): Promise<number> {
  const request = { where, columns: [], limit: Infinity, inKeyOrder: false };
  return fold<number>(tables, operation, name, request, (read, total = 0) => total + read.skip());
}

import { MillpondError } from '../../base/errors.js';
import { Preliminary } from '../../driver/branches.js';
import type { Batch } from '../../rows/batch.js';
import type { Int64 } from '../../rows/int64.js';
import type { Cells } from '../../rows/layout.js';
import { notRun } from '../../driver/errors.js';
import type { WriteRequest, WriteStore } from '../../rows/table-queue.js';
import type { KuduColumn } from '../wire/cells.js';
import { OPERATIONS, type RowOperation, RowOperations } from '../wire/row-operations.js';
import { cureFor, Refusal } from '../messages/refusals.js';
import { fence, type RequestId, WriteRpc } from '../messages/write.js';
import type { Table, Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';

/** A batch takes no further row once it is this large. */
const BATCH_BYTES = 1024 * 1024;
/** Above the widest row that a server takes, and well below the frame at which it drops the connection. */
const LARGEST_ROW_BYTES = 32 * 1024 * 1024;

function cellsOf({ layout, insertLayout }: Table, operation: RowOperation, values: unknown): Cells {
  if (operation === OPERATIONS.delete) return layout.key(values);
  if (insertLayout === layout) return layout.cells(values);
  // A server fails the whole request over one row that misuses the column which it numbers.
  const isInsert = operation === OPERATIONS.insert;
  const cells = (isInsert ? insertLayout : layout).cells(values);
  const number = cells[insertLayout.keyCount] as Int64 | undefined;
  if (number === undefined || (!isInsert && number >= 0)) return cells;
  const why = isInsert ? 'is filled in by the server, and must be left out of an insert' : 'cannot be negative';
  throw layout.invalid(insertLayout.keyCount, why);
}

/** Only the key, which is all that routing needs. The whole row is checked when it is encoded. */
function keyOf(table: Table, operation: RowOperation, values: unknown): Cells {
  if (operation === OPERATIONS.delete) return table.layout.key(values);
  const { columns, keyCount } = table.insertLayout;
  const key: Cells = [];
  try {
    for (let index = 0; index < keyCount; index++) {
      key.push(table.layout.cell(index, (values as Record<string, unknown>)[(columns[index] as KuduColumn).name]));
    }
    return key;
  } catch {
    // The full check names the real fault, which may be a misspelt column.
    return cellsOf(table, operation, values);
  }
}

function checkSize(table: Table, cells: Cells): void {
  let most = 0;
  for (const cell of cells)
    if (typeof cell === 'string' || (typeof cell === 'object' && cell !== null)) most += 3 * cell.length;
  if (most <= LARGEST_ROW_BYTES) return;
  const sizeOf = (cell: Cells[number]): number =>
    typeof cell === 'string' ? Buffer.byteLength(cell) : ((cell as Uint8Array)?.length ?? 0);
  const bytes = cells.reduce<number>((total, cell) => total + sizeOf(cell), 0);
  if (bytes <= LARGEST_ROW_BYTES) return;
  const message = `${table.layout.subject}: the row takes ${bytes} bytes, and at most ${LARGEST_ROW_BYTES} can be sent`;
  throw new MillpondError('INVALID_VALUE', message);
}

/** How merged writes reach Kudu: a lane is a tablet. */
export class Writer implements WriteStore<Table, Tablet, RowOperation> {
  readonly #tables: Tables;
  /** Shared, since a request is filled and sent in one go. */
  readonly #rows = new RowOperations();
  /** By tablet, a batch that was given up but may still be on its way. */
  readonly #strays = new Map<string, RequestId>();

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  route(table: Table, operation: RowOperation, values: unknown): Tablet {
    const tablet = table.partitions.tabletFor(keyOf(table, operation, values));
    if (tablet !== undefined) return tablet;
    throw new MillpondError('INVALID_VALUE', `${table.layout.subject} has no range partition for the row's key`);
  }

  begin(table: Table, tablet: Tablet): WriteRequest<RowOperation> {
    const rows = this.#rows.begin(table.layout.columns);
    return {
      add(operation, values) {
        if (rows.length >= BATCH_BYTES) return false;
        const cells = cellsOf(table, operation, values);
        checkSize(table, cells);
        rows.add(operation, cells);
        return true;
      },
      send: (batch) => this.#send(table, tablet, batch),
    };
  }

  async #send(table: Table, tablet: Tablet, batch: Batch<RowOperation>): Promise<void> {
    const tables = this.#tables;
    const id = { sequence: tablet.session.beginWrite(), attempts: 0 };
    const rpc = new WriteRpc(tablet, table, id, this.#rows.finish(), batch.rows.length);
    const stray = this.#strays.get(tablet.name);
    try {
      if (stray !== undefined) await this.#fenceOff(stray, tablet, new Preliminary(batch));
      const refused = await tables.call(batch, tablet, (connection) => connection.ask(rpc, batch));
      for (const { position, error } of refused) batch.fail(position, error);
    } catch (error) {
      if (tablet.gone) this.#strays.delete(tablet.name);
      else if (id.attempts > 0) this.#strays.set(tablet.name, id);
      // A server that remembers the batch would have answered with its outcome; a dropped tablet remembers nothing.
      if (!(batch.inDoubt && tablet.gone && error instanceof Refusal && cureFor(error) === 'look')) throw error;
      throw new MillpondError(error.code, error.message, { mayHaveRun: true });
    } finally {
      tablet.session.endWrite(id.sequence);
    }
  }

  /** Makes sure that a stray batch cannot apply after the next one. */
  async #fenceOff(stray: RequestId, tablet: Tablet, operation: Preliminary): Promise<void> {
    const tables = this.#tables;
    const rpc = fence(tablet, tablet.table, stray);
    await tables
      .call(operation, tablet, (connection) => connection.ask(rpc, operation))
      .catch((error) => {
        // A server that calls the number stale would say the same to the stray.
        if (error?.serverCode !== 'ERROR_REQUEST_STALE') throw notRun(error);
      });
    this.#strays.delete(tablet.name);
  }
}

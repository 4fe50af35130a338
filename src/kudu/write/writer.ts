import { MillpondError } from '../../base/errors.js';
import { Preliminary } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import { type Batch, SPOILT } from '../../rows/batch.js';
import type { Int64 } from '../../rows/int64.js';
import type { Cells } from '../../rows/layout.js';
import type { WriteRequest, WriteStore } from '../../rows/store.js';
import { Strays } from '../../rows/strays.js';
import type { Cell } from '../../rows/values.js';
import { OPERATIONS, RowOperations } from '../wire/row-operations.js';
import { cureFor, Refusal } from '../messages/refusals.js';
import { fence, type RequestId, WriteRpc } from '../messages/write.js';
import type { Table, Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import { forTable, isIgnored, plain, type WriteOp } from './operations.js';

/** A batch takes no further row once it is this large. */
const BATCH_BYTES = 1024 * 1024;
/** Above the widest row that a server takes, and well below the frame at which it drops the connection. */
const LARGEST_ROW_BYTES = 32 * 1024 * 1024;

function cellsOf({ layout, insertLayout }: Table, op: WriteOp, values: unknown): Cells {
  if (plain(op) === OPERATIONS.delete) return layout.key(values);
  if (insertLayout === layout) return layout.cells(values);
  // A server fails the whole request over one row that misuses the column which it numbers.
  const isInsert = plain(op) === OPERATIONS.insert;
  const cells = (isInsert ? insertLayout : layout).cells(values);
  const number = cells[insertLayout.keyCount] as Int64 | undefined;
  if (number === undefined || (!isInsert && number >= 0)) return cells;
  const why = isInsert ? 'is filled in by the server, and must be left out of an insert' : 'cannot be negative';
  throw layout.invalid(insertLayout.keyCount, why);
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
export class Writer implements WriteStore<Table, Tablet, WriteOp> {
  readonly optionKeys = ['ignore'];
  readonly #tables: Tables;
  /** Shared, since a request is filled and sent in one go. */
  readonly #rows = new RowOperations();
  readonly #strays = new Strays<RequestId>();
  /** Until one refuses an `*_IGNORE` operation, as those before 1.14 do. Plain ones then go, and their errors are dropped here. */
  #serversIgnore = true;

  constructor(tables: Tables) {
    this.#tables = tables;
  }

  /** Without the column that the server numbers, which an insert does not know. */
  key({ layout, insertLayout }: Table, op: WriteOp, values: unknown): Cell[] {
    if (plain(op) !== OPERATIONS.delete) return insertLayout.keyOfRow(values);
    return layout.key(values).slice(0, insertLayout.keyCount);
  }

  route(table: Table, key: Cell[]): Tablet {
    const tablet = table.partitions.tabletFor(key);
    if (tablet !== undefined) return tablet;
    throw new MillpondError('INVALID_VALUE', `${table.layout.subject} has no range partition for the row's key`);
  }

  begin(table: Table, tablet: Tablet): WriteRequest<WriteOp> {
    const rows = this.#rows.begin(table.layout.columns);
    const serversIgnore = this.#serversIgnore;
    return {
      add(op, values) {
        if (rows.length >= BATCH_BYTES) return false;
        const cells = cellsOf(table, op, values);
        checkSize(table, cells);
        rows.add(serversIgnore ? forTable(op, table) : plain(op), cells);
        return true;
      },
      send: (batch) => this.#send(table, tablet, batch, serversIgnore),
    };
  }

  async #send(table: Table, tablet: Tablet, batch: Batch<WriteOp>, serversIgnore: boolean): Promise<void> {
    const id = { sequence: tablet.session.beginWrite(), attempts: 0 };
    const rpc = new WriteRpc(tablet, table, id, this.#rows.finish(), batch.rows.length);
    try {
      if (this.#strays.has(tablet.name)) {
        await this.#strays.fence(tablet.name, new Preliminary(batch), (stray, one) => this.#fence(tablet, stray, one));
      }
      const refused = await this.#tables.call(batch, tablet, (connection) => connection.ask(rpc, batch));
      for (const { position, error } of refused) {
        if (!isIgnored(batch.rows[position]?.op as WriteOp, error)) batch.fail(position, error);
      }
    } catch (error) {
      if (tablet.gone) this.#strays.forget(tablet.name);
      else if (id.attempts > 0) this.#strays.add(tablet.name, id);
      if (serversIgnore && error instanceof Refusal && /unknown operation type/i.test(error.message)) {
        this.#serversIgnore = false;
        batch.requeued(error);
        throw SPOILT;
      }
      // A server that remembers the batch would have answered with its outcome; a dropped tablet remembers nothing.
      if (!(batch.inDoubt && tablet.gone && error instanceof Refusal && cureFor(error) === 'look')) throw error;
      throw new MillpondError(error.code, error.message, { mayHaveRun: true });
    } finally {
      tablet.session.endWrite(id.sequence);
    }
  }

  async #fence(tablet: Tablet, stray: RequestId, operation: Operation): Promise<void> {
    const rpc = fence(tablet, tablet.table, stray);
    await this.#tables
      .call(operation, tablet, (connection) => connection.ask(rpc, operation))
      .catch((error) => {
        // A server that calls the number stale would say the same to the stray.
        if (error?.serverCode !== 'ERROR_REQUEST_STALE') throw error;
      });
  }
}

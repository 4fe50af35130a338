import { MillpondError, messageOf, type RowFailure } from '../base/errors.js';
import type { Call } from '../driver/call.js';
import type { CancelListener } from '../driver/operation.js';

/** Where rows wait, as a write sees it. */
export interface RowHolder {
  /** The row's caller has timed out or aborted. */
  abandoned(row: QueuedRow, error: unknown): void;
}

/** One row on its way to the server. */
export class QueuedRow<Op = unknown> {
  /** The caller's row or key, copied but not checked. */
  values: unknown;
  readonly op: Op;
  /** Its place in the caller's array. */
  readonly index: number;
  readonly bytes: number;
  write!: Write;
  holder!: RowHolder;
  /** Its place among all the rows of the client. */
  order = 0;
  /** It has an outcome, or nobody waits for one. */
  settled = false;
  /** The batch that it is in. */
  batch: { left(error: unknown): void } | undefined = undefined;

  constructor(op: Op, values: unknown, index: number, bytes: number) {
    this.op = op;
    this.values = values;
    this.index = index;
    this.bytes = bytes;
  }
}

/** What a write was given: one row, an array, or arrays by container, with a way to get each row's container. */
export type WriteShape = 'row' | 'array' | (() => string[]);

/** One caller's rows, and the outcome that they add up to. */
export class Write implements CancelListener {
  readonly call: Call;
  /** The schema cache's clock when the call was made. */
  readonly since: number;
  readonly #rows: readonly QueuedRow[];
  readonly #shape: WriteShape;
  #unsettled: number;
  #failures: { row: QueuedRow; error: MillpondError }[] | undefined = undefined;
  #ownFault = false;

  constructor(call: Call, rows: readonly QueuedRow[], shape: WriteShape, since: number) {
    this.call = call;
    this.since = since;
    this.#rows = rows;
    this.#shape = shape;
    this.#unsettled = rows.length;
    if (!call.done) call.onCancel(this);
  }

  succeed(row: QueuedRow, result: unknown): void {
    row.settled = true;
    if (this.#shape === 'row') return this.call.resolve(result);
    // Whatever becomes of the other rows, the call has now partly run.
    this.call.inDoubt = true;
    this.#countDown(row);
  }

  /** `ownFault` says that the error is about this row, not about its table or its request. */
  fail(row: QueuedRow, error: unknown, ownFault: boolean): void {
    row.settled = true;
    if (this.#shape === 'row') return this.call.reject(error);
    const coded =
      error instanceof MillpondError ? error : new MillpondError('INVALID_VALUE', messageOf(error), { cause: error });
    if (coded.mayHaveRun) this.call.inDoubt = true;
    this.#ownFault ||= ownFault;
    (this.#failures ??= []).push({ row, error: coded });
    this.#countDown(row);
  }

  #countDown(row: QueuedRow): void {
    const { call } = this;
    row.values = undefined;
    call.hold(call.heldBytes - row.bytes);
    if (--this.#unsettled > 0) return;
    if (this.#failures === undefined) return call.resolve(undefined);
    const containers = typeof this.#shape === 'function' ? this.#shape() : undefined;
    const first = (this.#rows[0] as QueuedRow).order;
    const failures = this.#failures
      .sort((a, b) => a.row.order - b.row.order)
      .map(({ row: { index, order }, error }): RowFailure => {
        return containers === undefined
          ? { index, error }
          : ({ container: containers[order - first], index, error } as RowFailure);
      });
    const { index, error } = failures[0] as RowFailure;
    const total = this.#rows.length;
    const allAlike = failures.length === total && failures.every((other) => other.error.code === error.code);
    if (allAlike && !this.#ownFault) return call.reject(error);
    const message = `${call.method}: ${failures.length} of ${total} rows failed; the first, at index ${index}: ${error.message}`;
    call.reject(new MillpondError('ROWS_FAILED', message, { failures, cause: error }));
  }

  cancelled(error: unknown): void {
    for (const row of this.#rows) {
      if (row.settled) continue;
      row.settled = true;
      row.holder.abandoned(row, error);
    }
  }
}

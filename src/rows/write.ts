import { MillpondError, messageOf, type RowFailure } from '../base/errors.js';
import type { Call } from '../driver/call.js';
import type { Calls } from '../driver/calls.js';
import type { CancelListener } from '../driver/operation.js';

/** An array whose rows fail in more ways than this keeps an error for each further row. */
const MOST_SHARED_ERRORS = 1000;

/** Where rows wait, as a write sees it. */
export interface RowHolder {
  /** The row's caller has timed out or aborted. */
  abandoned(row: QueuedRow, reason: unknown): void;
}

/** One row on its way to the server. */
export class QueuedRow<Op = unknown> {
  /** The caller's row or key, copied but not checked. */
  values: unknown;
  readonly op: Op;
  /** Its place among the rows that the caller gave for its table. */
  readonly index: number;
  readonly bytes: number;
  write!: Write;
  holder!: RowHolder;
  /** Its place among all the rows of its table. */
  order = 0;
  /** It has an outcome, or nobody waits for one. */
  settled = false;
  /** Why it failed, if it is one of several rows. */
  error: MillpondError | undefined = undefined;
  /** The request that it is in. */
  batch: { left(reason: unknown): void } | undefined = undefined;
  /** It waits for a fresh look at the schema. */
  parked = false;
  /** Where it waits for a request, once it is routed. */
  line: { readonly lane: unknown; readonly group: number } | undefined = undefined;
  /** Its key's hash, or 0 while it is in no chain; whether no earlier row has that key; and the next row that does. */
  hash = 0;
  isFirst = false;
  next: QueuedRow<Op> | undefined = undefined;

  constructor(op: Op, values: unknown, index: number, bytes: number) {
    this.op = op;
    this.values = values;
    this.index = index;
    this.bytes = bytes;
  }

  /** It is settled and in no request, so later rows need not wait for it. */
  get isOver(): boolean {
    return this.settled && this.batch === undefined;
  }

  /** Leaves the chain of its key, and gives the row that was behind it. */
  unchain(): QueuedRow<Op> | undefined {
    const { next } = this;
    this.hash = 0;
    this.isFirst = false;
    this.next = undefined;
    return next;
  }
}

/** The error of a call of which only some rows failed. `failures` is not empty. */
export function rowsFailed(
  method: string,
  failures: readonly RowFailure[],
  total: number,
  mayHaveRun = false,
): MillpondError {
  const { index, error } = failures[0] as RowFailure;
  const message = `${method}: ${failures.length} of ${total} rows failed; the first, at index ${index}: ${error.message}`;
  return new MillpondError('ROWS_FAILED', message, { failures, cause: error, mayHaveRun });
}

/** One call's rows, and the outcome that they add up to. */
export class Write implements CancelListener {
  readonly call: Call;
  /** The schema cache's clock when the call was made. */
  readonly since: number;
  readonly rows: QueuedRow[];
  /** Where a call names several containers: that of each row. */
  containers: string[] | undefined = undefined;
  /** It is so large that other callers' rows should not wait behind it. */
  isBulk = false;
  /** Its caller gave one row, and gets that row's own outcome. */
  readonly #isSingle: boolean;
  #unsettled: number;
  /** By message. Rows that fail alike share an error, which is far larger than a row. */
  #errors: Map<string, MillpondError> | undefined = undefined;
  #ownFault = false;

  constructor(call: Call, rows: QueuedRow[], isSingle: boolean, since: number) {
    this.call = call;
    this.since = since;
    this.rows = rows;
    this.#isSingle = isSingle;
    this.#unsettled = rows.length;
    if (!call.done) call.onCancel(this);
  }

  get isOpen(): boolean {
    return this.#unsettled > 0 && !this.call.done;
  }

  /** Takes a further row, while it is open. */
  append(row: QueuedRow): void {
    this.rows.push(row);
    this.#unsettled++;
    this.call.hold(this.call.heldBytes + row.bytes);
  }

  succeed(row: QueuedRow, result: unknown): void {
    row.settled = true;
    if (this.#isSingle) return this.call.resolve(result);
    // Whatever becomes of the other rows, the call has now partly run.
    this.call.inDoubt = true;
    this.#countDown(row);
  }

  /** `ownFault` says that the error is about this row, not about its table or its request. */
  fail(row: QueuedRow, error: unknown, ownFault: boolean): void {
    row.settled = true;
    if (this.#isSingle) return this.#reject(error);
    row.error = this.#share(
      error instanceof MillpondError ? error : new MillpondError('INVALID_VALUE', messageOf(error), { cause: error }),
    );
    if (row.error.mayHaveRun) this.call.inDoubt = true;
    this.#ownFault ||= ownFault;
    this.#countDown(row);
  }

  cancelled(reason: unknown): void {
    for (const row of this.rows) {
      if (row.settled) continue;
      row.settled = true;
      row.holder.abandoned(row, reason);
    }
  }

  /** Fails the call unsent, since it has less time left than `neededMs`. */
  shed(calls: Calls, neededMs: number): void {
    this.cancelled(undefined);
    this.#endSoon(() => calls.shed(this.call, neededMs));
  }

  #reject(error: unknown): void {
    this.#endSoon(() => this.call.reject(error));
  }

  /** Not at once: a listener that hears of a failure may use the client, which may be in the middle of encoding a request. */
  #endSoon(fail: () => void): void {
    this.#unsettled = 0;
    void Promise.resolve().then(fail);
  }

  #share(error: MillpondError): MillpondError {
    const errors = (this.#errors ??= new Map());
    const like = errors.get(error.message);
    if (like?.code === error.code && like.mayHaveRun === error.mayHaveRun) return like;
    if (errors.size < MOST_SHARED_ERRORS) errors.set(error.message, error);
    return error;
  }

  #countDown(row: QueuedRow): void {
    const { call, rows, containers } = this;
    row.values = undefined;
    call.hold(call.heldBytes - row.bytes);
    if (--this.#unsettled > 0) return;
    if (this.#errors === undefined) return call.resolve(undefined);
    const failures: RowFailure[] = [];
    for (const [position, { index, error }] of rows.entries()) {
      if (error === undefined) continue;
      failures.push(
        containers === undefined ? { index, error } : ({ container: containers[position], index, error } as RowFailure),
      );
    }
    const { error } = failures[0] as RowFailure;
    const allAlike = failures.length === rows.length && failures.every((other) => other.error.code === error.code);
    this.#reject(allAlike && !this.#ownFault ? error : rowsFailed(call.method, failures, rows.length));
  }
}

import { MillpondError } from '../base/errors.js';
import type { Call } from '../driver/call.js';
import { Operation } from '../driver/operation.js';
import { ranOutOfTime } from '../driver/outcome.js';
import type { QueuedRow } from './write.js';

/** Thrown through a store's `send` when a batch must be made again. Being permanent, it is not retried. */
export const SPOILT = new MillpondError('LEASE_ENDED', 'a caller left before its row was sent', { permanent: true });

/** The rows of one request, as the operation of all their callers. */
export class Batch<Op = unknown> extends Operation {
  /** In the order in which the request took them. */
  readonly rows: QueuedRow<Op>[] = [];
  /** An attempt ended with its outcome unknown. From then on the rows are never regrouped. */
  inDoubt = false;
  /** A caller's time ran out while it was with the server. */
  wasLate = false;
  readonly #onDelay: (error: unknown) => void;
  /** Those of the rows, but once for neighbours. */
  readonly #calls: Call[] = [];
  #lastCall: Call | undefined = undefined;
  #live = 0;
  #onWire = false;
  #spoilt = false;

  constructor(onDelay: (error: unknown) => void) {
    super();
    this.ordered = true;
    this.#onDelay = onDelay;
  }

  add(row: QueuedRow<Op>): void {
    const { call } = row.write;
    if (call !== this.#lastCall) this.#calls.push((this.#lastCall = call));
    this.method ??= call.method;
    row.batch = this;
    this.rows.push(row);
    this.#live++;
  }

  remainingMs(): number {
    let last: Call | undefined;
    for (const call of this.#calls)
      if (!call.done && (last === undefined || call.deadline > last.deadline)) last = call;
    return last?.remainingMs() ?? 0;
  }

  /** Throws if a caller has been told that its row did not run, and the request still holds that row. */
  override sent(node: string): void {
    if (this.#spoilt && !this.inDoubt) throw SPOILT;
    this.#onWire = true;
    for (const call of this.#calls) call.sent(node);
  }

  override requeued(error: unknown): void {
    if (error instanceof MillpondError && error.mayHaveRun) this.inDoubt = true;
    this.#onWire = false;
    for (const call of this.#calls) call.requeued(error);
    this.#onDelay(error);
  }

  /** Settles one row as written. The caller of a single row gets `result`. */
  succeed(position: number, result?: unknown): void {
    const row = this.#take(position);
    row?.write.succeed(row, result);
  }

  /** Settles one row as refused for a fault of its own. */
  fail(position: number, error: unknown, ownFault = true): void {
    const row = this.#take(position);
    row?.write.fail(row, error, ownFault);
  }

  left(error: unknown): void {
    if (this.#onWire) this.wasLate ||= ranOutOfTime(error);
    else this.#spoilt = true;
    if (--this.#live === 0) this.cancel(error);
  }

  #take(position: number): QueuedRow<Op> | undefined {
    const row = this.rows[position];
    if (row === undefined || row.settled) return undefined;
    if (--this.#live === 0) this.done = true;
    return row;
  }
}

import type { Batch } from './batch.js';
import type { Cell } from './values.js';

/** One request being filled with rows, then sent. */
export interface WriteRequest<Op> {
  /**
   * Checks and encodes a row. Returns false, having added nothing, if the request is full; it always takes a first row.
   * If it throws, it must have added nothing.
   */
  add(op: Op, values: unknown): boolean;
  /**
   * Sends it, with retries. It may settle single rows on the batch; the rest are written if it resolves and fail if it
   * rejects. After an error that `isStale` accepts they are encoded anew, so none of them may have run. Later rows with
   * the same keys go as soon as it ends, so one that might still run must be among the store's `Strays` by then.
   */
  send(batch: Batch<Op>): Promise<unknown>;
}

/** How a store writes. A lane is where a request goes: a tablet or a container. */
export interface WriteStore<Schema, Lane, Op> {
  /** The options that its writes take beside `signal` and `timeoutMs`. */
  readonly optionKeys?: readonly string[];
  /** Rows with equal keys apply in call order. So those with an empty key all do, one request at a time. */
  key(schema: Schema, op: Op, values: unknown): readonly Cell[];
  route(schema: Schema, key: readonly Cell[]): Lane;
  /** Only rows of the same group, a small whole number, share a request. Left out, all may. */
  groupOf?(op: Op): number;
  begin(schema: Schema, lane: Lane, group: number): WriteRequest<Op>;
}

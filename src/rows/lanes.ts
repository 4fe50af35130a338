import { KeyOrder } from './key-order.js';
import { Line } from './line.js';
import type { Cell } from './values.js';
import type { QueuedRow } from './write.js';

/** A table's routed rows: in order for each key, and in lines that take turns to send. */
export class Lanes<Lane, Op> {
  /** The lines that may have rows to send, in the order of their turns. */
  readonly due = new Set<Line<Lane, Op>>();
  readonly keys = new KeyOrder<Op>();
  readonly #lines = new Map<Lane, Line<Lane, Op>[]>();

  /** A large write has lines of its own, so that other callers' rows pass it. */
  add(row: QueuedRow<Op>, key: readonly Cell[], lane: Lane, group: number): void {
    let lines = this.#lines.get(lane);
    if (lines === undefined) this.#lines.set(lane, (lines = []));
    row.line = lines[2 * group + (row.write.isBulk ? 1 : 0)] ??= new Line(lane, group);
    this.keys.add(row, key);
    this.#offer(row);
  }

  /** Lets the next row with the same key go, if it waited only for this one, which is over. */
  release(row: QueuedRow<Op>): void {
    const next = row.isFirst ? this.keys.release(row) : undefined;
    if (next !== undefined) this.#offer(next);
  }

  /** Takes back the rows of a request that did not run. They go before those that wait. */
  putBack(rows: readonly QueuedRow<Op>[]): void {
    const free = rows.filter((row) => row.isFirst && !row.parked);
    for (const line of new Set(free.map((row) => row.line as Line<Lane, Op>))) {
      line.rows.reset([...free.filter((row) => row.line === line), ...line.rows.toArray()]);
      this.due.add(line);
    }
  }

  /** Forgets all rows; `rows` are those that will be added again. Lines with requests under way keep their count. */
  clear(rows: readonly QueuedRow<Op>[]): void {
    for (const row of rows) row.unchain();
    for (const [lane, lines] of this.#lines) {
      lines.forEach((line) => line.rows.reset([]));
      if (lines.every((line) => line.inFlight === 0)) this.#lines.delete(lane);
    }
    this.keys.clear();
    this.due.clear();
  }

  #offer(row: QueuedRow<Op>): void {
    if (!row.isFirst || row.parked || row.batch !== undefined) return;
    const line = row.line as Line<Lane, Op>;
    if (line.rows.length === 0) this.due.add(line);
    line.rows.push(row);
  }
}

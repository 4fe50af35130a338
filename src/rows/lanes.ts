import { KeyOrder } from './key-order.js';
import { Line } from './line.js';
import type { Cell } from './values.js';
import type { QueuedRow } from './write.js';

/** A table's routed rows: in order for each key, and in lines that take turns to send. */
export class Lanes<Lane, Op> {
  /** The lines that may have rows to send, in the order of their turns. */
  readonly due = new Set<Line<Lane, Op>>();
  readonly #lanes = new Map<Lane, { keys: KeyOrder<Op>; lines: Line<Lane, Op>[] }>();

  /** A large write has lines of its own, so that other callers' rows pass it. */
  add(row: QueuedRow<Op>, key: readonly Cell[], lane: Lane, group: number): void {
    let found = this.#lanes.get(lane);
    if (found === undefined) this.#lanes.set(lane, (found = { keys: new KeyOrder(), lines: [] }));
    row.line = found.lines[2 * group + Number(row.write.isBulk)] ??= new Line(lane, group, found.keys);
    found.keys.add(row, key);
    this.#offer(row);
  }

  /** Lets the next row with the same key go, if it waited only for this one, which is over. */
  release(row: QueuedRow<Op>): void {
    const next = row.isFirst ? this.lineOf(row).keys.release(row) : undefined;
    if (next !== undefined) this.#offer(next);
  }

  /** Takes back the rows of a request that did not run. They go before those that wait. */
  putBack(rows: readonly QueuedRow<Op>[]): void {
    const free = rows.filter((row) => row.isFirst && !row.parked);
    for (const line of new Set(free.map((row) => this.lineOf(row)))) {
      line.rows.reset([...free.filter((row) => row.line === line), ...line.rows.toArray()]);
      this.due.add(line);
    }
  }

  lineOf(row: QueuedRow<Op>): Line<Lane, Op> {
    return row.line as Line<Lane, Op>;
  }

  /** Forgets all rows, which must be added again. Lanes with requests under way keep their count. */
  clear(rows: readonly QueuedRow<Op>[]): void {
    for (const row of rows) {
      row.isFirst = false;
      row.next = undefined;
    }
    for (const [lane, { keys, lines }] of this.#lanes) {
      keys.clear();
      lines.forEach((line) => line.rows.reset([]));
      if (lines.every((line) => line.inFlight === 0)) this.#lanes.delete(lane);
    }
    this.due.clear();
  }

  #offer(row: QueuedRow<Op>): void {
    if (!row.isFirst || row.parked || row.batch !== undefined) return;
    const line = this.lineOf(row);
    if (line.rows.length === 0) this.due.add(line);
    line.rows.push(row);
  }
}

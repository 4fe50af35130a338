import type { QueuedRow } from './write.js';

/** A queue of rows, which passes over those that are over. */
export class RowList<Op> {
  #rows: QueuedRow<Op>[] = [];
  #next = 0;

  /** Counts rows that are over too, until they are passed. */
  get length(): number {
    return this.#rows.length - this.#next;
  }

  push(row: QueuedRow<Op>): void {
    this.#rows.push(row);
  }

  /** Takes over the array if it can. */
  pushAll(rows: QueuedRow<Op>[]): void {
    if (this.length === 0) this.reset(rows);
    else for (const row of rows) this.#rows.push(row);
  }

  takeAll(): QueuedRow<Op>[] {
    const rows = this.#next === 0 ? this.#rows : this.#rows.slice(this.#next);
    this.reset([]);
    return rows;
  }

  first(): QueuedRow<Op> | undefined {
    while (this.#next < this.#rows.length) {
      const row = this.#rows[this.#next] as QueuedRow<Op>;
      if (!row.isOver) return row;
      this.shift();
    }
    return undefined;
  }

  /** Drops the first row. Its memory goes once that costs no more than passing the rows did. */
  shift(): void {
    const { length } = this.#rows;
    if (++this.#next === length) this.reset([]);
    else if (this.#next > 1024 && this.#next * 2 > length) this.reset(this.#rows.slice(this.#next));
  }

  toArray(): QueuedRow<Op>[] {
    return this.#rows.filter((row, at) => at >= this.#next && !row.isOver);
  }

  reset(rows: QueuedRow<Op>[]): void {
    this.#rows = rows;
    this.#next = 0;
  }
}

import type { Cell } from './values.js';
import type { QueuedRow } from './write.js';

const LEAST_SLOTS = 16;

function mix(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

/** Never 0. */
function hashOf(key: readonly Cell[]): number {
  let hash = 1;
  for (const cell of key) {
    if (typeof cell === 'number') hash = mix(mix(hash, cell), cell / 2 ** 32);
    else if (typeof cell === 'string') for (let at = 0; at < cell.length; at++) hash = mix(hash, cell.charCodeAt(at));
    else if (typeof cell === 'bigint') hash = mix(mix(hash, Number(BigInt.asIntN(32, cell))), Number(cell >> 32n));
    else if (typeof cell === 'object') for (const byte of cell as Uint8Array) hash = mix(hash, byte);
  }
  return hash || 1;
}

/**
 * Chains the rows that have the same key, in call order. Only the first of a chain may start a request, and takes those
 * behind it along, so requests that are under way together share no key. Keys of one lane that hash alike merely wait for
 * each other.
 *
 * The last row of each chain is found in an open-addressed table that is never deleted from, only rebuilt. A `Map` would
 * double what a row costs the client.
 */
export class KeyOrder<Op> {
  /** Pairs of a hash, or 0, and a position in `#rows`. */
  #slots = new Int32Array(2 * LEAST_SLOTS);
  #rows: QueuedRow<Op>[] = [];

  /** Makes room for `count` calls of `add`. */
  reserve(count: number): void {
    if (4 * (this.#rows.length + count) <= this.#slots.length) return;
    const lasts = this.#rows.filter((row) => row.hash !== 0 && row.next === undefined);
    this.#reset(2 ** Math.ceil(Math.log2(Math.max(LEAST_SLOTS, 2 * (2 * lasts.length + count)))));
    for (const row of lasts) this.#put(row);
  }

  /** The row must have its line. */
  add(row: QueuedRow<Op>, key: readonly Cell[]): void {
    row.hash = hashOf(key);
    const before = this.#put(row);
    if (before === undefined || before.hash === 0) row.isFirst = true;
    else before.next = row;
  }

  /** Takes out a first row that is over, and gives the row that is first now. */
  release(first: QueuedRow<Op>): QueuedRow<Op> | undefined {
    let row: QueuedRow<Op> | undefined = first;
    while (row?.isOver) row = row.unchain();
    if (row !== undefined) row.isFirst = true;
    return row;
  }

  clear(): void {
    if (this.#rows.length > 0) this.#reset(LEAST_SLOTS);
  }

  #reset(slots: number): void {
    if (this.#slots.length === 2 * slots) this.#slots.fill(0);
    else this.#slots = new Int32Array(2 * slots);
    this.#rows = [];
  }

  /** Makes the row the last with its key, and gives the one that was. */
  #put(row: QueuedRow<Op>): QueuedRow<Op> | undefined {
    const { hash } = row;
    const slots = this.#slots;
    const rows = this.#rows;
    const mask = slots.length - 1;
    let at = (hash << 1) & mask;
    for (; slots[at] !== 0; at = (at + 2) & mask) {
      if (slots[at] !== hash) continue;
      const position = slots[at + 1] as number;
      const before = rows[position] as QueuedRow<Op>;
      if (before.line?.lane !== row.line?.lane) continue;
      rows[position] = row;
      return before;
    }
    slots[at] = hash;
    slots[at + 1] = rows.push(row) - 1;
    return undefined;
  }
}

import type { Cell } from './values.js';
import type { QueuedRow } from './write.js';

function mix(hash: number, word: number): number {
  const mixed = Math.imul(hash ^ word, 0x9e3779b1);
  return mixed ^ (mixed >>> 15);
}

function hashOf(key: readonly Cell[]): number {
  let hash = 1;
  for (const cell of key) {
    if (typeof cell === 'string') for (let at = 0; at < cell.length; at++) hash = mix(hash, cell.charCodeAt(at));
    else if (typeof cell === 'object') for (const byte of cell as Uint8Array) hash = mix(hash, byte);
    else if (typeof cell === 'bigint') hash = mix(mix(hash, Number(BigInt.asIntN(32, cell))), Number(cell) / 2 ** 32);
    else hash = mix(mix(hash, Number(cell)), Number(cell) / 2 ** 32);
  }
  return hash;
}

/**
 * Chains the rows that have the same key, in call order. Only the first of a chain may start a request, and takes those
 * behind it along, so requests that are under way together share no key. Keys that hash alike merely wait for each other.
 */
export class KeyOrder<Op> {
  readonly #last = new Map<unknown, QueuedRow<Op>>();

  add(row: QueuedRow<Op>, key: readonly Cell[]): void {
    row.key = key.length === 1 && typeof key[0] !== 'object' ? key[0] : hashOf(key);
    const before = this.#last.get(row.key);
    if (before === undefined) row.isFirst = true;
    else before.next = row;
    this.#last.set(row.key, row);
  }

  /** Takes out a first row that is over, and gives the row that is first now. */
  release(row: QueuedRow<Op>): QueuedRow<Op> | undefined {
    let { next } = row;
    while (next?.isOver) next = next.next;
    row.isFirst = false;
    row.next = undefined;
    if (next === undefined) this.#last.delete(row.key);
    else next.isFirst = true;
    return next;
  }

  clear(): void {
    this.#last.clear();
  }
}

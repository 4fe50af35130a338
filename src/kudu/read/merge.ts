import { recycle } from '../../net/byte-writer.js';
import type { Row } from '../../rows/types.js';
import type { RowBlock } from '../wire/row-block.js';
import type { RowDecoder } from '../wire/row-decoder.js';
import type { Order } from './key-order.js';
import type { Scanner } from './scanner.js';

function firstBlock(scanner: Scanner | undefined): RowBlock {
  return scanner?.blocks[0] as RowBlock;
}

/** Drops a scanner's first block, whose rows have all been taken. They hold only copies of its bytes. */
export function dropBlock(scanner: Scanner): void {
  recycle((scanner.blocks.shift() as RowBlock).bytes);
}

/** Restores a binary heap whose top has changed. */
function siftDown(heap: Scanner[], order: Order): void {
  const top = heap[0] as Scanner;
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    if (child + 1 < heap.length && order(firstBlock(heap[child + 1]), firstBlock(heap[child])) < 0) child++;
    if (order(firstBlock(top), firstBlock(heap[child])) < 0) break;
    heap[at] = heap[child] as Scanner;
    at = child;
  }
  heap[at] = top;
}

/** Takes up to `most` rows in key order from scanners that each have a block. It stops when one must wait for its next. */
export function merge(scanners: readonly Scanner[], order: Order, decoder: RowDecoder, most: number): Row[] {
  const heap = scanners.toSorted((a, b) => order(firstBlock(a), firstBlock(b)));
  const rows: Row[] = [];
  while (rows.length < most) {
    const top = heap[0] as Scanner;
    const block = firstBlock(top);
    rows.push(decoder.takeOne(block));
    if (block.count === 0) dropBlock(top);
    if (top.blocks.length === 0) {
      if (!top.exhausted || heap.length === 1) break;
      heap[0] = heap.pop() as Scanner;
    }
    siftDown(heap, order);
  }
  return rows;
}

import type { KuduColumn } from '../wire/cells.js';
import type { RowBlock } from '../wire/row-block.js';
import type { RowDecoder } from '../wire/row-decoder.js';

/** Compares the next rows of two blocks: below zero if the first comes first. */
export type Order = (a: RowBlock, b: RowBlock) => number;

/** Every key type of fixed width is stored as a signed little-endian integer. */
function integerOrder(offset: number, width: number): Order {
  if (width === 1) return (a, b) => a.view.getInt8(a.at + offset) - b.view.getInt8(b.at + offset);
  if (width === 2) return (a, b) => a.view.getInt16(a.at + offset, true) - b.view.getInt16(b.at + offset, true);
  const top = offset + width - 4;
  return (a, b) => {
    let order = a.view.getInt32(a.at + top, true) - b.view.getInt32(b.at + top, true);
    for (let word = top - 4; order === 0 && word >= offset; word -= 4)
      order = a.view.getUint32(a.at + word, true) - b.view.getUint32(b.at + word, true);
    return order;
  };
}

/** Text is ordered by its UTF-8 bytes, which is not the order of JavaScript's strings. */
function bytesOrder(offset: number): Order {
  return (a, b) => {
    const startA = a.startOf(a.at + offset);
    const startB = b.startOf(b.at + offset);
    const lengthA = a.lengthOf(a.at + offset);
    const lengthB = b.lengthOf(b.at + offset);
    for (let i = 0; i < lengthA && i < lengthB; i++) {
      const order = (a.bytes[startA + i] as number) - (b.bytes[startB + i] as number);
      if (order !== 0) return order;
    }
    return lengthA - lengthB;
  };
}

/** Kudu's order of keys, on rows that have not been decoded. */
export function keyOrder(key: readonly KuduColumn[], decoder: RowDecoder): Order {
  return key
    .map((column) => {
      const offset = decoder.offsetOf(column);
      return column.width > 0 ? integerOrder(offset, column.width) : bytesOrder(offset);
    })
    .reduceRight((later, earlier) => (a, b) => earlier(a, b) || later(a, b));
}

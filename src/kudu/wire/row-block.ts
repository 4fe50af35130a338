import { TextReader } from '../../net/text-reader.js';
import type { Cell } from '../../rows/values.js';
import { badReply } from './protobuf.js';

const NO_KEY: readonly Cell[] = [];

/**
 * The rows of one scan reply, not yet decoded. Positions are in `bytes`. Rows have a fixed width; a cell of text or bytes
 * holds an offset and a length, which point into the data that follows them.
 */
export class RowBlock {
  readonly bytes: Buffer;
  readonly view: DataView;
  /** Rows that are still to be decoded: how many, and where they begin. */
  count: number;
  at: number;
  readonly rowBytes: number;
  /** What a row takes on average, with its text and bytes. */
  readonly meanBytes: number;
  /** In a look-up, the key that was asked for, which the server is spared reading. */
  key: readonly Cell[] = NO_KEY;
  readonly #dataStart: number;
  readonly #dataBytes: number;
  #takenBytes = 0;
  readonly #texts: TextReader[] = [];

  constructor(bytes: Buffer, count: number, start: number, end: number, dataStart: number, dataEnd: number) {
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    this.count = count;
    this.at = start;
    this.rowBytes = (end - start) / count;
    this.meanBytes = (end - start + dataEnd - dataStart) / count;
    this.#dataStart = dataStart;
    this.#dataBytes = dataEnd - dataStart;
  }

  /** The length of a cell of text or bytes. */
  lengthOf(cell: number): number {
    return this.view.getUint32(cell + 8, true);
  }

  /** Where the text or bytes of a cell begin. */
  startOf(cell: number): number {
    const offset = this.view.getUint32(cell, true);
    if (offset + this.lengthOf(cell) > this.#dataBytes) throw badReply('has cells that lie outside it');
    return this.#dataStart + offset;
  }

  /** A view of the bytes of a cell, whose `width` is 0 if it holds text or bytes. */
  peek(cell: number, width: number): Buffer {
    const start = width > 0 ? cell : this.startOf(cell);
    return this.bytes.subarray(start, start + (width || this.lengthOf(cell)));
  }

  binary(cell: number): Buffer {
    const start = this.startOf(cell);
    return Buffer.from(this.bytes.subarray(start, start + this.#take(cell)));
  }

  /** Undefined if the bytes are not UTF-8. Each column has a `slot` of its own, since its texts lie together. */
  text(cell: number, slot: number): string | undefined {
    const start = this.startOf(cell);
    const texts = (this.#texts[slot] ??= new TextReader(this.bytes, this.#dataStart + this.#dataBytes));
    return texts.read(start, start + this.#take(cell));
  }

  /** Drops the rows that fail the test, which is given where each begins. */
  retain(test: (at: number) => boolean): void {
    const { bytes, rowBytes, count } = this;
    let end = this.at;
    for (let row = 0, at = end; row < count; row++, at += rowBytes) {
      if (!test(at)) this.count--;
      else {
        if (end < at) bytes.copyWithin(end, at, at + rowBytes);
        end += rowBytes;
      }
    }
  }

  /** Cells never share bytes, so a small reply cannot unfold into a large result. */
  #take(cell: number): number {
    const length = this.lengthOf(cell);
    this.#takenBytes += length;
    if (this.#takenBytes > this.#dataBytes) throw badReply('has cells that lie outside it');
    return length;
  }
}

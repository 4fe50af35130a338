import Int64 from 'node-int64';
import { type Reader, WORD } from '../wire/reader.js';

/** The stock class calls itself "Infinity" beyond 2^53, and goes into JSON as an array of bytes. */
export class ExactInt64 extends Int64 {
  static read(reader: Reader): ExactInt64 {
    reader.loadI64();
    const bytes = Buffer.allocUnsafe(8);
    for (let i = 0; i < 8; i++) bytes[i] = WORD.getUint8(i);
    return new ExactInt64(bytes);
  }

  override toString(radix?: number): string {
    return this.buffer.readBigInt64BE(this.offset).toString(radix);
  }

  toJSON(): string {
    return this.toString();
  }

  /** `'id ' + value` gives no hint. It gets a number where that is exact, and otherwise text. */
  [Symbol.toPrimitive](hint: string): number | string {
    if (hint === 'string') return this.toString();
    const number = this.valueOf();
    return hint === 'number' || Number.isFinite(number) ? number : this.toString();
  }
}

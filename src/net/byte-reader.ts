import { MillpondError } from '../base/errors.js';
import { exemptFromReuse } from './byte-writer.js';
import { isSharedRead } from './dial.js';

/** A cursor over one reply that cannot leave it. */
export class ByteReader {
  bytes: Buffer;
  at: number;
  end: number;

  constructor(bytes: Buffer, start = 0, end: number = bytes.length) {
    this.bytes = bytes;
    this.at = start;
    this.end = end;
  }

  get remaining(): number {
    return this.end - this.at;
  }

  /** Passes over `count` bytes and returns where they begin. */
  advance(count: number): number {
    const { at } = this;
    if (!(count >= 0 && count <= this.end - at)) this.overrun(count);
    this.at = at + count;
    return at;
  }

  byte(): number {
    return this.bytes[this.advance(1)] as number;
  }

  text(count: number): string {
    return this.bytes.toString(undefined, this.advance(count), this.at);
  }

  /** A copy, so that keeping the value does not keep the whole reply. */
  copy(count: number): Buffer {
    return Buffer.from(this.bytes.subarray(this.advance(count), this.at));
  }

  /** `copy` for bytes from a socket. Those that fill most of a buffer of their own stay in place. */
  keep(count: number): Buffer {
    const inPlace = count * 2 > this.bytes.buffer.byteLength && !isSharedRead(this.bytes);
    if (!inPlace) return this.copy(count);
    exemptFromReuse(this.bytes);
    return this.bytes.subarray(this.advance(count), this.at);
  }

  protected overrun(count: number): never {
    const message = `the reply claims ${count} bytes where ${this.remaining} remain`;
    throw new MillpondError('PROTOCOL_ERROR', message, { mayHaveRun: true });
  }
}

import { newSlab } from './byte-writer.js';

const NOTHING = Buffer.alloc(0);
/** A claimed length is believed up to here, and beyond it only in proportion to what has really come. */
const TRUSTED_BYTES = 2 * 1024 * 1024;
const TRUSTED_FACTOR = 8;

/** Copies the pieces of one message into a buffer of its own, in linear time. */
export class Gatherer {
  length = 0;
  #bytes: Buffer = NOTHING;

  /** `expectedBytes` is the size to grow to, if it must grow. */
  add(piece: Buffer, expectedBytes: number): void {
    const length = this.length + piece.length;
    if (length > this.#bytes.length) {
      const believed = Math.min(expectedBytes, Math.max(TRUSTED_BYTES, length * TRUSTED_FACTOR));
      const bytes = newSlab(Math.max(length, believed));
      this.#bytes.copy(bytes, 0, 0, this.length);
      this.#bytes = bytes;
    }
    this.#bytes.set(piece, this.length);
    this.length = length;
  }

  view(): Buffer {
    return this.#bytes.subarray(0, this.length);
  }

  /** Starts afresh. Views already given out stay as they are. */
  clear(): void {
    this.#bytes = NOTHING;
    this.length = 0;
  }
}

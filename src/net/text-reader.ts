import { isAscii, isUtf8 } from 'node:buffer';

/** A short text that is kept may keep this much alive. */
const STRETCH_BYTES = 1024;
const SHORT_TEXT_BYTES = STRETCH_BYTES / 4;

/**
 * Decodes texts that lie near one another in a reply. One call into Node's decoder costs more than cutting many short
 * ASCII texts from a stretch that it has decoded at once.
 */
export class TextReader {
  readonly #bytes: Buffer;
  readonly #limit: number;
  #isFirst = true;
  #start = 0;
  #end = 0;
  #allAscii = false;
  /** The bytes from `#start` to `#end`, a character each. */
  #stretch: string | undefined = undefined;

  /** It reads nothing from `limit` on. */
  constructor(bytes: Buffer, limit: number) {
    this.#bytes = bytes;
    this.#limit = limit;
  }

  /** Undefined if the bytes are not UTF-8. The caller has checked that they lie within the reply. */
  read(start: number, end: number): string | undefined {
    if (start === end) return '';
    if (end - start >= SHORT_TEXT_BYTES) return this.#decode(start, end);
    if (start < this.#start || end > this.#end) {
      // A reply with one text gains nothing from a stretch.
      if (this.#isFirst) return this.#decode(start, end);
      this.#moveTo(start);
    }
    if (!this.#allAscii && !this.#isAscii(start, end)) return this.#decode(start, end);
    this.#stretch ??= this.#bytes.toString('latin1', this.#start, this.#end);
    return this.#stretch.slice(start - this.#start, end - this.#start);
  }

  #moveTo(start: number): void {
    this.#start = start;
    this.#end = Math.min(start + STRETCH_BYTES, this.#limit);
    this.#allAscii = isAscii(this.#bytes.subarray(start, this.#end));
    this.#stretch = undefined;
  }

  #isAscii(start: number, end: number): boolean {
    const bytes = this.#bytes;
    for (let at = start; at < end; at++) if ((bytes[at] as number) > 127) return false;
    return true;
  }

  #decode(start: number, end: number): string | undefined {
    this.#isFirst = false;
    const text = this.#bytes.toString(undefined, start, end);
    return text.includes('\ufffd') && !isUtf8(this.#bytes.subarray(start, end)) ? undefined : text;
  }
}

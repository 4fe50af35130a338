import type { RequestBytes } from '../../driver/connection.js';
import { recycle } from '../../net/byte-writer.js';
import { type Framing, Frames, type OnMessage, type Splitter } from '../../net/frames.js';
import { Gatherer } from '../../net/gatherer.js';
import { FRAME_HEADER_BYTES } from '../messages/codec.js';
import { STRUCT } from '../wire/kinds.js';
import { INCOMPLETE, type Reader } from '../wire/reader.js';
import { Walk } from '../wire/walk.js';

/** How messages lie on one connection. */
export interface Transport {
  /** The bytes to write for a call, which the codec gives as a frame. Calls are written in the order of wrapping. */
  wrap(frame: Buffer): RequestBytes;
  /** Finds where one reply ends and the next begins. */
  splitter(onMessage: OnMessage): Splitter;
}

/** Each message follows its length. */
export function framed(maxMessageBytes: number): Transport {
  const framing: Framing = {
    headerBytes: FRAME_HEADER_BYTES,
    decodedAtOnce: true,
    lengthAt(bytes, start) {
      const length = bytes.readInt32BE(start);
      if (length <= 0) throw new Error(`its frame has the length ${length}`);
      if (length > maxMessageBytes) throw new Error(`${length} bytes are over maxMessageBytes (${maxMessageBytes})`);
      return FRAME_HEADER_BYTES + length;
    },
  };
  return {
    wrap: (frame) => frame,
    splitter: (onMessage) =>
      new Frames(framing, (bytes, start, end) => onMessage(bytes, start + FRAME_HEADER_BYTES, end)),
  };
}

/** Messages follow one another with nothing between. */
export function buffered(maxMessageBytes: number, reader: Reader): Transport {
  return {
    wrap: (frame) => frame.subarray(FRAME_HEADER_BYTES),
    splitter: (onMessage) => new Unframed(reader, maxMessageBytes, onMessage),
  };
}

/** Nothing marks the end, so each message is walked as it arrives, and no part of it twice. */
export class Unframed implements Splitter {
  readonly #reader: Reader;
  readonly #maxMessageBytes: number;
  readonly #onMessage: OnMessage;
  readonly #held = new Gatherer();
  readonly #walk = new Walk();
  /** How far into the held message the walk has come; 0 until it is past the header. */
  #walked = 0;
  #wanted = 0;

  constructor(reader: Reader, maxMessageBytes: number, onMessage: OnMessage) {
    this.#reader = reader;
    this.#maxMessageBytes = maxMessageBytes;
    this.#onMessage = onMessage;
  }

  push(chunk: Buffer): void {
    const held = this.#held;
    let bytes = chunk;
    if (held.length > 0) {
      // The ends of the open structs follow what is known to be wanted.
      held.add(chunk, Math.max(this.#wanted + 1024, held.length * 2));
      if (held.length < this.#wanted) return;
      bytes = held.view();
    }
    for (let start = 0; start < bytes.length; ) {
      const end = this.#findEnd(bytes, start);
      if (end === undefined) {
        if (held.length === 0) held.add(bytes.subarray(start), this.#wanted + 1024);
        return;
      }
      held.clear();
      this.#onMessage(bytes, start, end);
      start = end;
    }
    if (bytes !== chunk) recycle(bytes);
  }

  #findEnd(bytes: Buffer, start: number): number | undefined {
    const reader = this.#reader;
    const limit = start + this.#maxMessageBytes;
    const end = Math.min(bytes.length, limit);
    let inBody = this.#walked > 0;
    try {
      if (inBody) reader.resume(bytes, start + this.#walked, end, limit);
      else {
        reader.open(bytes, start, end, limit);
        reader.readMessageBegin();
        this.#walk.begin(reader, STRUCT);
        inBody = true;
      }
      this.#walk.finish(reader);
      this.#walked = 0;
      return reader.at;
    } catch (error) {
      if (error !== INCOMPLETE) throw error;
      if (inBody) this.#walked = this.#walk.stepAt - start;
      this.#wanted = reader.wanted - start;
      return undefined;
    } finally {
      reader.close();
    }
  }
}

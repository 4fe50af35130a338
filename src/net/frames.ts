import { recycle } from './byte-writer.js';
import { Gatherer } from './gatherer.js';

/** How a protocol's messages are laid end to end. */
export interface Framing {
  /** Bytes needed to learn a frame's length. */
  readonly headerBytes: number;
  /** The whole length of the frame at `start`, header included. Throws `PROTOCOL_ERROR` if it is impossible or too large. */
  lengthAt(bytes: Buffer, start: number): number;
  /** A frame is decoded as soon as it is whole, so the memory of a large one can be used again. */
  readonly decodedAtOnce?: boolean;
}

/** Takes a socket's bytes as they come. */
export interface Splitter {
  push(chunk: Buffer): void;
}

/** Given one whole message, as a range of a buffer. With `sharedReads` or `decodedAtOnce`, that is soon overwritten. */
export type OnMessage = (bytes: Buffer, start: number, end: number) => void;

/** Cuts a stream into frames. Only one that spans chunks is copied, and no chunk is kept. */
export class Frames implements Splitter {
  readonly #framing: Framing;
  readonly #onFrame: OnMessage;
  readonly #held = new Gatherer();
  /** The length of the held frame, or of its header until that is whole. */
  #neededBytes = 0;

  constructor(framing: Framing, onFrame: OnMessage) {
    this.#framing = framing;
    this.#onFrame = onFrame;
  }

  push(chunk: Buffer): void {
    const { headerBytes } = this.#framing;
    for (let start = this.#held.length > 0 ? this.#goOn(chunk) : 0; start < chunk.length; ) {
      const available = chunk.length - start;
      const needed = available < headerBytes ? headerBytes : this.#framing.lengthAt(chunk, start);
      if (available < needed) {
        this.#neededBytes = needed;
        return this.#held.add(chunk.subarray(start), needed);
      }
      this.#onFrame(chunk, start, start + needed);
      start += needed;
    }
  }

  /** Adds to the held frame, and returns how much of the chunk that took. */
  #goOn(chunk: Buffer): number {
    const held = this.#held;
    for (let taken = 0; ; ) {
      const piece = chunk.subarray(taken, taken + this.#neededBytes - held.length);
      held.add(piece, this.#neededBytes);
      taken += piece.length;
      if (held.length < this.#neededBytes) return taken;
      const frame = held.view();
      this.#neededBytes = this.#framing.lengthAt(frame, 0);
      if (this.#neededBytes > frame.length) continue;
      held.clear();
      this.#onFrame(frame, 0, frame.length);
      if (this.#framing.decodedAtOnce) recycle(frame);
      return taken;
    }
  }
}

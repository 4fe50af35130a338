/** How a protocol's messages are laid end to end. */
export interface Framing {
  /** Bytes needed to learn a frame's length. */
  readonly headerBytes: number;
  /** The whole length of the frame at `start`, header included. Throws `PROTOCOL_ERROR` if it is impossible or too large. */
  lengthAt(bytes: Buffer, start: number): number;
}

/** Takes a socket's bytes as they come. */
export interface Splitter {
  push(chunk: Buffer): void;
}

/** Given one whole message, as a range of a buffer that is never overwritten. */
export type OnMessage = (bytes: Buffer, start: number, end: number) => void;

/** Cuts a stream into frames. One that spans chunks is copied once, when all of it has arrived. */
export class Frames implements Splitter {
  readonly #framing: Framing;
  readonly #onFrame: OnMessage;
  #held: Buffer[] = [];
  #heldBytes = 0;
  #neededBytes = 0;

  constructor(framing: Framing, onFrame: OnMessage) {
    this.#framing = framing;
    this.#onFrame = onFrame;
  }

  push(chunk: Buffer): void {
    let bytes = chunk;
    if (this.#heldBytes > 0) {
      this.#held.push(chunk);
      this.#heldBytes += chunk.length;
      if (this.#heldBytes < this.#neededBytes) return;
      bytes = Buffer.concat(this.#held, this.#heldBytes);
      this.#held = [];
      this.#heldBytes = 0;
    }
    const { headerBytes } = this.#framing;
    for (let start = 0; start < bytes.length; ) {
      const available = bytes.length - start;
      const needed = available < headerBytes ? headerBytes : this.#framing.lengthAt(bytes, start);
      if (available < needed) {
        this.#held.push(bytes.subarray(start));
        this.#heldBytes = available;
        this.#neededBytes = needed;
        return;
      }
      this.#onFrame(bytes, start, start + needed);
      start += needed;
    }
  }
}

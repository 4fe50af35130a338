const SLAB_BYTES = 64 * 1024;
/** After a large message, room for the start of the next, which is likely large too. */
const SMALL_SLAB_BYTES = 1024;
/** A slab larger than this holds one message alone, and goes when that message does. */
const SHARED_UP_TO_BYTES = 4 * SLAB_BYTES;
/** Up to here a loop beats the call into Node's own encoder. */
const SHORT_TEXT = 48;

/** Enough for a large message on each connection of a pool. */
const MOST_SPARES = 16;

/** Large slabs that were given back. Fresh memory costs more than filling it, but an idle process should not keep any. */
const spares: WeakRef<ArrayBufferLike>[] = [];

const kept = new WeakSet<ArrayBufferLike>();

/** Part of this memory has become a user's value, so it is never reused. */
export function exemptFromReuse({ buffer }: Buffer): void {
  kept.add(buffer);
}

/** Offers a finished message's memory for reuse. Nothing may read the message afterwards, a socket included. */
export function recycle(message: Buffer): void {
  if (message.length <= SHARED_UP_TO_BYTES || kept.has(message.buffer)) return;
  if (spares.some((spare) => spare.deref() === message.buffer)) return;
  if (spares.push(new WeakRef(message.buffer)) > MOST_SPARES) spares.shift();
}

/** At least `size` bytes of unknown content. */
export function newSlab(size: number): Buffer {
  const fits = (spare: WeakRef<ArrayBufferLike>): boolean => {
    const bytes = spare.deref()?.byteLength ?? 0;
    return bytes >= size && bytes <= size * 8;
  };
  const index = size > SHARED_UP_TO_BYTES ? spares.findLastIndex(fits) : -1;
  const used = index < 0 ? undefined : spares.splice(index, 1)[0]?.deref();
  return used === undefined ? Buffer.allocUnsafeSlow(size) : Buffer.from(used);
}

/**
 * Builds messages one after another in a slab. A finished message is a view that is never written to again,
 * so it may wait in a queue or a socket. Positions are offsets from `start`, because growing moves the message.
 */
export class ByteWriter {
  bytes: Buffer = Buffer.allocUnsafeSlow(0);
  view: DataView = new DataView(this.bytes.buffer);
  /** Where the message under way begins and ends in `bytes`. */
  start = 0;
  end = 0;

  get length(): number {
    return this.end - this.start;
  }

  /** Adds `count` bytes of unknown content and returns where they begin. Read `bytes` and `view` after the call. */
  extend(count: number): number {
    if (this.end + count > this.bytes.length) this.#grow(count);
    const at = this.end;
    this.end = at + count;
    return at;
  }

  byte(value: number): void {
    const at = this.extend(1);
    this.bytes[at] = value;
  }

  raw(source: Uint8Array): void {
    const at = this.extend(source.length);
    this.bytes.set(source, at);
  }

  /** Adds UTF-8 and returns its length in bytes. */
  text(value: string): number {
    if (value.length <= SHORT_TEXT) {
      const at = this.extend(value.length);
      const { bytes } = this;
      let seen = 0;
      for (let i = 0; i < value.length; i++) seen |= bytes[at + i] = value.charCodeAt(i);
      if (seen < 0x80) return value.length;
      this.end = at;
    }
    const at = this.extend(value.length < SLAB_BYTES / 16 ? value.length * 3 : Buffer.byteLength(value));
    const written = this.bytes.write(value, at);
    this.end = at + written;
    return written;
  }

  /** Ends the message under way and returns it. */
  finish(): Buffer {
    const message = this.bytes.subarray(this.start, this.end);
    this.start = this.end;
    if (this.bytes.length > SHARED_UP_TO_BYTES) this.#moveTo(SMALL_SLAB_BYTES);
    return message;
  }

  /** Drops the message under way, or all of it past `length`. */
  rewind(length = 0): void {
    this.end = this.start + length;
  }

  #grow(count: number): void {
    // Doubles for many small additions, but leaves little spare after one large one.
    this.#moveTo(this.length + Math.max(count, this.length) + SLAB_BYTES);
  }

  #moveTo(size: number): void {
    const bytes = newSlab(size);
    this.end = this.bytes.copy(bytes, 0, this.start, this.end);
    this.start = 0;
    this.bytes = bytes;
    this.view = new DataView(bytes.buffer);
  }
}

import type { Writable } from 'node:stream';
import { nextTick } from '../base/time.js';

/** Above this, copying writes together costs more than it saves. */
const JOIN_BELOW_BYTES = 64 * 1024;

/** The writes to one socket. Those of one tick can share a system call. Bytes must not change once given. */
export class Outbox {
  /** How many writes it has been given. */
  count = 0;
  /** How many of them the socket has accepted. The server cannot have seen the others. */
  accepted = 0;
  readonly #socket: Writable;
  #pieces: Uint8Array[] = [];
  #bytes = 0;
  #onWritten: (() => void)[] = [];

  constructor(socket: Writable) {
    this.#socket = socket;
  }

  /** Bytes that the operating system has yet to take. */
  get backlog(): number {
    return this.#bytes + this.#socket.writableLength;
  }

  /** Unless `mayWait`, the bytes leave at once. `onWritten` is called if and when the operating system has them all. */
  write(bytes: Uint8Array, mayWait: boolean, onWritten?: () => void): void {
    this.count++;
    if (this.#pieces.length === 0) {
      if (!mayWait) {
        this.#socket.write(bytes, onWritten && this.#ifWritten([onWritten]));
        return this.#noteAccepted();
      }
      nextTick(this.#flush);
    }
    this.#pieces.push(bytes);
    this.#bytes += bytes.length;
    if (onWritten !== undefined) this.#onWritten.push(onWritten);
  }

  /** Sends what waits and any last bytes, and ends the socket. */
  end(lastBytes?: Uint8Array): void {
    if (lastBytes !== undefined) this.write(lastBytes, true);
    this.#flush();
    this.#socket.end();
  }

  #noteAccepted(): void {
    if (!this.#socket.errored) this.accepted = this.count;
  }

  #ifWritten(callbacks: (() => void)[]): (error?: Error | null) => void {
    return (error) => {
      // Node reports no error for a write that was cut short by destroying the socket.
      if (!error && !this.#socket.destroyed) for (const callback of callbacks) callback();
    };
  }

  readonly #flush = (): void => {
    const [waiting, total] = [this.#pieces, this.#bytes];
    this.#pieces = [];
    this.#bytes = 0;
    if (waiting.length === 0 || !this.#socket.writable) return;
    const done = this.#onWritten.length > 0 ? this.#ifWritten(this.#onWritten.splice(0)) : undefined;
    const pieces = waiting.length > 1 && total < JOIN_BELOW_BYTES ? [Buffer.concat(waiting, total)] : waiting;
    this.#socket.cork();
    for (let i = 0; i < pieces.length; i++) this.#socket.write(pieces[i], i === pieces.length - 1 ? done : undefined);
    this.#socket.uncork();
    this.#noteAccepted();
  };
}

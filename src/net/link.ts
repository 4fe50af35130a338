import type { Duplex } from 'node:stream';
import { MillpondError, messageOf } from '../base/errors.js';
import type { Splitter } from './frames.js';
import { IdTable } from './id-table.js';

/** A request that waits for its reply. */
export interface Exchange {
  /** The link ended first. The error says whether the request may have run: not if none of it left this process. */
  fail(error: MillpondError): void;
}

/** Above this, copying writes together costs more than it saves. */
const JOIN_BELOW_BYTES = 64 * 1024;

/** One socket and the requests in flight on it. However it ends, each of them hears of it once. */
export class Link<E extends Exchange> {
  readonly node: string;
  /** Why the link ended; undefined while it works. */
  failure: MillpondError | undefined;
  readonly #socket: Duplex;
  readonly #onEnd: (failure: MillpondError) => void;
  readonly #inFlight = new IdTable<E>();
  #outgoing: Uint8Array[] = [];
  #outgoingBytes = 0;
  #onWritten: (() => void)[] = [];
  /** Requests that wait in `#outgoing`, or whose write was refused outright. */
  #unsent: number[] = [];

  /** A throw from `splitter` ends the link. `onEnd` runs before the requests fail, so that no retry lands here. */
  constructor(socket: Duplex, node: string, splitter: Splitter, onEnd: (failure: MillpondError) => void) {
    this.#socket = socket;
    this.node = node;
    this.#onEnd = onEnd;
    socket.on('data', (chunk: Buffer) => {
      try {
        if (this.failure === undefined) splitter.push(chunk);
      } catch (cause) {
        this.#end('PROTOCOL_ERROR', `bad reply from ${node}: ${messageOf(cause)}`, cause);
      }
    });
    const closed = (): void => this.destroy('the server closed it');
    socket.on('error', (cause) => this.destroy(messageOf(cause), cause));
    socket.on('end', closed).on('close', closed);
    if (socket.destroyed) process.nextTick(closed);
  }

  get inFlight(): number {
    return this.#inFlight.size;
  }

  /** The operating system has taken all that was written, so those bytes are no longer needed. */
  get flushed(): boolean {
    return this.#outgoing.length === 0 && this.#socket.writableLength === 0;
  }

  /** Sends a request whose reply will carry `id`. The link must not have failed, and the bytes must not change. */
  request(id: number, bytes: Uint8Array, exchange: E, onWritten?: () => void): void {
    this.write(bytes, onWritten);
    if (this.#outgoing.length > 0 || this.#socket.errored) this.#unsent.push(id);
    this.#inFlight.add(id, exchange);
  }

  /** Removes a request: its reply has come, or is no longer wanted. */
  take(id: number): E | undefined {
    return this.#inFlight.take(id);
  }

  /**
   * On a quiet link the bytes leave at once; on a busy one, the writes of one tick share a system call.
   * `onWritten` is called if and when the operating system has taken them all.
   */
  write(bytes: Uint8Array, onWritten?: () => void): void {
    if (this.#outgoing.length === 0) {
      if (this.#inFlight.size === 0) return void this.#socket.write(bytes, onWritten && this.#ifWritten([onWritten]));
      process.nextTick(this.#flush);
    }
    this.#outgoing.push(bytes);
    this.#outgoingBytes += bytes.length;
    if (onWritten !== undefined) this.#onWritten.push(onWritten);
  }

  /** Sends what is unsent and any last bytes, then closes. Resolves when the socket has gone. */
  async close(lastBytes?: Uint8Array): Promise<void> {
    if (this.failure === undefined && this.#socket.writableLength === 0) {
      if (lastBytes !== undefined) this.#outgoing.push(lastBytes);
      const last = Buffer.concat(this.#outgoing.splice(0));
      this.#outgoingBytes = 0;
      this.#unsent = [];
      // One turn, not until flushed: a server that has stopped reading must not hold up closing.
      this.#socket.end(last);
      await new Promise(setImmediate);
    }
    this.destroy('it was closed from this side');
  }

  destroy(why: string, cause?: unknown): void {
    this.#end('CONNECTION_LOST', `lost the connection to ${this.node}: ${why}`, cause);
  }

  #end(code: 'CONNECTION_LOST' | 'PROTOCOL_ERROR', message: string, cause: unknown): void {
    if (this.failure !== undefined) return;
    const failure = new MillpondError(code, message, { cause, mayHaveRun: true });
    this.failure = failure;
    this.#socket.destroy();
    this.#onEnd(failure);
    for (const id of this.#unsent) this.take(id)?.fail(new MillpondError('CONNECTION_LOST', message, { cause }));
    for (const id of this.#inFlight.ids()) this.take(id)?.fail(failure);
  }

  #ifWritten(callbacks: (() => void)[]): (error?: Error | null) => void {
    return (error) => {
      // Node reports no error for a write that was cut short by destroying the socket.
      if (!error && !this.#socket.destroyed) for (const callback of callbacks) callback();
    };
  }

  readonly #flush = (): void => {
    const chunks = this.#outgoing;
    const total = this.#outgoingBytes;
    this.#outgoing = [];
    this.#outgoingBytes = 0;
    if (!this.#socket.writable) return;
    const done = this.#onWritten.length > 0 ? this.#ifWritten(this.#onWritten.splice(0)) : undefined;
    const pieces = chunks.length > 1 && total < JOIN_BELOW_BYTES ? [Buffer.concat(chunks, total)] : chunks;
    this.#socket.cork();
    for (let i = 0; i < pieces.length; i++) this.#socket.write(pieces[i], i === pieces.length - 1 ? done : undefined);
    this.#socket.uncork();
    if (!this.#socket.errored) this.#unsent = [];
  };
}

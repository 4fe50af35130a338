import type { Duplex } from 'node:stream';
import { authFailed } from '../../auth/mechanism.js';
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { afterPendingReads } from '../../base/time.js';
import { type ConnectContext, RpcConnection } from '../../driver/connection.js';
import { recycle } from '../../net/byte-writer.js';
import type { Splitter } from '../../net/frames.js';
import type { Reader } from '../wire/reader.js';
import { isSaslRefusal } from './sasl/handshake.js';
import type { Transport } from './transports.js';
import type { EncodedCall, Shared, ThriftConnection } from './types.js';
import { isTooWorn } from './wear.js';

/** Well before it is too worn, to leave room for a lease, whose calls cannot move. */
const RETIRE_AFTER_BYTES = 64e6;
/** Apache's servers close the socket at a larger frame, unless told otherwise. */
const USUAL_FRAME_LIMIT = 16_384_000;

export function answeredOneway(node: string, method: string): MillpondError {
  const message = `${node} answered the oneway call ${method}, so it failed there or is not oneway there`;
  return new MillpondError('SERVER_ERROR', message, { mayHaveRun: true });
}

/** One socket to a Thrift server. A reply reaches only the call whose id and method it names. */
export class Connection extends RpcConnection<Reader> implements ThriftConnection {
  rested = false;
  readonly #shared: Shared;
  readonly #transport: Transport;
  readonly #splitter: Splitter;
  #hasHeard = false;
  #hasAnswered = false;
  #sentBytes = 0;
  /** The largest request sent since the last reply. */
  #largestBytes = 0;
  #onewayNames: Set<string> | undefined;

  constructor(socket: Duplex, transport: Transport, context: ConnectContext, shared: Shared) {
    super(socket, context);
    this.#shared = shared;
    this.#transport = transport;
    this.#splitter = transport.splitter(shared.codec.opening((reader) => this.#onReply(reader)));
  }

  checkWear(bytes: number): void {
    if (!isTooWorn(this.#sentBytes, bytes)) return;
    this.context.retire();
    throw new MillpondError('CONNECTION_LOST', `the connection to ${this.node} has carried too much for this call`);
  }

  send({ call, method, id, bytes, repeatable }: EncodedCall): Promise<unknown> {
    if (!repeatable) call?.hold(0);
    if (method.oneway) (this.#onewayNames ??= new Set()).add(method.name);
    else if (!this.#hasAnswered && call !== undefined) call.lastError ??= this.#shared.hint;
    this.#largestBytes = Math.max(this.#largestBytes, bytes.length);
    this.#sentBytes += bytes.length;
    if (this.#sentBytes > RETIRE_AFTER_BYTES) this.context.retire();
    const read = (reader: Reader): unknown => {
      if (this.backlog === 0) recycle(bytes);
      return method.oneway ? this.#onStrayReply(reader) : this.#shared.codec.decode(method, reader, this.node);
    };
    // A request that will not leave is not wrapped, or the server would miss a token in their sequence.
    const leaves = this.failure === undefined && !call?.done;
    return this.request(id, leaves ? this.#transport.wrap(bytes) : bytes, read, call, method.oneway);
  }

  /** Lets the event loop poll once, so that a close which has already arrived is seen. */
  async validate(): Promise<boolean> {
    await new Promise<void>((resolve) => afterPendingReads(resolve));
    this.rested = this.#hasAnswered;
    return this.failure === undefined;
  }

  protected receive(chunk: Buffer): void {
    if (!this.#hasHeard) {
      this.#hasHeard = true;
      if (isSaslRefusal(chunk)) return this.fail(authFailed(`${this.node} wants SASL; set the auth option`));
      if (chunk.toString('latin1', 0, 7) === 'HTTP/1.') throw new Error("it speaks HTTP; set transport: 'http'");
    }
    this.#splitter.push(chunk);
  }

  /** Servers say nothing of why they hang up, so the likely cause is added. */
  protected override fail(failure: MillpondError): void {
    const hint = this.inFlight > 0 && failure.mayHaveRun ? this.#likelyCause() : undefined;
    const { code, message, cause } = failure;
    super.fail(
      hint === undefined ? failure : new MillpondError(code, `${message} (${hint})`, { cause, mayHaveRun: true }),
    );
  }

  #likelyCause(): string | undefined {
    if (this.#largestBytes > USUAL_FRAME_LIMIT) {
      return `a request of ${this.#largestBytes} bytes was on it, and most servers limit a frame to 16,384,000`;
    }
    return this.#hasAnswered ? undefined : this.#shared.hint.message;
  }

  #onReply(reader: Reader): void {
    if (!this.answer(reader.id, reader)) return this.#onStrayReply(reader);
    this.#hasAnswered = this.#shared.hasAnswered = true;
    this.rested = false;
    if (this.inFlight === 0) this.#largestBytes = 0;
  }

  /** A server that lacks a oneway method, or fails in it, may answer all the same. */
  #onStrayReply({ id, name }: Reader): void {
    const method = name.slice(name.lastIndexOf(':') + 1);
    if (!this.#onewayNames?.has(method)) throw new Error(`no call waits for ${quote(name)} with the id ${id}`);
    this.#shared.failed(method, answeredOneway(this.node, method), this.node);
  }
}

import type { Socket } from 'node:net';
import { hasCode, MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { recycle } from '../../net/byte-writer.js';
import type { Call } from '../../driver/calls.js';
import { type Exchange, Link } from '../../net/link.js';
import type { CreateContext } from '../../pool/types.js';
import type { Codec } from '../messages/codec.js';
import type { Method } from '../messages/generated.js';
import type { Reader } from '../wire/reader.js';

/** C++ servers of version 0.17 count all that a connection has carried against their 100 MB limit for one message. */
const MOST_SENT_BYTES = 100e6;
/** Leaves room for a lease, whose calls cannot move. */
const RETIRE_AFTER_BYTES = 64e6;
/** A connection that has sent no more than this is as good as a new one. */
const FRESH_BYTES = 4e6;

/** One encoded call. */
export interface Request {
  readonly call: Call;
  readonly method: Method;
  readonly id: number;
  readonly bytes: Buffer;
  readonly idempotent: boolean;
}

/** A request on a connection. It is told once that it is `finished`, or that it failed with the connection. */
export interface Passenger extends Exchange {
  readonly request: Request;
  /** Its call has been settled, or has gone and its late reply was dropped. */
  finished(): void;
}

/** What the connections of one service share. */
export interface Line {
  readonly codec: Codec;
  /** Why a connection's first call may get no answer. */
  readonly hint: Error;
  /** Reports a failure for which no caller waits. */
  failed(method: string, error: MillpondError, node: string): void;
}

/** One socket to a Thrift server. A reply reaches only the call whose id and method it names. */
export class Connection {
  /** It has sat idle since its last answer, so losing it says little about the call that finds out. */
  rested = false;
  readonly #link: Link<Passenger>;
  readonly #line: Line;
  readonly #context: CreateContext;
  #hasAnswered = false;
  #sentBytes = 0;
  #onewayNames: Set<string> | undefined;

  constructor(socket: Socket, context: CreateContext & { node: string }, line: Line) {
    this.#line = line;
    this.#context = context;
    const splitter = line.codec.splitter((reader) => this.#onReply(reader));
    this.#link = new Link(socket, context.node, splitter, (failure) => {
      // Many servers close idle sockets as a matter of course.
      if (this.#link.inFlight === 0 && failure.cause === undefined) context.retire();
      else context.evict(failure);
    });
  }

  get failure(): MillpondError | undefined {
    return this.#link.failure;
  }

  /** The request might be refused here, but not on a new connection. */
  isTooWornFor({ bytes }: Request): boolean {
    return this.#sentBytes > FRESH_BYTES && this.#sentBytes + bytes.length > MOST_SENT_BYTES;
  }

  /** The connection must not have failed. */
  send(passenger: Passenger): void {
    const { call, method, id, bytes, idempotent } = passenger.request;
    const link = this.#link;
    call.sent(link.node);
    if (!idempotent) call.hold(0);
    if (method.oneway) {
      (this.#onewayNames ??= new Set()).add(method.name);
      link.request(id, bytes, passenger, () => {
        call.resolve(undefined);
        link.take(id)?.finished();
      });
    } else {
      if (!this.#hasAnswered) call.lastError ??= this.#line.hint;
      link.request(id, bytes, passenger);
    }
    this.#sentBytes += bytes.length;
    if (this.#sentBytes > RETIRE_AFTER_BYTES) this.#context.retire();
  }

  /** A caller has gone, but the server may still be busy for it. Calls in flight go on, and no new lease begins. */
  abandon(reason: unknown): void {
    if (hasCode(reason, 'CALL_TIMEOUT')) this.#context.evict(reason);
    else this.#context.retire();
  }

  /** Adds the likely causes to the loss of a connection that has never answered. */
  explain(error: MillpondError): MillpondError {
    if (this.#hasAnswered || !error.mayHaveRun) return error;
    const message = `${error.message} (${this.#line.hint.message})`;
    return new MillpondError(error.code, message, { cause: error.cause, mayHaveRun: true });
  }

  /** Thrift has no ping. This lets the event loop poll once, so that a close which has already arrived is seen. */
  async validate(): Promise<boolean> {
    await new Promise((resolve) => setImmediate(() => setImmediate(resolve)));
    this.rested = this.#hasAnswered;
    return this.failure === undefined;
  }

  close(): Promise<void> {
    return this.#link.close();
  }

  #onReply(reader: Reader): void {
    const passenger = this.#link.take(reader.id);
    if (passenger === undefined) return this.#onStrayReply(reader);
    const { call, method, bytes } = passenger.request;
    if (this.#link.flushed) recycle(bytes);
    if (method.oneway) {
      call.resolve(undefined);
      this.#onStrayReply(reader);
    } else if (!call.done) this.#settle(call, method, reader);
    this.#hasAnswered = true;
    this.rested = false;
    passenger.finished();
  }

  #settle(call: Call, method: Method, reader: Reader): void {
    try {
      this.#line.codec.settle(call, method, reader);
    } catch (cause) {
      // Its end is known, so the replies behind it are still good.
      const message = `bad reply to ${method.name} from ${this.#link.node}: ${messageOf(cause)}`;
      const error = new MillpondError('PROTOCOL_ERROR', message, { cause, mayHaveRun: true });
      this.#context.evict(error);
      call.reject(error);
    }
  }

  /** A server that lacks a oneway method, or fails in it, may answer all the same. */
  #onStrayReply({ id, name }: Reader): void {
    const method = name.slice(name.lastIndexOf(':') + 1);
    if (!this.#onewayNames?.has(method)) throw new Error(`no call waits for ${quote(name)} with the id ${id}`);
    const { node } = this.#link;
    const message = `${node} answered the oneway call ${method}, so it failed there or is not oneway there`;
    this.#line.failed(method, new MillpondError('SERVER_ERROR', message, { mayHaveRun: true }), node);
  }
}

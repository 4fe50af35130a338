import type { Duplex } from 'node:stream';
import { hasCode, MillpondError, messageOf } from '../base/errors.js';
import { afterPendingReads, later, nextTick, nextTurn, type Timer } from '../base/time.js';
import { IdTable } from '../net/id-table.js';
import { Outbox } from '../net/outbox.js';
import type { CreateContext } from '../pool/types.js';
import type { CancelListener, Operation } from './operation.js';
import { ranOutOfTime } from './outcome.js';
import { Watchdog } from './watchdog.js';

/** How long the reply to an abandoned request is awaited. */
export const GRACE_MS = 3000;
/** What a socket has taken cannot be taken back, so requests that nobody wants must not pile up in it. */
const MOST_UNWANTED_BYTES = 1024 * 1024;

/** What the pool gives a new connection. */
export type ConnectContext = CreateContext & {
  readonly node: string;
  /** The name that led to the node's address, if one was looked up for it. */
  readonly hostname?: string | undefined;
};

/** A request, whole or in pieces. Its bytes must not change. */
export type RequestBytes = Uint8Array | readonly Uint8Array[];

/** A request in flight. */
class Exchange<Reply> implements CancelListener {
  /** Its first write, as the outbox counts them. */
  position = 0;
  /** Its caller has an answer, or has gone. */
  settled = false;
  /** Runs while it is abandoned, and its reply still awaited. */
  grace: Timer | undefined = undefined;
  readonly read: (reply: Reply) => unknown;
  readonly resolve: (result: never) => void;
  readonly reject: (error: unknown) => void;
  readonly #abandon: (exchange: Exchange<Reply>, reason: unknown) => void;

  constructor(
    read: (reply: Reply) => unknown,
    resolve: (result: never) => void,
    reject: (error: unknown) => void,
    abandon: (exchange: Exchange<Reply>, reason: unknown) => void,
  ) {
    this.read = read;
    this.resolve = resolve;
    this.reject = reject;
    this.#abandon = abandon;
  }

  cancelled(reason: unknown): void {
    if (!this.settled) this.#abandon(this, reason);
  }
}

/** A connection as the executor sees it. */
export interface Pooled {
  readonly node: string;
  validate(): unknown;
  close(): Promise<void>;
  /** Calls `release` once an abandoned request has been answered or given up, and at once if there is none. */
  afterAbandoned(release: () => void): void;
}

/** One socket and the requests in flight on it, matched to their replies by id. However it ends, each hears of it once. */
export abstract class RpcConnection<Reply> implements Pooled {
  readonly node: string;
  /** Why it ended; undefined while it works. */
  failure: MillpondError | undefined;
  protected readonly context: ConnectContext;
  readonly #socket: Duplex;
  readonly #outbox: Outbox;
  readonly #exchanges = new IdTable<Exchange<Reply>>();
  #watchdog: Watchdog | undefined;
  #abandoned = 0;
  /** The leases that abandoned requests keep, so never more than there are of those. */
  readonly #releases: (() => void)[] = [];

  constructor(socket: Duplex, context: ConnectContext) {
    this.node = context.node;
    this.context = context;
    this.#socket = socket;
    this.#outbox = new Outbox(socket);
    socket.on('data', (chunk: Buffer) => this.#read(chunk));
    const closed = (): void => this.destroy('the server closed it');
    socket.on('error', (cause) => this.destroy(messageOf(cause), cause));
    socket.on('end', closed).on('close', closed);
    if (socket.destroyed) nextTick(closed);
  }

  /** Cuts the socket's bytes into replies, and gives each to `answer`. A throw ends the connection. */
  protected abstract receive(chunk: Buffer): void;
  abstract validate(): unknown;

  get inFlight(): number {
    return this.#exchanges.size;
  }

  /** Bytes that the operating system has yet to take, and that must therefore stay as they are. */
  get backlog(): number {
    return this.#outbox.backlog;
  }

  /**
   * Sends a request whose reply will carry `id`. `read` decodes that reply while its bytes are good.
   * If the operation is cancelled this rejects at once, and the reply is dropped unread.
   * A `oneway` request resolves when the operating system has taken it.
   */
  request<R>(
    id: number,
    bytes: RequestBytes,
    read: (reply: Reply) => R,
    operation?: Operation,
    oneway = false,
  ): Promise<R> {
    return new Promise((resolve, reject) => {
      if (operation?.done) throw operation.reason;
      if (this.failure !== undefined) throw unsent(this.failure);
      const exchange = new Exchange(read, resolve, reject, this.#abandon);
      exchange.position = this.#outbox.count;
      const onWritten = oneway ? () => this.#take(id)?.resolve(undefined as never) : undefined;
      if (bytes instanceof Uint8Array) this.#write(bytes, onWritten);
      else for (const piece of bytes) this.#write(piece, piece === bytes.at(-1) ? onWritten : undefined);
      this.#exchanges.add(id, exchange);
      this.#watchdog?.start();
      operation?.onCancel(exchange);
    });
  }

  /** Sends a request whose reply is of no interest. */
  tell(bytes: Uint8Array): void {
    if (this.failure === undefined) this.#write(bytes);
  }

  afterAbandoned(release: () => void): void {
    if (this.#releases.length < this.#abandoned) this.#releases.push(release);
    else release();
  }

  /** Sends what is unsent and any last bytes, then closes. */
  async close(lastBytes?: Uint8Array): Promise<void> {
    if (this.failure === undefined && this.#socket.writableLength === 0) {
      this.#outbox.end(lastBytes);
      // One turn, not until flushed: a server that has stopped reading must not hold up closing.
      await new Promise<void>((resolve) => nextTurn(resolve));
    }
    this.destroy('it was closed from this side');
  }

  evict(cause: unknown): void {
    this.context.evict(cause);
  }

  destroy(why: string, cause?: unknown): void {
    const message = `lost the connection to ${this.node}: ${why}`;
    if (this.failure === undefined)
      this.fail(new MillpondError('CONNECTION_LOST', message, { cause, mayHaveRun: true }));
  }

  /** Ends the connection. Requests that have left this process fail with `failure`, the others as not run. */
  protected fail(failure: MillpondError): void {
    if (this.failure !== undefined) return;
    this.failure = failure;
    this.#watchdog?.stop();
    this.#socket.destroy();
    // Before the requests fail, so that no retry lands here.
    this.ended(failure);
    for (const id of this.#exchanges.ids()) {
      const exchange = this.#take(id);
      exchange?.reject(exchange.position < this.#outbox.accepted ? failure : unsent(failure));
    }
  }

  /** Tells the pool. Many servers close idle sockets as a matter of course. */
  protected ended(failure: MillpondError): void {
    if (this.inFlight === 0 && failure.cause === undefined) this.context.retire();
    else this.evict(failure);
  }

  /** For protocols whose servers answer a ping while other requests run. */
  protected watchSilence(silenceMs: number, ping: () => Promise<unknown>): void {
    this.#watchdog = new Watchdog(this, silenceMs, ping);
  }

  /** Settles the request with this id. False if there is none. */
  protected answer(id: number, reply: Reply): boolean {
    const exchange = this.#exchanges.take(id);
    if (exchange === undefined) return false;
    if (!this.#settle(exchange)) return true;
    try {
      exchange.resolve(exchange.read(reply) as never);
    } catch (error) {
      // The end of this reply is known, so those behind it are still good.
      if (hasCode(error, 'PROTOCOL_ERROR')) this.evict(error);
      exchange.reject(error);
    }
    return true;
  }

  /** Fails the request with this id, as its server says. */
  protected refuse(id: number, error: unknown): void {
    this.#take(id)?.reject(error);
  }

  #write(bytes: Uint8Array, onWritten?: () => void): void {
    this.#outbox.write(bytes, this.inFlight > 0, onWritten);
  }

  #read(chunk: Buffer): void {
    if (this.failure !== undefined) return;
    this.#watchdog?.heard();
    try {
      this.receive(chunk);
    } catch (cause) {
      const why = isTlsAlert(chunk) ? 'it speaks TLS, so set the tls option' : messageOf(cause);
      this.fail(
        new MillpondError('PROTOCOL_ERROR', `bad reply from ${this.node}: ${why}`, { cause, mayHaveRun: true }),
      );
    }
  }

  /** Removes a request, and gives it if its caller still waits. */
  #take(id: number): Exchange<Reply> | undefined {
    const exchange = this.#exchanges.take(id);
    return exchange !== undefined && this.#settle(exchange) ? exchange : undefined;
  }

  /** False if its caller has gone. */
  #settle(exchange: Exchange<Reply>): boolean {
    const isWanted = !exchange.settled;
    exchange.settled = true;
    this.#endGrace(exchange);
    return isWanted;
  }

  /** The server is still busy with it, so its place is not free yet. */
  readonly #abandon = (exchange: Exchange<Reply>, reason: unknown): void => {
    exchange.settled = true;
    exchange.reject(reason);
    const giveUp = (): void => {
      if (exchange.grace === undefined) return;
      this.context.retire();
      this.#endGrace(exchange);
    };
    exchange.grace = later(GRACE_MS, () => afterPendingReads(giveUp));
    if (++this.#abandoned === this.inFlight && this.backlog > MOST_UNWANTED_BYTES)
      this.destroy('it has stopped reading');
    else if (ranOutOfTime(reason)) this.#watchdog?.doubt(reason);
  };

  #endGrace(exchange: Exchange<Reply>): void {
    if (exchange.grace === undefined) return;
    clearTimeout(exchange.grace);
    exchange.grace = undefined;
    if (--this.#abandoned < this.#releases.length) this.#releases.shift()?.();
  }
}

function unsent(failure: MillpondError): MillpondError {
  return new MillpondError('CONNECTION_LOST', failure.message, { cause: failure.cause });
}

/** A record of type 21, in any version of TLS. */
function isTlsAlert(bytes: Buffer): boolean {
  return bytes[0] === 21 && bytes[1] === 3;
}

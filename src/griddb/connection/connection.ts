import type { Socket } from 'node:net';
import { hasCode, MillpondError, messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { later, now, type Timer } from '../../base/time.js';
import type { Operation } from '../../driver/calls.js';
import { Frames } from '../../net/frames.js';
import { type Exchange, Link } from '../../net/link.js';
import type { Int64 } from '../../rows/int64.js';
import { Fault, faultOf, readError } from '../messages/errors.js';
import {
  connectRequest,
  disconnectRequest,
  type Login,
  loginRequest,
  readConnect,
  readLogin,
} from '../messages/login.js';
import { FRAMING, HEADER_BYTES, Reader, type RequestBytes, Statement } from '../wire/frames.js';

/** A reply this recent proves as much as a ping would. */
const RECENT_MS = 100;
/** With requests unanswered, one such silence earns a ping, and a second ends the connection. */
const SILENCE_MS = 5000;
const MOST_UNWANTED_BYTES = 1024 * 1024;

/** A reply is read as soon as it comes, since the socket's buffer is used again. */
interface Question extends Exchange {
  read(reply: Reader): unknown;
  resolve(answer: unknown): void;
  fail(error: unknown): void;
}

/** Says which of the login's settings the server refused. */
function loginError(error: unknown, node: string, { clusterName, username, database }: Login): unknown {
  const fault = faultOf(error);
  const refused = (what: string): MillpondError =>
    new MillpondError('AUTH_FAILED', `GridDB at ${node} ${what}`, { cause: error, permanent: true, serverCode: fault });
  if (fault === Fault.wrongCluster)
    return refused(`is not in a cluster named ${quote(clusterName)}; check clusterName and its letter case`);
  if (fault === Fault.wrongLogin) {
    const orDatabase = database === 'public' ? '' : `, or the user has no database ${quote(database)}`;
    return refused(`refused the user ${quote(username)}: wrong username or password${orDatabase}`);
  }
  if (!hasCode(error, 'CONNECTION_LOST')) return error;
  const likely = 'the node may have reached its connection limit (transaction.connectionLimit)';
  return new MillpondError('CONNECTION_LOST', `${messageOf(error)}, before the login; ${likely}`, { cause: error });
}

/** One logged-in socket, which carries many requests at once. */
export class Connection {
  readonly node: string;
  /** Connections of one era reach the same run of a server. */
  era = 0;
  /** It is being closed from this side. */
  closing = false;
  database: Int64 = 0;
  /** For the holder of an exclusive lease. */
  onLost: ((failure: MillpondError) => void) | undefined = undefined;
  readonly #socket: Socket;
  readonly #link: Link<Question>;
  /** Negative, so that they never meet a statement's id. */
  #lastPing = 0;
  #heardAt = 0;
  /** A caller gave up on a request since the last ping. */
  #doubted = false;
  #unwantedBytes = 0;
  #watch: Timer | undefined = undefined;

  constructor(socket: Socket, node: string, onEnd: (failure: MillpondError) => void) {
    this.node = node;
    this.#socket = socket;
    const frames = new Frames(FRAMING, (bytes, start, end) =>
      this.#receive(new Reader(bytes, start + HEADER_BYTES, end)),
    );
    const push = (chunk: Buffer): void => {
      this.#heardAt = now();
      frames.push(chunk);
    };
    this.#link = new Link(socket, node, { push }, (failure) => {
      clearTimeout(this.#watch);
      onEnd(failure);
      this.onLost?.(failure);
    });
  }

  async logIn(login: Login): Promise<void> {
    try {
      // Not sent together: the password's hash goes only to something that has answered as GridDB does.
      await this.#ping();
      this.database = await this.ask(1, loginRequest(1, login), readLogin);
    } catch (error) {
      await this.close();
      throw loginError(error, this.node, login);
    }
  }

  /** Sends a request and decodes its reply. A reply that cannot be decoded ends the connection. */
  ask<R>(id: number, request: RequestBytes, read: (reply: Reader) => R, operation?: Operation): Promise<R> {
    const link = this.#link;
    return new Promise((resolve, fail) => {
      if (link.failure !== undefined)
        throw new MillpondError('CONNECTION_LOST', link.failure.message, { cause: link.failure });
      this.#watch ??= later(SILENCE_MS, () => this.#listen(undefined));
      if (Array.isArray(request)) link.write(request[0]);
      const bytes = Array.isArray(request) ? request[1] : request;
      link.request(id, bytes, { read, resolve, fail } as Question);
      if (operation !== undefined) operation.onAbandon = this.#giveUp.bind(this, id, bytes.length);
    });
  }

  /** Sends a request whose reply is of no interest. */
  tell(request: Uint8Array): void {
    if (this.#link.failure === undefined) this.#link.write(request);
  }

  validate(): true | Promise<void> {
    return (!this.#doubted && now() - this.#heardAt < RECENT_MS) || this.#ping();
  }

  close(): Promise<void> {
    this.closing = true;
    return this.#link.close(disconnectRequest(1));
  }

  async #ping(): Promise<void> {
    const id = --this.#lastPing;
    await this.ask(id, connectRequest(-id), readConnect);
    this.#doubted = false;
  }

  /** What a socket has taken cannot be taken back, so requests that nobody wants must not pile up in it. */
  #giveUp(id: number, bytes: number, error: unknown): void {
    const question = this.#link.take(id);
    if (question === undefined) return;
    question.fail(error);
    this.#doubted = true;
    this.#unwantedBytes = Math.min(this.#unwantedBytes + bytes, this.#socket.writableLength);
    if (this.#unwantedBytes > MOST_UNWANTED_BYTES) this.#link.destroy('it has stopped reading');
  }

  #receive(reply: Reader): void {
    const id = reply.int32() === (Statement.connect as number) ? -reply.int32() : Number(reply.int64());
    const status = reply.byte();
    const refusal = status === 0 ? undefined : readError(reply, status, this.node);
    const question = this.#link.take(id);
    if (refusal !== undefined) {
      question?.fail(refusal);
      if (refusal.mayHaveRun || refusal.serverCode === Fault.loginExpired) this.#link.destroy(refusal.message, refusal);
      return;
    }
    try {
      question?.resolve(question.read(reply));
    } catch (error) {
      question?.fail(error);
      if (hasCode(error, 'PROTOCOL_ERROR')) this.#link.destroy('it sent a bad reply', error);
    }
  }

  /** A slow query and a dead path are both silent, but only a live server answers a ping meanwhile. */
  #listen(pingedAt: number | undefined): void {
    this.#watch = undefined;
    if (this.#link.inFlight === 0 && !this.#doubted) return;
    if (pingedAt !== undefined && this.#heardAt < pingedAt) {
      return this.#link.destroy(`it did not answer a ping within ${SILENCE_MS} ms`);
    }
    const time = now();
    // While a large request is still leaving, a ping would only wait behind it.
    const isSilent = time - this.#heardAt >= SILENCE_MS / 2 && this.#socket.writableLength === 0;
    this.#watch = later(SILENCE_MS, () => this.#listen(isSilent ? time : undefined));
    if (isSilent) this.#ping().catch(() => {});
  }
}

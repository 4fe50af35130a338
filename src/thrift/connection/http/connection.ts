import { hasCode, MillpondError, messageOf } from '../../../base/errors.js';
import { quote } from '../../../base/text.js';
import { afterPendingReads, later } from '../../../base/time.js';
import { type ConnectContext, GRACE_MS } from '../../../driver/connection.js';
import { FRAME_HEADER_BYTES } from '../../messages/codec.js';
import { answeredOneway } from '../connection.js';
import type { EncodedCall, Shared, ThriftConnection } from '../types.js';
import type { HttpClient, HttpResponse } from './client.js';
import type { Cookies } from './cookies.js';
import type { HttpLogin } from './login.js';
import { statusError } from './statuses.js';

/** What one connection over HTTP is made of. */
export interface HttpParts {
  readonly client: HttpClient;
  /** Opens another socket to the same server. */
  redial(): Promise<HttpClient>;
  /** Those of every request, names and values in turn. */
  readonly headers: readonly string[];
  readonly cookies: Cookies;
  readonly login: HttpLogin;
}

/**
 * Calls to one server over HTTP, one at a time. What the server knows us by is the cookies, not the socket,
 * so the connection goes on with a new socket when the server closes one between calls.
 */
export class HttpConnection implements ThriftConnection {
  readonly node: string;
  failure: MillpondError | undefined;
  inFlight = 0;
  rested = false;
  readonly #parts: HttpParts;
  readonly #context: ConnectContext;
  readonly #shared: Shared;
  #client: HttpClient;
  #hasAnswered = false;
  /** Settles when the request of a caller who has gone is answered, or given up. */
  #abandoned: Promise<void> | undefined;

  constructor(parts: HttpParts, context: ConnectContext, shared: Shared) {
    this.node = context.node;
    this.#parts = parts;
    this.#context = context;
    this.#shared = shared;
    this.#client = parts.client;
  }

  /** A worn socket is replaced like any other. */
  checkWear(): void {}

  /** A oneway call, too, waits for the status, which is all that tells of a refusal. */
  send(encoded: EncodedCall): Promise<unknown> {
    const { call, repeatable } = encoded;
    if (!repeatable) call?.hold(0);
    if (!this.#hasAnswered && call !== undefined) call.lastError ??= this.#shared.hint;
    return new Promise((resolve, reject) => {
      const outcome = this.#exchange(encoded);
      outcome.then(resolve, reject);
      call?.onCancel({
        cancelled: (reason) => {
          if (this.inFlight > 0) this.#abandon(outcome);
          reject(reason);
        },
      });
    });
  }

  afterAbandoned(release: () => void): void {
    if (this.#abandoned === undefined) release();
    else void this.#abandoned.then(release);
  }

  /** Lets the event loop poll once, so that a close which has already arrived is seen. */
  async validate(): Promise<boolean> {
    await new Promise<void>((resolve) => afterPendingReads(resolve));
    this.rested = this.#hasAnswered;
    return this.failure === undefined;
  }

  async close(): Promise<void> {
    this.failure ??= new MillpondError('CONNECTION_LOST', `the connection to ${this.node} was closed from this side`);
    this.#client.close();
  }

  async #exchange(encoded: EncodedCall): Promise<unknown> {
    this.inFlight++;
    try {
      const response = await this.#parts.login.send((authorization) => this.#post(encoded, authorization));
      return encoded.method.oneway && response.body.length === 0 ? undefined : this.#decode(encoded, response);
    } finally {
      this.inFlight--;
    }
  }

  async #post({ call, bytes }: EncodedCall, authorization: string | undefined): Promise<HttpResponse> {
    const { cookies, login } = this.#parts;
    if (!this.#client.canTake(bytes.length)) await this.#redial();
    if (call?.done) throw call.reason;
    const body = bytes.subarray(FRAME_HEADER_BYTES);
    const headers = [...this.#parts.headers, 'Content-Length', String(body.length)];
    if (authorization !== undefined) headers.push('Authorization', authorization);
    if (cookies.header !== '') headers.push('Cookie', cookies.header);
    let response: HttpResponse;
    try {
      response = await this.#client.post(headers, body);
    } catch (error) {
      const { code, message, cause } = error as MillpondError;
      const hint = this.#hasAnswered || code !== 'CONNECTION_LOST' ? '' : ` (${this.#shared.hint.message})`;
      throw this.#fail(new MillpondError(code, `${message}${hint}`, { cause, mayHaveRun: true }));
    }
    const { head } = response;
    this.#hasAnswered = this.#shared.hasAnswered = true;
    this.rested = false;
    if (head.headers['set-cookie'] !== undefined) cookies.update(head.headers['set-cookie']);
    if ((head.statusCode as number) >= 300) throw statusError(head, this.node, login.advice);
    return response;
  }

  async #redial(): Promise<void> {
    this.#client.close();
    try {
      if (this.failure === undefined) this.#client = await this.#parts.redial();
      if (this.failure !== undefined) throw this.failure;
    } catch (cause) {
      this.#client.close();
      const message = `lost the connection to ${this.node}, and cannot make another: ${messageOf(cause)}`;
      throw this.#fail(new MillpondError('CONNECTION_LOST', message, { cause }));
    }
  }

  #decode({ method, id }: EncodedCall, { head, body }: HttpResponse): unknown {
    const { codec } = this.#shared;
    let result: unknown;
    let opened = false;
    try {
      codec.opening((reader) => {
        if (reader.id !== id) throw new Error(`it has the id ${reader.id}, not ${id}`);
        opened = true;
        if (method.oneway) throw answeredOneway(this.node, method.name);
        result = codec.decode(method, reader, this.node);
      })(body, 0, body.length);
      return result;
    } catch (cause) {
      if (opened) throw hasCode(cause, 'PROTOCOL_ERROR') ? this.#fail(cause) : cause;
      const got = `HTTP ${head.statusCode} with ${body.length} bytes of ${quote(head.headers['content-type'] ?? 'no type')}`;
      const message = `${this.node} answered ${got}, which is no Thrift reply to ${method.name}; check path, protocol and auth`;
      throw this.#fail(new MillpondError('PROTOCOL_ERROR', message, { mayHaveRun: true, serverCode: head.statusCode }));
    }
  }

  #fail(failure: MillpondError): MillpondError {
    if (this.failure === undefined) this.#context.evict((this.failure = failure));
    return failure;
  }

  /** The server is still busy with the request, so its place is not free yet. */
  #abandon(outcome: Promise<unknown>): void {
    this.#abandoned = new Promise((resolve) => {
      const end = (): void => {
        clearTimeout(timer);
        this.#abandoned = undefined;
        resolve();
      };
      const timer = later(GRACE_MS, () => {
        this.#context.retire();
        end();
      });
      outcome.then(end, end);
    });
  }
}

import { type IncomingMessage, type OutgoingHttpHeaders, request as httpRequest } from 'node:http';
import { request as httpsRequest } from 'node:https';
import type { Socket } from 'node:net';
import { MillpondError, messageOf } from '../../../base/errors.js';
import { now } from '../../../base/time.js';
import { isTooWorn } from '../wear.js';

/** A socket is given up this long before the server says that it will close it, lest a request cross the close. */
const KEEP_ALIVE_MARGIN_MS = 1000;

export interface HttpTarget {
  readonly node: string;
  readonly host: string;
  readonly port: number | undefined;
  readonly path: string;
  readonly secure: boolean;
  readonly maxMessageBytes: number;
}

export interface HttpResponse {
  readonly head: IncomingMessage;
  readonly body: Buffer;
}

/** Node's HTTP client on one socket of ours, one request at a time. An agent would be a second pool. */
export class HttpClient {
  readonly #socket: Socket;
  readonly #target: HttpTarget;
  readonly #createConnection = (): Socket => this.#socket;
  #busy = false;
  #usableUntil = Infinity;

  /** `onHangUp` is called if the server closes the socket between requests, without having said that it would. */
  constructor(socket: Socket, target: HttpTarget, onHangUp: () => void) {
    this.#socket = socket;
    this.#target = target;
    const ifIdle = (): void => {
      if (this.#busy || this.#usableUntil === 0) return;
      this.close();
      onHangUp();
    };
    socket.on('data', ifIdle).on('end', ifIdle).on('error', ifIdle).on('close', ifIdle);
  }

  /** Whether this socket can still be trusted with a request of this size. */
  canTake(bytes: number): boolean {
    if (this.#busy || !this.#socket.writable || isTooWorn(this.#socket.bytesWritten, bytes)) return false;
    return this.#usableUntil === Infinity || now() < this.#usableUntil;
  }

  /** `headers` has names and values in turn. Rejects with `CONNECTION_LOST` or `PROTOCOL_ERROR`. */
  post(headers: string[], body: Buffer): Promise<HttpResponse> {
    const { host, port, path, secure, maxMessageBytes } = this.#target;
    this.#busy = true;
    return new Promise((resolve, reject) => {
      const fail = (cause: unknown): void => {
        this.close();
        reject(this.#explain(cause));
      };
      const createConnection = this.#createConnection;
      const options = {
        method: 'POST',
        host,
        port,
        path,
        headers: headers as OutgoingHttpHeaders & string[],
        createConnection,
      };
      const request = (secure ? httpsRequest : httpRequest)(options, (head) => {
        const chunks: Buffer[] = [];
        let length = 0;
        head.on('error', fail).on('data', (chunk: Buffer) => {
          chunks.push(chunk);
          length += chunk.length;
          if (length > maxMessageBytes) fail(new RangeError(`it is over maxMessageBytes (${maxMessageBytes})`));
        });
        head.on('end', () => {
          this.#busy = false;
          if (request.shouldKeepAlive && request.writableFinished) this.#keepAlive(head);
          else this.close();
          resolve({ head, body: chunks.length === 1 ? (chunks[0] as Buffer) : Buffer.concat(chunks, length) });
        });
      });
      // Without an agent, Node would close the socket after one response.
      request.shouldKeepAlive = true;
      request.on('error', fail).end(body);
    });
  }

  close(): void {
    this.#usableUntil = 0;
    this.#socket.destroy();
  }

  #keepAlive({ headers }: IncomingMessage): void {
    const seconds = /timeout=(\d+)/.exec(String(headers['keep-alive'] ?? ''))?.[1];
    if (seconds !== undefined) this.#usableUntil = now() + Number(seconds) * 1000 - KEEP_ALIVE_MARGIN_MS;
  }

  /** The parser's errors are not passed on as causes: they hold the response, cookies and all. */
  #explain(cause: unknown): MillpondError {
    const { node } = this.#target;
    const isMalformed = String((cause as NodeJS.ErrnoException).code).startsWith('HPE_');
    if (isMalformed || cause instanceof RangeError) {
      const why = isMalformed ? `it is not HTTP (${messageOf(cause)}); check transport and tls` : messageOf(cause);
      return new MillpondError('PROTOCOL_ERROR', `bad reply from ${node}: ${why}`, { mayHaveRun: true });
    }
    const message = `lost the connection to ${node}: ${messageOf(cause)}`;
    return new MillpondError('CONNECTION_LOST', message, { cause, mayHaveRun: true });
  }
}

import { hasCode, MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { later } from '../../base/time.js';
import type { ThriftConnection } from '../connection/types.js';
import type { Codec } from '../messages/codec.js';
import { bareMethod } from '../messages/declared.js';
import type { ThriftSettings } from '../options.js';
import type { SessionConnection, SessionHooks } from './types.js';

/** No call is on a connection that is being pinged, so any id will do. */
const PING_ID = 0;
/** The share of `destroyTimeoutMs` that the `close` hook gets, so that the socket is closed in time whatever it does. */
const CLOSE_SHARE = 0.9;

/** What the user keeps on one connection, such as a login, and how that connection is proved to work. */
export class Session {
  /** What `open` gave. */
  state: unknown = undefined;
  readonly #connection: ThriftConnection;
  readonly #handle: SessionConnection;
  readonly #codec: Codec;
  readonly #settings: ThriftSettings;
  /** Those that opened it also close it, whatever a reload has changed since. */
  readonly #hooks: SessionHooks<unknown> | undefined;

  constructor(connection: ThriftConnection, handle: SessionConnection, codec: Codec, settings: ThriftSettings) {
    this.#connection = connection;
    this.#handle = handle;
    this.#codec = codec;
    this.#settings = settings;
    this.#hooks = settings.session;
  }

  /** Runs `open`, and proves that a Thrift server is there. A failure closes the connection. */
  async open(): Promise<void> {
    let isOpen = false;
    try {
      this.state = await this.#hooks?.open?.(this.#handle);
      isOpen = true;
      await this.#prove();
    } catch (error) {
      await (isOpen ? this.close() : this.#connection.close()).catch(() => {});
      throw error;
    }
  }

  async validate(): Promise<boolean> {
    if (!(await this.#connection.validate())) return false;
    await this.#prove();
    return true;
  }

  async close(): Promise<void> {
    const connection = this.#connection;
    const hooks = this.#hooks;
    // Behind an unanswered call, the hook would only wait.
    if (hooks?.close === undefined || connection.failure !== undefined || connection.inFlight > 0) {
      return connection.close();
    }
    const timer = later(this.#settings.pool.destroyTimeoutMs * CLOSE_SHARE, () => void connection.close());
    try {
      await hooks.close(this.#handle, this.state);
    } finally {
      clearTimeout(timer);
      await connection.close();
    }
  }

  async #prove(): Promise<void> {
    const { ping } = this.#settings;
    if (this.#hooks?.check === undefined) return ping === undefined ? undefined : this.#ping(ping);
    const verdict = await this.#hooks.check(this.#handle, this.state);
    if (!verdict && verdict !== undefined) throw new Error('session.check said that it is dead');
  }

  async #ping(name: string): Promise<void> {
    const connection = this.#connection;
    const method = bareMethod(name, this.#settings.multiplexedName);
    try {
      await connection.send({ method, id: PING_ID, bytes: this.#codec.encode(method, PING_ID, []), repeatable: true });
    } catch (cause) {
      if (!(hasCode(cause, 'SERVER_ERROR') && cause.serverCode === 'UNKNOWN_METHOD')) throw cause;
      const message = `ping: the server at ${connection.node} has no method ${quote(name)}`;
      throw new MillpondError('INVALID_OPTION', message, { cause, permanent: true });
    }
  }
}

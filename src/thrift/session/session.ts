import { later } from '../../base/time.js';
import type { ThriftConnection } from '../connection/types.js';
import type { ThriftSettings } from '../options.js';
import type { SessionConnection, SessionHooks } from './types.js';

/** The share of `destroyTimeoutMs` that the `close` hook gets, so that the socket is closed in time whatever it does. */
const CLOSE_SHARE = 0.9;

/** What the user keeps on one connection, such as a login, and how that connection is proved to work. */
export class Session {
  /** What `open` gave. */
  state: unknown = undefined;
  readonly #connection: ThriftConnection;
  readonly #handle: SessionConnection;
  readonly #settings: ThriftSettings;
  /** Those that opened it also close it, whatever a reload has changed since. */
  readonly #hooks: SessionHooks<unknown> | undefined;

  constructor(connection: ThriftConnection, handle: SessionConnection, settings: ThriftSettings) {
    this.#connection = connection;
    this.#handle = handle;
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
    if (this.#hooks?.check === undefined) return;
    const verdict = await this.#hooks.check(this.#handle, this.state);
    if (!verdict && verdict !== undefined) throw new Error('session.check said that it is dead');
  }
}

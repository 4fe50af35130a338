import { isDeepStrictEqual } from 'node:util';
import type { Listener, Meter } from '../base/events.js';
import type { Bounds } from '../pool/types.js';
import type { Pooled } from './connection.js';
import { plainCause } from './errors.js';
import type { Executor } from './executor.js';
import type { DriverSettings } from './options.js';
import type { Service, ServiceStats } from './types.js';

/** Any other option may shape a connection, as a password does. */
const KEEPS_CONNECTIONS = new Set(['nodes', 'masters', 'callTimeoutMs', 'maxQueuedBytes', 'maxInFlight', 'lazy']);

/** The methods that every driver's client shares. */
export class Driver<Connection extends Pooled> implements Service {
  readonly #executor: Executor<Connection>;

  constructor(executor: Executor<Connection>) {
    this.#executor = executor;
  }

  /** Starts the client unless it is lazy. One that cannot start is closed again. */
  static async open<D extends Service>(client: D, lazy: boolean): Promise<D> {
    try {
      if (!lazy) await client.start();
      return client;
    } catch (error) {
      await client.close({ timeoutMs: 0 });
      throw error;
    }
  }

  start(): Promise<void> {
    return this.#executor.cluster.start().catch((error) => Promise.reject(plainCause(error)));
  }

  stats(): ServiceStats {
    const { cluster, calls } = this.#executor;
    const stats = cluster.stats();
    // A call in the pool's queue is in both counts.
    const waiting = Math.max(stats.waiting, calls.waiting);
    const refused = stats.refused + calls.refused;
    return { ...stats, ...calls.totals, refused, waiting, queuedBytes: calls.heldBytes, closed: calls.closed };
  }

  subscribe(listener: Listener): () => void {
    return this.#executor.cluster.subscribe(listener);
  }

  measure(meter: Meter): () => void {
    return this.#executor.cluster.measure(meter);
  }

  watch(): () => void {
    return this.#executor.cluster.watch();
  }

  resize(bounds: Bounds): void {
    this.#executor.cluster.resize(bounds);
  }

  /** For `services.reload()`: takes on checked settings. Every part of a driver reads the one object that this changes. */
  reconfigure({ pool, ...given }: DriverSettings): void {
    const { settings } = this.#executor;
    const keys = [...new Set([...Object.keys(settings), ...Object.keys(given)])].filter((key) => key !== 'pool');
    const changed = keys.filter((key) => !isDeepStrictEqual(Reflect.get(settings, key), Reflect.get(given, key)));
    for (const key of changed) Reflect.set(settings, key, Reflect.get(given, key));
    this.reconfigured(changed);
    this.#executor.reconfigure(
      pool,
      changed.some((key) => !KEEPS_CONNECTIONS.has(key)),
    );
  }

  /** These settings have just changed. A driver brings up to date what it has derived from them, such as its nodes. */
  protected reconfigured(_keys: readonly string[]): void {}

  clear(): void {
    this.#executor.cluster.clear();
  }

  close(options?: { timeoutMs?: number }): Promise<void> {
    return this.#executor.close(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}

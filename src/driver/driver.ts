import type { Listener, Meter } from '../base/events.js';
import type { Bounds } from '../pool/types.js';
import type { Pooled } from './connection.js';
import { plainCause } from './errors.js';
import type { Executor } from './executor.js';
import type { Service, ServiceStats } from './types.js';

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
    return { ...stats, ...calls.totals, refused: stats.refused + calls.refused, waiting, queuedBytes: calls.heldBytes };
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

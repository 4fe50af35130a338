import type { AcquireOptions, CreateContext, Hooks, Lease, Managed, PoolStats } from '../pool/types.js';

export type KeyedHooks<T> = Hooks<T, CreateContext & { readonly key: string }>;

export interface KeyedAcquireOptions extends AcquireOptions {
  /** Whose connection it is. */
  key: string;
}

export interface KeyedBounds {
  /** For each key. */
  max?: number;
  maxTotal?: number;
}

/** Sums over the keys. `max` and `limit` are `maxTotal`. One key's outage is not the pool's, so it is never `down`. */
export interface KeyedStats extends PoolStats {
  /** Keys that have a connection or a caller. */
  keys: number;
}

/** A pool for each key, under one total. */
export interface KeyedPool<T> extends Managed<KeyedStats> {
  acquire(options: KeyedAcquireOptions): Promise<Lease<T>>;
  /** Borrows, runs `work`, and always ends the lease. If `work` throws, the connection is reset or closed. */
  use<R>(work: (value: T) => R | PromiseLike<R>, options: KeyedAcquireOptions): Promise<R>;
  resize(bounds: KeyedBounds): void;
  /** Retires the present connections of one key, or of all, without breaking leases. */
  clear(options?: { key?: string }): void;
}

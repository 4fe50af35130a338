import type { Listener, Meter } from '../base/events.js';
import type { CallOptions, Priority } from '../base/options.js';

/** What `create` is given. */
export interface CreateContext {
  /** Aborts if the connect times out or the pool closes first; never once `create` has succeeded. */
  readonly signal: AbortSignal;
  /** Says that the connection died. It is never lent again. */
  readonly evict: (cause?: unknown) => void;
  /** Like `evict`, for an ending that is routine, such as a server closing idle sockets: it is not counted as invalid. */
  readonly retire: () => void;
}

/** How a pool opens, checks and closes its connections. */
export interface Hooks<T, Context = CreateContext> {
  /** Opens a connection. An error with `permanent: true` is not retried. */
  create: (context: Context) => T | PromiseLike<T>;
  /** Closes one. Called exactly once for every value that `create` gave. */
  destroy?: ((value: T) => unknown) | undefined;
  /** A throw, a time-out or a falsy result other than `undefined` means dead. */
  validate?: ((value: T, context: { readonly signal: AbortSignal }) => unknown) | undefined;
  /** Cleans up after `use`'s work has thrown, as with a `ROLLBACK`. Unless it throws, times out or gives `false`, the connection is kept. */
  reset?: ((value: T, context: { readonly error: unknown; readonly signal: AbortSignal }) => unknown) | undefined;
}

export interface AcquireOptions extends CallOptions {
  /** Orders the queue, and never takes a lease away. Default `normal`. */
  priority?: Priority | undefined;
  /** Takes a whole connection, where `concurrency` would share it. */
  exclusive?: boolean | undefined;
}

/** One borrow. Ending it twice does nothing. */
export interface Lease<T> extends Disposable, AsyncDisposable {
  /** The connection. Throws `LEASE_ENDED` once the lease has ended. */
  readonly value: T;
  /** Gives the connection back for reuse. */
  release(): void;
  /** Gives the connection back to be closed. */
  destroy(): void;
}

export interface Bounds {
  min?: number;
  max?: number;
}

/** A pool's present figures, then its running totals. */
export interface PoolStats {
  name: string;
  /** Open connections: `idle` plus `active`. */
  size: number;
  idle: number;
  active: number;
  leases: number;
  /** Leases held now that have been reported as leaks. */
  overdue: number;
  waiting: number;
  creating: number;
  min: number;
  max: number;
  minIdle: number;
  maxIdle: number;
  /** How many connections may be in use: `max`, or what `autoSize` has found. */
  limit: number;
  /** Connects keep failing and no connection is left. */
  down: boolean;
  /** `close()` has been called. */
  closed: boolean;
  borrows: number;
  created: number;
  destroyed: number;
  invalid: number;
  timeouts: number;
  refused: number;
  connectFailures: number;
  leaks: number;
}

/** What pools, clusters and drivers have in common. */
export interface Managed<Stats extends PoolStats = PoolStats> extends AsyncDisposable {
  /** Opens the first connections, or rejects with `CONNECT_FAILED`. Optional: the first borrow also starts the pool. */
  start(): Promise<void>;
  stats(): Stats;
  /** Gives events, and returns the function that unsubscribes. */
  subscribe(listener: Listener): () => void;
  /** For monitors: measures wait, use, connect and call times until the returned function is called. */
  measure(meter: Meter): () => void;
  /** For monitors: keeps `down` true to life without traffic, by probing, until the returned function is called. */
  watch(): () => void;
  resize(bounds: Bounds): void;
  /** Retires all present connections, without breaking leases. */
  clear(): void;
  /** Refuses new callers, lets accepted ones finish for up to `timeoutMs` (10 s), then closes everything. */
  close(options?: { timeoutMs?: number }): Promise<void>;
}

/** A pool of connections of type `T`. */
export interface Pool<T, Options = AcquireOptions, Stats extends PoolStats = PoolStats> extends Managed<Stats> {
  acquire(options?: Options): Promise<Lease<T>>;
  /** Borrows, runs `work`, and always ends the lease. If `work` throws, the connection is reset or closed. */
  use<R>(work: (value: T) => R | PromiseLike<R>, options?: Options): Promise<R>;
}

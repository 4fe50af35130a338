import type { Lease } from '../../pool/types.js';
import type { ClientOptions, ThriftClient } from '../types.js';

/** One connection, as a session's hooks see it. */
export interface SessionConnection {
  /** The address of its server. */
  readonly node: string;
  /** A client whose calls go over this connection. */
  client<Module extends object>(module: Module, options?: ClientOptions): ThriftClient<Module>;
}

/** Hooks for what a server keeps on each connection, such as a login or a handle. */
export interface SessionHooks<State> {
  /** Runs on each new connection, within `pool.createTimeoutMs`. An error with `permanent: true` is not retried. */
  open?(connection: SessionConnection): State | PromiseLike<State>;
  /** Validates, in place of `ping`. A throw, a time-out or a falsy result other than `undefined` means dead. */
  check?(connection: SessionConnection, state: State): unknown;
  /** Runs before a connection that still works is closed. */
  close?(connection: SessionConnection, state: State): unknown;
}

export interface SessionLease<Client, State> extends Lease<Client> {
  /** What `session.open` gave for this connection. */
  readonly state: State;
}

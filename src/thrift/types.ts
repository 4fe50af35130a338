import type { CallOptions, Priority } from '../base/options.js';
import type { Nodes } from '../cluster/options.js';
import type { Service } from '../driver/types.js';
import type { ServiceDefinition } from './define.js';
import type { MethodOptions } from './options.js';
import type { SessionLease } from './session/types.js';

/** The options of one client. `timeoutMs` is each call's deadline; the others replace the service's. */
export interface ClientOptions extends CallOptions, MethodOptions {
  /** The calls' place in the queue. Default `normal`. */
  priority?: Priority | undefined;
}

// oxlint-disable-next-line typescript/no-explicit-any -- a module without typings can promise nothing more
type Untyped = any;

/** What may be passed where `T` is declared: an i64 may also be a bigint, a safe number or decimal text. */
export type Argument<T> = 0 extends 1 & T
  ? T
  : T extends { toOctetString: unknown }
    ? T | bigint | number | string
    : T extends Uint8Array
      ? Uint8Array | string
      : T extends readonly (infer Element)[]
        ? readonly Argument<Element>[]
        : T extends object
          ? { [Key in keyof T as T[Key] extends (...args: never) => unknown ? never : Key]: Argument<T[Key]> }
          : T;

/** Typings declare each method twice. The first has the result, and the second a callback. */
type Promised<Declared> = Declared extends { (...args: infer Args): infer Result; (...args: never): unknown }
  ? (...args: { [Index in keyof Args]: Argument<Args[Index]> }) => Promise<Awaited<Result>>
  : never;

type Methods<Instance> = '_reqs' extends keyof Instance
  ? // Inferred from JavaScript, which says nothing of arguments and results.
    {
      [Name in keyof Instance as `send_${Name & string}` extends keyof Instance ? Name : never]: UntypedMethod;
    } & Record<string, Untyped>
  : { [Name in keyof Instance]: Promised<Instance[Name]> };

type UntypedMethod = (...args: Untyped[]) => Promise<Untyped>;

/** The client for a service: its methods, each returning a promise. */
export type ThriftClient<Module> = 0 extends 1 & Module
  ? Untyped
  : Module extends ServiceDefinition<infer Declared>
    ? Declared
    : Module extends { Client: new (...args: never) => infer Instance } | (new (...args: never) => infer Instance)
      ? Methods<Instance>
      : Untyped;

/** A pool of connections to the nodes of one Thrift service. `State` is what its `session.open` gives. */
export interface ThriftService<State = unknown> extends Service {
  /** A client whose every call borrows and returns a connection. It opens nothing, and is cheap to make. */
  client<Module extends object>(module: Module, options?: ClientOptions): ThriftClient<Module>;
  /** A lease on a client that has one whole connection. `signal` and `timeoutMs` cover the wait, and then each call. */
  acquire<Module extends object>(
    module: Module,
    options?: ClientOptions,
  ): Promise<SessionLease<ThriftClient<Module>, State>>;
  /** Acquires, runs `work`, and always ends the lease. If `work` throws, the connection is closed. */
  use<Module extends object, Result>(
    module: Module,
    work: (client: ThriftClient<Module>, state: State) => Result | PromiseLike<Result>,
    options?: ClientOptions,
  ): Promise<Result>;
  /** Changes the nodes live. Removed ones finish the calls that they have. */
  setNodes(nodes: Nodes): void;
}

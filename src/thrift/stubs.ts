// The objects on which users call a service's methods.
import { MillpondError } from '../base/errors.js';
import { checkOptions, PRIORITIES } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import type { CallKind, Calls } from '../driver/calls.js';
import type { Int64Form } from './idl/schema.js';
import { interfaceOf, type Source, sourceOf } from './interface.js';
import type { Codec } from './messages/codec.js';
import type { Method } from './messages/method.js';
import { Invocation, type Route } from './routing/invocation.js';
import { METHOD_OPTIONS, type MethodOptions, type ThriftSettings } from './options.js';
import type { ClientOptions } from './types.js';

const CLIENT_OPTIONS: Table = {
  ...METHOD_OPTIONS,
  timeoutMs: { kind: 'number', min: 0, help: "Each call's deadline" },
  priority: { kind: 'choice', choices: PRIORITIES, help: "The calls' place in the queue" },
  signal: { kind: 'any', help: 'Aborts the calls' },
};

const CALL_KEYS = ['priority'];

/** Any name may be a method's, so a client keeps its state under a symbol. */
const BINDING = Symbol('binding');

/** What a client's calls share. */
export interface Binding {
  readonly Client: ClientClass;
  readonly options: Pick<ClientOptions, 'signal' | 'timeoutMs' | 'priority'> | undefined;
  readonly idempotent: readonly string[] | undefined;
}

interface Bound {
  readonly [BINDING]: { readonly route: Route; readonly binding: Binding; readonly kind: CallKind };
}

type ClientClass = { new (route: Route, binding: Binding): object; readonly names: ReadonlySet<string> };

/** The common options need no table, which would cost a tenth of a call. */
function isPlain(options: ClientOptions): boolean {
  for (const key in options) if (key !== 'signal' && key !== 'timeoutMs') return false;
  return typeof options === 'object' && options !== null;
}

type Resolve = (value: unknown) => void;

/** A client with a method called `then` looks like a promise, and awaiting it would otherwise never end. */
function resolveAsPlain(client: object, resolve: Resolve): void {
  // oxlint-disable-next-line unicorn/no-thenable -- this hides one
  Object.defineProperty(client, 'then', { value: undefined, configurable: true });
  resolve(client);
  Reflect.deleteProperty(client, 'then');
}

/** Makes one service's clients, and accepts their calls. */
export class Clients {
  readonly #calls: Calls;
  readonly #codec: Codec;
  readonly #defaults: MethodOptions;
  readonly #int64: Int64Form | undefined;
  readonly #subject: string;
  readonly #classes = new WeakMap<Source, Map<string | undefined, ClientClass>>();
  #lastId = 0;

  constructor(calls: Calls, codec: Codec, { multiplexedName, idempotent, int64 }: ThriftSettings, subject: string) {
    this.#calls = calls;
    this.#codec = codec;
    this.#defaults = { multiplexedName, idempotent };
    this.#int64 = int64;
    this.#subject = subject;
  }

  /** Checks a module and a client's options. */
  bind(module: unknown, given: ClientOptions = {}): Binding {
    const own = isPlain(given) ? given : checkOptions<ClientOptions>(this.#subject, CLIENT_OPTIONS, given);
    const { signal, timeoutMs, priority, multiplexedName = this.#defaults.multiplexedName, idempotent } = own;
    const Client = this.#classFor(sourceOf(module), multiplexedName);
    const unknown = idempotent?.find((name) => !Client.names.has(name));
    if (unknown !== undefined) {
      const problem = `idempotent: there is no method ${quote(unknown)}${suggest(unknown, Client.names)}`;
      throw new MillpondError('INVALID_OPTION', `${this.#subject}: ${problem}`);
    }
    const options = (signal ?? timeoutMs ?? priority) === undefined ? undefined : { signal, timeoutMs, priority };
    return { Client, options, idempotent: idempotent ?? this.#defaults.idempotent };
  }

  #classFor(source: Source, multiplexedName: string | undefined): ClientClass {
    let byName = this.#classes.get(source);
    if (byName === undefined) this.#classes.set(source, (byName = new Map()));
    let Client = byName.get(multiplexedName);
    if (Client === undefined) byName.set(multiplexedName, (Client = this.#define(source, multiplexedName)));
    return Client;
  }

  #define(source: Source, multiplexedName: string | undefined): ClientClass {
    const { name: serviceName, methods } = interfaceOf(source, multiplexedName, this.#int64);
    const rpcService = multiplexedName ?? serviceName;
    class Client implements Bound {
      static readonly names = new Set(methods.keys());
      readonly [BINDING]: Bound[typeof BINDING];

      constructor(route: Route, binding: Binding) {
        this[BINDING] = { route, binding, kind: { keys: CALL_KEYS, leased: route.leased, rpcService } };
      }
    }
    const invoke = this.#invoke.bind(this);
    for (const [name, make] of methods) {
      let method: Method | undefined;
      function value(this: Bound, ...args: unknown[]): unknown {
        if (name === 'then' && typeof args[0] === 'function') return resolveAsPlain(this, args[0] as Resolve);
        return invoke(this, (method ??= make()), args);
      }
      Object.defineProperty(Client.prototype, name, { value, enumerable: true, writable: true, configurable: true });
    }
    return Client;
  }

  #invoke(client: Partial<Bound> | undefined, method: Method, args: unknown[]): Promise<unknown> {
    const bound = client?.[BINDING];
    // Numbered per service, so that a call keeps its bytes on whichever connection it goes.
    const id = (this.#lastId = (this.#lastId + 1) & 0x7fff_ffff);
    let bytes: Buffer;
    try {
      if (bound === undefined) {
        throw new MillpondError(
          'INVALID_OPTION',
          `${this.#subject}: call ${method.name} on its client, or bind it to one`,
        );
      }
      bound.route.check?.();
      bytes = this.#codec.encode(method, id, args);
    } catch (error) {
      return this.#calls.reject(method.name, undefined, error, bound?.kind);
    }
    const { route, binding, kind } = bound;
    const call = this.#calls.start(method.name, undefined, bytes.length, binding.options, kind);
    const idempotent = binding.idempotent?.includes(method.name) === true;
    if (!call.done) route.carry(new Invocation(call, method, id, bytes, idempotent));
    return call.promise;
  }
}

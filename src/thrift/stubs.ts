// The objects on which users call a service's methods.
import { MillpondError } from '../base/errors.js';
import { type CallOptions, checkOptions } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import type { Calls } from '../driver/calls.js';
import type { Codec } from './messages/codec.js';
import type { Route } from './routing/dispatcher.js';
import { clientClassOf, type GeneratedClass, Method, methodNames } from './messages/generated.js';
import { METHOD_OPTIONS, type MethodOptions } from './options.js';
import type { ClientOptions } from './types.js';

const CLIENT_OPTIONS: Table = {
  ...METHOD_OPTIONS,
  timeoutMs: { kind: 'number', min: 0, help: "Each call's deadline" },
  signal: { kind: 'any', help: 'Aborts the calls' },
};

/** Any name may be a method's, so a client keeps its state under a symbol. */
const BINDING = Symbol('binding');

/** What a client's calls share. */
export interface Binding {
  readonly Client: ClientClass;
  readonly options: CallOptions | undefined;
  readonly idempotent: readonly string[] | undefined;
}

interface Bound {
  readonly [BINDING]: { readonly route: Route; readonly binding: Binding };
}

type ClientClass = { new (route: Route, binding: Binding): object; readonly names: ReadonlySet<string> };

/** The common options need no table, which would cost a tenth of a call. */
function isPlain(options: ClientOptions): boolean {
  for (const key in options) if (key !== 'signal' && key !== 'timeoutMs') return false;
  return typeof options === 'object' && options !== null;
}

/** Makes one service's clients, and accepts their calls. */
export class Clients {
  readonly #calls: Calls;
  readonly #codec: Codec;
  readonly #defaults: MethodOptions;
  readonly #subject: string;
  readonly #classes = new WeakMap<GeneratedClass, Map<string | undefined, ClientClass>>();
  #lastId = 0;

  constructor(calls: Calls, codec: Codec, { multiplexedName, idempotent }: MethodOptions, subject: string) {
    this.#calls = calls;
    this.#codec = codec;
    this.#defaults = { multiplexedName, idempotent };
    this.#subject = subject;
  }

  /** Checks a module and a client's options. */
  bind(module: unknown, given: ClientOptions = {}): Binding {
    const own = isPlain(given) ? given : checkOptions<ClientOptions>(this.#subject, CLIENT_OPTIONS, given);
    const { signal, timeoutMs, multiplexedName = this.#defaults.multiplexedName, idempotent } = own;
    const Client = this.#classFor(clientClassOf(module), multiplexedName);
    const unknown = idempotent?.find((name) => !Client.names.has(name));
    if (unknown !== undefined) {
      const problem = `idempotent: there is no method ${quote(unknown)}${suggest(unknown, Client.names)}`;
      throw new MillpondError('INVALID_OPTION', `${this.#subject}: ${problem}`);
    }
    const options = signal === undefined && timeoutMs === undefined ? undefined : { signal, timeoutMs };
    return { Client, options, idempotent: idempotent ?? this.#defaults.idempotent };
  }

  #classFor(Generated: GeneratedClass, multiplexedName: string | undefined): ClientClass {
    let byName = this.#classes.get(Generated);
    if (byName === undefined) this.#classes.set(Generated, (byName = new Map()));
    let Client = byName.get(multiplexedName);
    if (Client === undefined) byName.set(multiplexedName, (Client = this.#define(Generated, multiplexedName)));
    return Client;
  }

  #define(Generated: GeneratedClass, multiplexedName: string | undefined): ClientClass {
    class Client implements Bound {
      static readonly names = new Set(methodNames(Generated));
      readonly [BINDING]: Bound[typeof BINDING];

      constructor(route: Route, binding: Binding) {
        this[BINDING] = { route, binding };
      }
    }
    const invoke = this.#invoke.bind(this);
    for (const name of Client.names) {
      let method: Method | undefined;
      (Client.prototype as unknown as Record<string, unknown>)[name] = function (this: Bound, ...args: unknown[]) {
        return invoke(this, (method ??= new Method(Generated, name, multiplexedName)), args);
      };
    }
    return Client;
  }

  #invoke(client: Partial<Bound> | undefined, method: Method, args: unknown[]): Promise<unknown> {
    try {
      const bound = client?.[BINDING];
      if (bound === undefined) {
        throw new MillpondError(
          'INVALID_OPTION',
          `${this.#subject}: call ${method.name} on its client, or bind it to one`,
        );
      }
      const { route, binding } = bound;
      route.check?.();
      // Numbered per service, so that a call keeps its bytes on whichever connection it goes.
      const id = (this.#lastId = (this.#lastId + 1) & 0x7fff_ffff);
      const bytes = this.#encode(method, id, args);
      const call = this.#calls.start(method.name, undefined, bytes.length, binding.options, route.leased);
      route.carry({ call, method, id, bytes, idempotent: binding.idempotent?.includes(method.name) === true });
      return call.promise;
    } catch (error) {
      return Promise.reject(error);
    }
  }

  #encode(method: Method, id: number, args: unknown[]): Buffer {
    try {
      return this.#codec.encode(method, id, args);
    } catch (error) {
      this.#calls.failed(method.name, error);
      throw error;
    }
  }
}

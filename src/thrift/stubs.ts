// The objects on which users call a service's methods.
import { MillpondError } from '../base/errors.js';
import { checkOptions, PRIORITIES } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { quote, suggest } from '../base/text.js';
import type { CallKind, Calls } from '../driver/calls.js';
import type { Codec } from './messages/codec.js';
import { Invocation, type Route } from './routing/invocation.js';
import { clientClassOf, type GeneratedClass, Method, methodNames } from './messages/generated.js';
import { METHOD_OPTIONS, type MethodOptions } from './options.js';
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
    const { signal, timeoutMs, priority, multiplexedName = this.#defaults.multiplexedName, idempotent } = own;
    const Client = this.#classFor(clientClassOf(module), multiplexedName);
    const unknown = idempotent?.find((name) => !Client.names.has(name));
    if (unknown !== undefined) {
      const problem = `idempotent: there is no method ${quote(unknown)}${suggest(unknown, Client.names)}`;
      throw new MillpondError('INVALID_OPTION', `${this.#subject}: ${problem}`);
    }
    const options = (signal ?? timeoutMs ?? priority) === undefined ? undefined : { signal, timeoutMs, priority };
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
    const rpcService = multiplexedName ?? (Generated.name.replace(/Client$/, '') || undefined);
    class Client implements Bound {
      static readonly names = new Set(methodNames(Generated));
      readonly [BINDING]: Bound[typeof BINDING];

      constructor(route: Route, binding: Binding) {
        this[BINDING] = { route, binding, kind: { keys: CALL_KEYS, leased: route.leased, rpcService } };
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

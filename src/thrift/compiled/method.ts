// Drives the `send_` and `recv_` methods of a compiler's client, which are alike in every flavour of its output.
import type { Int64Form } from '../idl/schema.js';
import { Method, type Outcome } from '../messages/method.js';
import { EXCEPTION } from '../wire/kinds.js';
import { Mismatch } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';
import { InputProtocol } from './input.js';
import { OutputProtocol } from './output.js';

export type CompiledClass = new (output: unknown, protocol: unknown) => object;

type Stub = Record<string, unknown>;
type StubMethod = (this: Stub, ...args: readonly unknown[]) => unknown;

/** Generated code wraps its transport in a new protocol for each call. Our protocol is both. */
function sameProtocol(protocol: unknown): unknown {
  return protocol;
}

/** The client class of a compiler's module, however that was imported. */
export function compiledClassOf(module: unknown): CompiledClass | undefined {
  const { Client, default: inner } = (module ?? {}) as { Client?: unknown; default?: { Client?: unknown } };
  const found = Client ?? inner?.Client ?? module;
  return typeof found === 'function' && typeof found.prototype?.seqid === 'function'
    ? (found as CompiledClass)
    : undefined;
}

/** The names of a service's methods, inherited ones included. */
export function methodNames({ prototype }: CompiledClass): string[] {
  const all = new Set<string>();
  for (let owner = prototype; owner !== null; owner = Object.getPrototypeOf(owner)) {
    for (const name of Object.getOwnPropertyNames(owner)) all.add(name);
  }
  return [...all].filter((name) => all.has(`send_${name}`));
}

/**
 * The names of a method's parameters. A `send_` method first gathers them into an object literal,
 * `{ a: a, b: b }`, whose keys even a minifier keeps. Nothing else in a module says which argument is which field.
 */
function parameterNames(send: StubMethod): string[] {
  const literal = /\{([\w$\s:,'"]+)\}/.exec(String(send))?.[1];
  return literal?.split(',').map((property) => /\w+/.exec(property)?.[0] ?? '') ?? [];
}

export class CompiledMethod extends Method {
  readonly #stub: Stub;
  readonly #send: StubMethod;
  readonly #parameters: readonly string[];
  readonly #receive: StubMethod | undefined;
  readonly #int64: Int64Form | undefined;
  /** What generated code last handed to its callback. */
  #answer: { error: unknown; result: unknown } | undefined;

  constructor(Client: CompiledClass, name: string, multiplexedName: string | undefined, int64: Int64Form | undefined) {
    const stub = new Client(undefined, sameProtocol) as Stub;
    const receive = stub[`recv_${name}`] as StubMethod | undefined;
    super(name, multiplexedName, receive === undefined);
    // Generated code deletes a callback once used. An inherited one survives that, so one serves every call.
    stub._reqs = Object.create({ reply: (error: unknown, result: unknown) => (this.#answer = { error, result }) });
    this.#stub = stub;
    this.#send = stub[`send_${name}`] as StubMethod;
    this.#parameters = parameterNames(this.#send);
    this.#receive = receive;
    this.#int64 = int64;
  }

  write(writer: Writer, args: readonly unknown[]): void {
    if (args.some((arg) => typeof arg === 'function'))
      throw new Mismatch('methods return promises, and take no callback');
    const output = new OutputProtocol(writer, this.#parameters, args);
    const stub = this.#stub;
    // A getter on an argument may be making this call inside another.
    const outer = stub.output;
    stub.output = output;
    try {
      this.#send.apply(stub, args as unknown[]);
    } catch (error) {
      throw error instanceof Mismatch ? output.locate(error) : error;
    } finally {
      stub.output = outer;
    }
  }

  read(reader: Reader): Outcome {
    const input = new InputProtocol(reader, this.#int64);
    try {
      this.#receive?.call(this.#stub, input, reader.messageType, 'reply');
    } catch (error) {
      if (error instanceof Mismatch && input.place !== undefined) error.message = `${input.place}: ${error.message}`;
      throw error;
    }
    const answer = this.#answer;
    this.#answer = undefined;
    if (answer === undefined) throw new Error('the generated client made nothing of it');
    const { error, result } = answer;
    if (reader.messageType === EXCEPTION) return { kind: 'failure', value: error as { type: number } };
    if (error && typeof error !== 'string') return { kind: 'exception', value: error };
    // Generated code takes an exception that it does not know for the success of a void method.
    const isMissing = error || (result === undefined && input.unknownException !== undefined);
    return isMissing ? { kind: 'missing', value: input.unknownException } : { kind: 'result', value: result };
  }
}

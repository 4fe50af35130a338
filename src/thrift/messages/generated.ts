// Drives the `send_` and `recv_` methods of a generated client, which are alike in every flavour of output.
import { MillpondError } from '../../base/errors.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';

export type GeneratedClass = new (output: unknown, protocol: unknown) => object;

type Stub = Record<string, unknown>;
type StubMethod = (this: Stub, ...args: unknown[]) => unknown;

export interface Outcome {
  /** A generated exception, or text if the reply held nothing. */
  error: unknown;
  result: unknown;
}

/** Generated code wraps its transport in a new protocol for each call. Our writer is both. */
function sameProtocol(writer: unknown): unknown {
  return writer;
}

/** The client class of a generated module, however that was imported. */
export function clientClassOf(module: unknown): GeneratedClass {
  const { Client, default: inner } = (module ?? {}) as { Client?: unknown; default?: { Client?: unknown } };
  const found = Client ?? inner?.Client ?? module;
  if (typeof found === 'function' && found.prototype !== undefined) return found as GeneratedClass;
  throw notGenerated();
}

function notGenerated(): MillpondError {
  const message = 'expected the module of a service, as `thrift --gen js:node` wrote it (the one that exports Client)';
  return new MillpondError('INVALID_OPTION', message);
}

/** The names of a service's methods, inherited ones included. */
export function methodNames({ prototype }: GeneratedClass): string[] {
  const all = new Set<string>();
  for (let owner = prototype; owner !== null; owner = Object.getPrototypeOf(owner)) {
    for (const name of Object.getOwnPropertyNames(owner)) all.add(name);
  }
  const names = [...all].filter((name) => all.has(`send_${name}`));
  if (names.length === 0 && !all.has('seqid')) throw notGenerated();
  return names;
}

/** One method of a generated client. */
export class Method {
  readonly name: string;
  readonly bareName: Buffer;
  /** With the service's name in front, if it is multiplexed. */
  readonly wireName: Buffer;
  readonly oneway: boolean;
  readonly #stub: Stub;
  readonly #send: StubMethod;
  readonly #receive: StubMethod | undefined;
  #outcome: Outcome | undefined;

  constructor(Client: GeneratedClass, name: string, multiplexedName: string | undefined) {
    const stub = new Client(undefined, sameProtocol) as Stub;
    // Generated code deletes a callback once used. An inherited one survives that, so one serves every call.
    stub._reqs = Object.create({
      reply: (error: unknown, result: unknown) => (this.#outcome = { error, result }),
    });
    this.name = name;
    this.bareName = Buffer.from(name);
    this.wireName = multiplexedName === undefined ? this.bareName : Buffer.from(`${multiplexedName}:${name}`);
    this.#stub = stub;
    this.#send = stub[`send_${name}`] as StubMethod;
    this.#receive = stub[`recv_${name}`] as StubMethod | undefined;
    this.oneway = this.#receive === undefined;
  }

  write(writer: Writer, args: unknown[]): void {
    this.#stub.output = writer;
    this.#send.apply(this.#stub, args);
  }

  read(reader: Reader): Outcome {
    this.#receive?.call(this.#stub, reader, reader.messageType, 'reply');
    const outcome = this.#outcome;
    this.#outcome = undefined;
    if (outcome === undefined) throw new Error('the generated client made nothing of it');
    return outcome;
  }
}

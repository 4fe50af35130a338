// The two kinds of thing that `client`, `use` and `acquire` take, seen as one.
import { MillpondError } from '../base/errors.js';
import { type CompiledClass, CompiledMethod, compiledClassOf, methodNames } from './compiled/method.js';
import { DeclaredService } from './define.js';
import type { Int64Form } from './idl/schema.js';
import type { Method } from './messages/method.js';

/** A service from a .thrift file, or the client class of a compiler's module. */
export type Source = DeclaredService | CompiledClass;

export interface ServiceInterface {
  readonly name: string | undefined;
  /** How to make each method, by name. A program calls few of a large service's, so they are made on first use. */
  readonly methods: ReadonlyMap<string, () => Method>;
}

export function sourceOf(module: unknown): Source {
  const source = module instanceof DeclaredService ? module : compiledClassOf(module);
  if (source !== undefined) return source;
  const kinds =
    'one from loadThrift or `millpond generate`, or the module with a Client that `thrift --gen js:node` wrote';
  throw new MillpondError('INVALID_OPTION', `expected a service: ${kinds}`);
}

/** `int64` is for compilers' modules. A service from a .thrift file has its own, which its types rely on. */
export function interfaceOf(
  source: Source,
  multiplexedName: string | undefined,
  int64: Int64Form | undefined,
): ServiceInterface {
  if (source instanceof DeclaredService) return { name: source.name, methods: source.methods(multiplexedName) };
  const methods = new Map<string, () => Method>();
  for (const name of methodNames(source))
    methods.set(name, () => new CompiledMethod(source, name, multiplexedName, int64));
  return { name: source.name.replace(/Client$/, '') || undefined, methods };
}

// From a schema to what users hold: services, exception classes, enums and constants.
import { MillpondError } from '../base/errors.js';
import { type Definition, SCHEMA_VERSION, type Schema, type Service } from './idl/schema.js';
import { DeclaredMethod } from './messages/declared.js';
import type { Method } from './messages/method.js';
import { Codecs } from './values/codecs.js';

declare const METHODS: unique symbol;

/** A service of a .thrift file, to be given to `client`, `use` or `acquire`. `Methods` is the type of its clients. */
export interface ServiceDefinition<Methods> {
  readonly name: string;
  readonly [METHODS]: Methods;
}

// oxlint-disable-next-line typescript/no-explicit-any -- only `millpond generate` can know the names and their types
export type ThriftModule = Record<string, any>;

export class DeclaredService {
  readonly name: string;
  readonly #service: Service;
  readonly #codecs: Codecs;

  constructor(service: Service, codecs: Codecs) {
    this.name = service.name;
    this.#service = service;
    this.#codecs = codecs;
  }

  /** How to make each method, by name. */
  methods(multiplexedName: string | undefined): Map<string, () => Method> {
    const signatures = [...this.#codecs.catalog.methodsOf(this.#service)];
    return new Map(
      signatures.map(([name, signature]) => [name, () => new DeclaredMethod(signature, this.#codecs, multiplexedName)]),
    );
  }
}

/** Gives undefined for what is only a type. */
function exportOf(definition: Definition, codecs: Codecs): unknown {
  switch (definition.kind) {
    case 'service':
      return new DeclaredService(definition, codecs);
    case 'exception':
      return codecs.exceptionClass(definition);
    case 'enum':
      return Object.freeze(Object.fromEntries(definition.members.map(({ name, value }) => [name, value])));
    case 'const':
      return codecs.valueOf(definition.type, definition.value);
    default:
      return undefined;
  }
}

export function moduleOf(schema: Schema): ThriftModule {
  const codecs = new Codecs(schema);
  const files = new Map([undefined, ...schema.includes].map((file) => [file, [] as [string, unknown][]]));
  for (const definition of schema.definitions) {
    const value = exportOf(definition, codecs);
    if (value !== undefined) files.get(definition.file)?.push([definition.name, value]);
  }
  const exportsOf = (file?: string): ThriftModule => Object.fromEntries(files.get(file) ?? []);
  return { ...exportsOf(), $includes: Object.fromEntries(schema.includes.map((file) => [file, exportsOf(file)])) };
}

/** The one function that a module from `millpond generate` calls. It is not meant to be called by hand. */
export function defineThrift(schema: { readonly version: number; readonly [key: string]: unknown }): ThriftModule {
  if (isSchema(schema)) return moduleOf(schema);
  const versions = `is in format ${schema?.version}, and this release of millpond reads format ${SCHEMA_VERSION}`;
  throw new MillpondError(
    'INVALID_OPTION',
    `a generated Thrift module ${versions}: upgrade millpond, or generate it again`,
  );
}

function isSchema(schema: { readonly version: number } | undefined): schema is Schema {
  return schema?.version === SCHEMA_VERSION;
}

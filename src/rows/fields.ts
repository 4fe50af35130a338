/** On the copy of an object: the names that count only if they are columns. */
const OPTIONAL = Symbol('optional fields');

type Fields = Record<string, unknown> & { [OPTIONAL]?: ReadonlySet<string> };

/** Stands for the value of a getter that threw, which matters only if the getter is a column. */
export class Unreadable {
  readonly error: unknown;

  constructor(error: unknown) {
    this.error = error;
  }

  /** So that it is not taken for an object of fields. */
  get [Symbol.toStringTag](): string {
    return 'Unreadable';
  }
}

/** An object of named fields, as opposed to a value that happens to be an object. */
export function isFields(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && Object.prototype.toString.call(value) === '[object Object]';
}

/** Whether a field that `readFields` found may be passed over when no column has its name. */
export function isOptional(fields: object, name: string): boolean {
  return (fields as Fields)[OPTIONAL]?.has(name) === true;
}

const gettersByPrototype = new WeakMap<object, string[]>();

function gettersOf(prototype: object | null): string[] {
  if (prototype === null) return [];
  let names = gettersByPrototype.get(prototype);
  if (names === undefined) {
    const own = Object.entries(Object.getOwnPropertyDescriptors(prototype));
    names = own.filter(([name, about]) => about.get !== undefined && name !== '__proto__').map(([name]) => name);
    gettersByPrototype.set(prototype, (names = [...names, ...gettersOf(Object.getPrototypeOf(prototype))]));
  }
  return names;
}

function readGetter(object: object, name: string): unknown {
  try {
    const value = (object as Fields)[name];
    // Its owner never asked for this promise, and so will not handle its failure.
    if (value instanceof Promise) value.catch(() => {});
    return value;
  } catch (error) {
    return new Unreadable(error);
  }
}

/**
 * Any object's fields as a plain object, getters and hidden properties included. A class has those for other ends too, so
 * they are optional, and so is the `_name` behind a getter `name`.
 */
export function readFields(object: object): Record<string, unknown> {
  const getters = gettersOf(Object.getPrototypeOf(object));
  const optional = new Set([...getters, ...Object.getOwnPropertyNames(object)]);
  const entries: [string, unknown][] = [];
  for (const name in object) {
    if (name.startsWith('_') && getters.includes(name.slice(1))) continue;
    optional.delete(name);
    entries.push([name, (object as Fields)[name]]);
  }
  for (const name of optional) entries.push([name, readGetter(object, name)]);
  const fields: Fields = Object.fromEntries(entries);
  if (optional.size > 0) Object.defineProperty(fields, OPTIONAL, { value: optional });
  return fields;
}

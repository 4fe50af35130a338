// Any text may name a field or be a key, even where every object already has a property of that name.

/** Assignment to `__proto__` would change the prototype. */
export function setProperty(target: Record<string, unknown>, key: string, value: unknown): void {
  if (key !== '__proto__') target[key] = value;
  else Object.defineProperty(target, key, { value, enumerable: true, writable: true, configurable: true });
}

/** A property that is the object's own or comes from its class's getter, and not one such as `toString`. */
export function ownOrGetter(source: Record<string, unknown>, key: string): unknown {
  if (Object.hasOwn(source, key)) return source[key];
  for (let owner = Object.getPrototypeOf(source); owner !== null; owner = Object.getPrototypeOf(owner)) {
    const isRoot = Object.getPrototypeOf(owner) === null;
    if (!isRoot && Object.getOwnPropertyDescriptor(owner, key)?.get !== undefined) return source[key];
  }
  return undefined;
}

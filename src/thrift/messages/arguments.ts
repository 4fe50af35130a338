// Mistakes in a call's arguments that generated code would pass over in silence.

function refuseCollection(value: object): void {
  if (value instanceof Set || value instanceof Map) {
    throw new TypeError('generated code takes an array for a set, and a plain object for a map');
  }
}

export function checkArguments(args: unknown[]): void {
  for (const arg of args) {
    if (typeof arg === 'function') throw new TypeError('methods return promises, and take no callback');
    if (typeof arg === 'object' && arg !== null) refuseCollection(arg);
  }
}

/**
 * Generated code writes a Set or a Map as an empty container, so a message that has one needs this deeper look.
 * Each object that was sent took at least a byte, which bounds the search where other properties lead on for ever.
 */
export function checkNested(args: unknown[], messageBytes: number): void {
  const found: object[] = [args];
  for (let next = 0; next < found.length && found.length <= messageBytes; next++) {
    const holder = found[next] as object;
    for (const value of Array.isArray(holder) ? holder : Object.values(holder)) {
      if (typeof value !== 'object' || value === null || ArrayBuffer.isView(value)) continue;
      refuseCollection(value);
      found.push(value);
    }
  }
}

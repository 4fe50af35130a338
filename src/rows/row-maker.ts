import type { Row } from './types.js';

/** Reads one column of the row that `source` and `at` locate. */
export type FieldReader<Source> = (source: Source, at: number) => unknown;

/**
 * Compiles the function that builds a row as one object literal, calling the readers in order. That is several times
 * faster than adding properties in a loop. Names enter the code only as JSON strings. Keep the result: compiling is slow.
 */
export function rowMaker<Source>(
  names: readonly string[],
  readers: readonly FieldReader<Source>[],
): (source: Source, at: number) => Row {
  // Written plainly, `__proto__` would set the prototype.
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  const fields = keys.map((key, index) => `${key}: read${index}(source, at)`);
  const parameters = readers.map((_, index) => `read${index}`);
  // oxlint-disable-next-line typescript/no-implied-eval
  return new Function(...parameters, `return (source, at) => ({ ${fields.join(', ')} })`)(...readers);
}

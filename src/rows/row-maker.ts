import type { Row } from './types.js';

/** Reads one column of the row that `source` and `at` locate. */
export type FieldReader<Source> = (source: Source, at: number) => unknown;

/**
 * Compiles the function that builds a row as one object literal, calling the readers in order. That is several times
 * faster than adding properties in a loop. Names enter the code only as JSON strings. Keep the result: compiling is slow.
 * `expression` gives the code of a field from its reader's name, for stores that can work out offsets and nulls ahead.
 */
export function rowMaker<Source>(
  names: readonly string[],
  readers: readonly FieldReader<Source>[] | readonly FieldReader<never>[],
  expression: (reader: string, index: number) => string = (reader) => `${reader}(source, at)`,
): (source: Source, at: number) => Row {
  // Written plainly, `__proto__` would set the prototype.
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  const fields = keys.map((key, index) => `${key}: ${expression(`read${index}`, index)}`);
  const constants = readers.map((_, index) => `const read${index} = readers[${index}];`);
  // oxlint-disable-next-line typescript/no-implied-eval
  return new Function('readers', `${constants.join('')} return (source, at) => ({ ${fields.join(', ')} })`)(readers);
}

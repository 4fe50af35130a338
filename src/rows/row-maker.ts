import { compile } from '../base/compile.js';
import type { Row } from './types.js';

/** Reads one column of the row that `source` and `at` locate. */
export type FieldReader<Source> = (source: Source, at: number) => unknown;

/** Where a column lies in a row of fixed width. Positions count from the row's start, in the source's `view`. */
export interface Place {
  readonly offset: number;
  /** Its reader is given the source's `view` in place of the source. */
  readonly readsView: boolean;
  /** The bit that is set when it is null, if it can be. */
  readonly nullFlag?: { readonly offset: number; readonly mask: number } | undefined;
}

type Viewed = { view: DataView };

function fieldCode(reader: string, place: Place | undefined): string {
  if (place === undefined) return `${reader}(source, at)`;
  const { offset, readsView, nullFlag } = place;
  const value = `${reader}(${readsView ? 'source.view' : 'source'}, at + ${offset})`;
  return nullFlag ? `source.view.getUint8(at + ${nullFlag.offset}) & ${nullFlag.mask} ? null : ${value}` : value;
}

function fieldValue(read: FieldReader<unknown>, place: Place | undefined, source: unknown, at: number): unknown {
  if (place === undefined) return read(source, at);
  const { offset, readsView, nullFlag } = place;
  const { view } = source as Viewed;
  if (nullFlag && view.getUint8(at + nullFlag.offset) & nullFlag.mask) return null;
  return read(readsView ? view : source, at + offset);
}

/**
 * Makes the function that builds a row, calling the readers in order. Where it can, it compiles one object literal, which is
 * several times faster than adding properties in a loop. Keep the result: compiling is slow.
 */
export function rowMaker<Source>(
  names: readonly string[],
  readers: readonly FieldReader<Source>[] | readonly FieldReader<never>[],
  places: readonly (Place | undefined)[] = [],
): (source: Source, at: number) => Row {
  // Written plainly, `__proto__` would set the prototype.
  const keys = names.map((name) => (name === '__proto__' ? '["__proto__"]' : JSON.stringify(name)));
  const fields = keys.map((key, index) => `${key}: ${fieldCode(`read${index}`, places[index])}`);
  const scope = Object.fromEntries(readers.map((read, index) => [`read${index}`, read]));
  const interpret = (source: Source, at: number): Row =>
    Object.fromEntries(
      names.map((name, index) => [name, fieldValue(readers[index] as FieldReader<unknown>, places[index], source, at)]),
    );
  return compile(`return (source, at) => ({ ${fields.join(', ')} })`, scope) ?? interpret;
}

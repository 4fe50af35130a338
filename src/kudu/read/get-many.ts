import { branchAll } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import { isFields } from '../../rows/fields.js';
import { snapshot } from '../../rows/snapshot.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import type { Table } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import type { KuduColumn } from '../wire/cells.js';
import { keyText } from '../wire/keys.js';
import { LookUp } from './look-up.js';
import { search } from './search.js';

/**
 * A server reads a list of keys by scanning from its least to its greatest. Passing over this many rows costs it about as
 * much as a look-up, so only keys that are nearer than that are asked for together.
 */
const NEAR = 512n;
const LONGEST_RUN = 2000;
/** A run of a few keys would be a request to each of as many tablets anyway. */
const SHORTEST_RUN = 4;
const READS_AT_ONCE = 256;

/** About what `getMany` takes in memory beside its keys: some for each, and more for each read that it has under way. */
export function getManyBytes(keyCount: number): number {
  return keyCount * 400 + Math.min(keyCount, READS_AT_ONCE) * 2500;
}

/** One of the distinct keys that were asked for. */
interface WantedKey {
  readonly key: unknown;
  readonly cells: Cell[];
  /** Where it stands among the keys. */
  readonly places: number[];
}

/** Whether two keys differ only in their last column, an integer of some kind, and little in that. */
function areNear(lower: Cell[], higher: Cell[], { layout, keyIndexes }: Table): boolean {
  const last = lower.length - 1;
  if ((layout.columns[last] as KuduColumn).width === 0) return false;
  const prefixOf = (cells: Cell[]): string => keyText(layout.columns, keyIndexes, cells.slice(0, last));
  if (BigInt(higher[last] as number) - BigInt(lower[last] as number) > NEAR) return false;
  return last === 0 || prefixOf(lower) === prefixOf(higher);
}

/** Divides the keys into runs, each of which is one read. */
function runsOf(table: Table, byKey: Map<string, WantedKey>): WantedKey[][] {
  const runs: WantedKey[][] = [];
  for (const text of [...byKey.keys()].sort()) {
    const wanted = byKey.get(text) as WantedKey;
    const run = runs.at(-1);
    if (run && run.length < LONGEST_RUN && areNear((run.at(-1) as WantedKey).cells, wanted.cells, table))
      run.push(wanted);
    else runs.push([wanted]);
  }
  return runs.flatMap((run) => (run.length < SHORTEST_RUN ? run.map((wanted) => [wanted]) : [run]));
}

function whereOf({ layout }: Table, run: WantedKey[]): Row {
  const names = layout.columns.slice(0, layout.keyCount).map(({ name }) => name);
  const valuesOf = (name: string, keys: WantedKey[]): unknown[] =>
    keys.map(({ key }) => (isFields(key) ? key[name] : key));
  return Object.fromEntries(
    names.map((name) => [name, { in: valuesOf(name, name === names.at(-1) ? run : run.slice(0, 1)) }]),
  );
}

async function readAll(
  tables: Tables,
  operation: Operation,
  table: Table,
  keys: unknown[],
): Promise<(Row | undefined)[]> {
  const { name, layout, keyIndexes } = table;
  const textOf = (cells: Cell[]): string => keyText(layout.columns, keyIndexes, cells);
  const byKey = new Map<string, WantedKey>();
  for (const [place, key] of keys.entries()) {
    const cells = layout.key(key);
    const text = textOf(cells);
    if (byKey.get(text)?.places.push(place) === undefined) byKey.set(text, { key, cells, places: [place] });
  }
  const found = keys.map((): Row | undefined => undefined);
  const put = (wanted: WantedKey | undefined, row: Row | undefined): void => {
    for (const [at, place] of wanted?.places.entries() ?? []) found[place] = at === 0 ? row : snapshot(row);
  };
  const read = async (run: WantedKey[], own: Operation): Promise<void> => {
    const [first] = run as [WantedKey];
    if (run.length === 1) {
      const row = await new Promise<Row | undefined>((resolve, reject) =>
        new LookUp(tables, own, name, first.key, { resolve, reject }).start(),
      );
      return put(first, row);
    }
    const request = { where: whereOf(table, run), limit: Infinity, inKeyOrder: false };
    for (const row of await search(tables, own, name, request)) {
      const cells = keyIndexes.map((index) => layout.cell(index, row[(layout.columns[index] as KuduColumn).name]));
      put(byKey.get(textOf(cells)), row);
    }
  };
  const runs = runsOf(table, byKey);
  // Each branch takes the next run from the one queue.
  const queue = runs.values();
  await branchAll(operation, runs.slice(0, READS_AT_ONCE), async (_, own) => {
    for (const run of queue) await read(run, own);
  });
  return found;
}

/** One row or undefined for each key, in the keys' order. */
export function getMany(
  tables: Tables,
  operation: Operation,
  name: string,
  keys: unknown[],
): Promise<(Row | undefined)[]> {
  return tables.schemas.use(name, operation, (table) => readAll(tables, operation, table, keys));
}

/** Makes rows of an int64 key and `set` further columns, text and numbers in turn. */
export function rowsOf({ set, text, repeat }) {
  const value = text.repeat(repeat);
  const names = Array.from({ length: set }, (_, index) => `c${index}`);
  const template = Object.fromEntries([['id', 0], ...names.map((name, index) => [name, index % 2 ? 0.5 : value])]);
  return (id) => ({ ...template, id });
}

/** Upserts the keys below `rows` in arrays, two under way at a time. */
export async function upsertAll(kudu, table, work) {
  const rowOf = rowsOf(work);
  let next = 0;
  const writer = async () => {
    while (next < work.rows) {
      const rows = [];
      while (rows.length < work.batch && next < work.rows) rows.push(rowOf(next++));
      await kudu.upsert(table, rows);
    }
  };
  await Promise.all([writer(), writer()]);
  return work.rows;
}

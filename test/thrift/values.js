/** What `getItems(count)` gives, on every server. */
export const makeItems = (count) =>
  Array.from({ length: count }, (_, id) => ({
    id,
    name: `item number ${id} of the collection`,
    score: id / 4,
    stamp: 1_700_000_000_000 + id,
    active: id % 2 === 0,
    tags: ['first tag', 'second tag', 'third tag'],
  }));

import { expect, it } from 'vitest';
import { IdTable } from '../../src/net/id-table.js';
import { seeded } from '../support/random.js';

it.each([1, -7, 2 ** 20, 2 ** 32])('agrees with a Map on ids in steps of %d', (step) => {
  const random = seeded(3);
  const [table, map] = [new IdTable(), new Map()];
  for (let n = 0; n < 5000; n++) {
    const id = random.below(500) * step + 1;
    if (map.has(id) || random() < 0.3) {
      expect(table.take(id)).toBe(map.get(id));
      map.delete(id);
    } else {
      table.add(id, n);
      map.set(id, n);
    }
  }
  expect([table.size, table.ids()]).toEqual([map.size, [...map.keys()]]);
});

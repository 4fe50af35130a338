import { inspect } from 'node:util';
import fc from 'fast-check';
import { expect, it } from 'vitest';
import { times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { seeded } from '../support/random.js';
import { collect, useCluster } from './rig.js';
import { missing } from './servers.js';
import { compareBy, definitionsOf, KEY_TYPES, randomWhere, rowOf } from './values.js';

const SEEDS = times(Number(process.env.KUDU_PARTITIONINGS ?? 24), (seed) => seed);

const spell = (rows) => rows.map((row) => inspect(row)).sort();

function distinct(records, names) {
  const compare = compareBy(names);
  return records.toSorted(compare).filter((one, at, all) => at === 0 || compare(one, all[at - 1]) !== 0);
}

/** From `least` to two more of the items, in random order. */
function some(random, items, least) {
  const left = [...items];
  return times(least + random.below(3), () => left.splice(random.below(left.length), 1)).flat();
}

/** By seed in turn: splits or no ranges at all, ranges with hash schemas of their own, and those with gaps between. */
function randomTable(seed, random) {
  const key = some(random, Object.keys(KEY_TYPES), 1);
  const pools = key.map((name) => fc.sample(KEY_TYPES[name].values, { seed, numRuns: key.length > 1 ? 12 : 100 }));
  const drawn = times(150, () => Object.fromEntries(key.map((name, at) => [name, random.pick(pools[at])])));
  const records = distinct(drawn, key);

  const dimensions = random.below(Math.min(key.length, 2) + 1);
  const randomHash = (names = some(random, key, dimensions)) =>
    times(dimensions, (at) => ({
      columns: names.filter((_, index) => index % dimensions === at),
      buckets: 2 + random.below(dimensions > 1 ? 2 : 4),
      seed: random.pick([0, 1, 2 ** 32 - 1]),
    }));

  const columns = some(random, key, 1);
  const compare = compareBy(columns);
  const points = distinct(some(random, distinct(records, columns).slice(1), 2), columns);
  const spans = [undefined, ...points]
    .map((lower, at) => ({ lower, upper: points[at] }))
    .filter((_, at) => seed % 3 !== 2 || at === 1 || random() < 0.6);
  const pointOf = (record) => record && columns.map((name) => record[name].value);
  const bounds = spans.map(({ lower, upper }) => ({
    lower: pointOf(lower),
    upper: pointOf(upper),
    hash: dimensions > 0 && random() < 0.6 ? randomHash() : undefined,
  }));
  const split = seed % 2 === 0 ? { columns, splits: points.map(pointOf) } : undefined;
  return {
    records,
    isHeld: (record) =>
      spans.some(
        ({ lower, upper }) => (!lower || compare(record, lower) >= 0) && (!upper || compare(record, upper) < 0),
      ),
    definition: {
      columns: definitionsOf(Object.fromEntries(key.map((name) => [name, KEY_TYPES[name]]))),
      primaryKey: key,
      hash: randomHash(),
      range: seed % 3 === 0 ? split : { columns, bounds },
    },
  };
}

describeNeeding('random keys under random partitioning', missing, () => {
  const rig = useCluster();

  // A server refuses a whole request if one of its rows belongs to another tablet.
  it.each(SEEDS)('reach their tablet, and are found there again (seed %i)', async (seed) => {
    const { kudu } = rig;
    const random = seeded(seed);
    const { definition, records, isHeld } = randomTable(seed, random);
    const table = await rig.table(definition);
    const failures = await kudu.insert(table, records.map(rowOf)).catch((error) => error.failures ?? [error]);
    expect((failures ?? []).map(({ index }) => records[index])).toEqual(records.filter((record) => !isHeld(record)));
    const found = await Promise.all(records.map((record) => kudu.get(table, rowOf(record))));
    expect(found).toStrictEqual(records.map((record) => (isHeld(record) ? rowOf(record) : undefined)));
    for (let round = 0; round < 25; round++) {
      const { where, matches } = randomWhere(random, some(random, definition.primaryKey, 1), records);
      const rows = spell(await kudu.search(table, where));
      expect({ where, rows }).toEqual({ where, rows: spell(matches.filter(isHeld).map(rowOf)) });
    }
    await kudu.dropTable(table);
  });

  it.each(SEEDS)('come in pages and counts as a sorted list would give them (seed %i)', async (seed) => {
    const { kudu } = rig;
    const random = seeded(seed + 1000);
    const { definition, records, isHeld } = randomTable(seed + 1000, random);
    const { primaryKey } = definition;
    const table = await rig.table(definition, records.filter(isHeld).map(rowOf));
    const keys = times(200, () => random.pick(records));
    expect(await kudu.getMany(table, keys.map(rowOf))).toStrictEqual(
      keys.map((record) => (isHeld(record) ? rowOf(record) : undefined)),
    );
    for (let round = 0; round < 12; round++) {
      const { where, matches } = randomWhere(random, some(random, primaryKey, 0).slice(0, round % 3), records);
      const expected = matches.filter(isHeld);
      expect({ where, count: await kudu.count(table, where) }).toEqual({ where, count: expected.length });
      const limit = 5 + random.below(40);
      const paged = [];
      for (let page; page?.length !== 0; paged.push(...page))
        page = await kudu.search(table, where, { limit, after: paged.at(-1) });
      expect({ where, paged }).toStrictEqual({ where, paged: expected.map(rowOf) });
      const [after, column] = [random.pick(records), random.pick(primaryKey)];
      const rest = await collect(kudu.scan(table, { where, after: rowOf(after), columns: [column] }));
      const later = expected.filter((record) => compareBy(primaryKey)(record, after) > 0);
      expect({ where, after, rest }).toStrictEqual({
        where,
        after,
        rest: later.map((one) => ({ [column]: one[column].value })),
      });
    }
    const description = await kudu.describeTable(table);
    await kudu.createTable(`${table}-copy`, description);
    const [original, copy] = await Promise.all([table, `${table}-copy`].map((name) => rig.alter('describe', name)));
    expect(copy.replace('-copy', '')).toBe(original);
    expect(await kudu.describeTable(`${table}-copy`)).toStrictEqual({ ...description, name: `${table}-copy` });
    await Promise.all([kudu.dropTable(table), kudu.dropTable(`${table}-copy`)]);
  });
});

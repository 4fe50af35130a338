import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { arrangeColumns } from '../../src/rows/columns.js';
import { Layout } from '../../src/rows/layout.js';
import { checkReadOptions } from '../../src/rows/read-options.js';
import { rowMaker } from '../../src/rows/row-maker.js';
import { snapshot, snapshotRow } from '../../src/rows/snapshot.js';
import { PreciseDate } from '../../src/rows/timestamps.js';
import { conditionsOf } from '../../src/rows/where.js';

const DEFINITIONS = { value: { type: 'double' }, day: { type: 'int32' }, host: { type: 'string' } };
const layout = new Layout('table "t"', arrangeColumns('table "t"', DEFINITIONS, ['host', 'day']), 2);

describe('columns', () => {
  it("put the key's first, and only the others are nullable", () => {
    expect(layout.columns.map(({ name, nullable }) => `${name} ${nullable}`)).toEqual([
      'host false',
      'day false',
      'value true',
    ]);
  });

  it.each([
    [DEFINITIONS, ['hots'], 'did you mean "host"'],
    [DEFINITIONS, ['day', 'day'], 'listed twice'],
    [{ id: { type: 'int8', nullable: true } }, ['id'], 'cannot be nullable'],
  ])('refuse a wrong key', (definitions, key, words) =>
    expect(() => arrangeColumns('t', definitions, key)).toThrow(words),
  );
});

describe('a row', () => {
  it('gives the same cells whatever the order of its fields, and of those before it', () => {
    const value = fc.constantFrom(0.5, null, undefined);
    fc.assert(
      fc.property(fc.shuffledSubarray(['host', 'day', 'value'], { minLength: 3 }), value, (names, value) => {
        const row = { host: 'a', day: 1, value };
        expect([...layout.cells(Object.fromEntries(names.map((name) => [name, row[name]])))]).toEqual(['a', 1, value]);
      }),
      { seed: 1 },
    );
  });

  it.each([
    [{ host: 'a' }, '"day" (int32) is part of the key'],
    [{ host: null, day: 1 }, 'cannot be null'],
    [{ host: 'a', day: 1, valeu: 1 }, 'did you mean "value"'],
    [['a', 1], 'must be an object, not a list'],
  ])('such as %j is refused', (row, words) => expect(() => layout.cells(row)).toThrow(words));

  it('serves as its own key, but a bare value does not stand for two columns', () => {
    expect(layout.key({ value: 'ignored', day: 1, host: 'a' })).toEqual(['a', 1]);
    expect(() => layout.key('a')).toThrow('must be an object with "host", "day"');
  });

  it('is made with any column names as plain fields', () => {
    const awkward = fc.oneof(fc.string({ unit: 'binary' }), fc.constantFrom('__proto__', '"', '\u2028', '\\'));
    fc.assert(
      fc.property(fc.uniqueArray(awkward), (names) => {
        const row = rowMaker(
          names,
          names.map((_, index) => (source, at) => source + at + index),
        )(10, 1);
        expect(Object.getPrototypeOf(row)).toBe(Object.prototype);
        expect(new Map(Object.entries(row))).toEqual(new Map(names.map((name, index) => [name, 11 + index])));
      }),
      { seed: 1 },
    );
  });
});

describe('a where', () => {
  it('becomes one condition for each test', () => {
    expect(conditionsOf(layout, {})).toEqual([]);
    expect(conditionsOf(layout, { value: null, host: 'a', day: { gt: 1, in: [2n], not: null } })).toEqual([
      { index: 2, test: 'null' },
      { index: 0, test: 'eq', cell: 'a' },
      { index: 1, test: 'gt', cell: 1 },
      { index: 1, test: 'in', cells: [2] },
      { index: 1, test: 'notNull' },
    ]);
  });

  it.each([
    [undefined, '{} matches every row'],
    [new Map([['day', 1]]), 'plain object'],
    [{ day: undefined }, 'compared with undefined'],
    [{ day: {} }, 'empty condition'],
    [{ day: { ge: 1 } }, 'did you mean "gt'],
    [{ day: { not: 1 } }, '{ not: null }'],
    [{ day: { in: 1 } }, 'needs a list'],
    [{ day: { in: [null] } }, 'not null'],
    [{ day: [1] }, 'not a list'],
    [{ value: NaN }, 'NaN'],
  ])('such as %o is refused, before and after it is copied', (where, words) => {
    for (const given of [where, snapshot(where)]) expect(() => conditionsOf(layout, given)).toThrow(words);
  });
});

describe('a snapshot', () => {
  it('shares nothing that can be changed, and counts what it holds', () => {
    const make = () => ({ text: 'x'.repeat(1000), bytes: Buffer.alloc(1000), time: { in: [new PreciseDate(1, 2)] } });
    const [given, tally] = [make(), { bytes: 0 }];
    const copy = snapshot(given, tally);
    given.bytes[0] = given.time.in[0].setTime(9);
    given.time.in.pop();
    expect(copy).toStrictEqual(make());
    expect(tally.bytes).toBeGreaterThan(2000);
    expect(tally.bytes).toBeLessThan(2500);
  });

  it('takes class instances and objects of another realm, and survives a cycle', () => {
    const instance = new (class {
      host = 'a';
      day = 1;
    })();
    for (const row of [instance, runInNewContext('({ host: "a", day: 1 })')])
      expect(snapshot(row)).toStrictEqual({ host: 'a', day: 1 });
    const cycle = { host: 'a', day: 1 };
    expect(() => layout.cells(snapshot(Object.assign(cycle, { value: cycle })))).toThrow('takes a number');
  });
});

describe('a row that is no plain object', () => {
  class Entity {
    _host = 'a';
    get host() {
      return this._host;
    }
    get label() {
      throw new Error('not loaded');
    }
    get related() {
      return Promise.reject(new Error('not loaded'));
    }
  }
  class Reading extends Entity {
    day = 1;
    #value = 0.5;
    get value() {
      return this.#value++;
    }
  }
  const hidden = Object.defineProperty({ host: 'a', day: 1 }, 'value', { get: () => 0.5 });
  const inherited = Object.create({ host: 'a', day: 1, value: 0.5 });

  it.each([
    ['getters, inherited ones too', () => new Reading()],
    ['a hidden property', () => hidden],
    ['inherited fields', () => inherited],
    ['a proxy', () => new Proxy({ host: 'a', day: 1, value: 0.5 }, {})],
  ])('gives the values that it had when it was copied: %s', (_, make) => {
    const copy = snapshotRow(make());
    expect([layout.cells(copy), layout.cells(copy), layout.key(copy)]).toEqual([
      ['a', 1, 0.5],
      ['a', 1, 0.5],
      ['a', 1],
    ]);
  });

  it.each([
    [Object.assign(new Reading(), { vaule: 1 }), 'did you mean "value"'],
    [Object.defineProperty(new Reading(), 'value', { get: () => JSON.parse('') }), 'has a getter that threw'],
    [new Map([['host', 'a']]), 'not [object Map]'],
    [Promise.resolve({}), 'not [object Promise]'],
  ])('is refused if a value would be lost (%#)', (row, words) => {
    expect(() => layout.cells(snapshotRow(row))).toThrow(words);
  });

  it('tests its getters when it is a where', () => {
    const where = new (class {
      get day() {
        return 1;
      }
    })();
    expect(conditionsOf(layout, snapshot(where))).toEqual([{ index: 1, test: 'eq', cell: 1 }]);
  });
});

it.each([
  [{ limt: 1 }, 'did you mean "limit"'],
  [{ limit: -1 }, 'at least 0'],
  [{ limit: 1.5 }, 'whole number'],
  [{ columns: 'a' }, 'list of column names'],
  ['a', 'must be an object'],
])('refuses the read options %j', (options, words) => expect(() => checkReadOptions(options)).toThrow(words));

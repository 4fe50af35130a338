import { runInNewContext } from 'node:vm';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { decimalText, unscaled } from '../../src/rows/decimals.js';
import { getInt64, int64Reader, narrow, setInt64 } from '../../src/rows/int64.js';
import { daysOf, dayText, PreciseDate, ticksOf, timestampOf } from '../../src/rows/timestamps.js';
import { converterFor } from '../../src/rows/values.js';

fc.configureGlobal({ seed: 1, numRuns: 500 });

const convert = (type, value) =>
  converterFor('table "t"', { name: 'c', nullable: true, ...(typeof type === 'string' ? { type } : type) })(value);
const MONEY = { type: 'decimal', precision: 5, scale: 2 };
const MICROS = { type: 'timestamp', precision: 6 };

describe('a column', () => {
  it.each([
    ['int8', -128n, -128],
    ['int32', -0, 0],
    ['int64', 5n, 5],
    ['int64', '-9223372036854775808', -(2n ** 63n)],
    ['float', 0.1, Math.fround(0.1)],
    ['float', -Infinity, -Infinity],
    ['double', NaN, NaN],
    [MONEY, '-001.500', -150n],
    [MONEY, '.5e1', 500n],
    [MONEY, 999.99, 99_999n],
    [MONEY, 7n, 700n],
    [{ type: 'varchar', length: 2 }, '😀😀', '😀😀'],
    ['date', '1969-12-31', -1],
    ['date', new Date(86_400_000), 1],
    [MICROS, '1970-01-01 01:00:00,000001000+0100', 1],
    [MICROS, '1970-01-01T00:00-01', 3_600_000_000],
    [MICROS, runInNewContext('new Date(2)'), 2000],
    ['int16[]', new Int16Array([1, 2]), [1, 2]],
  ])('of %j takes %o', (type, value, cell) => expect(convert(type, value)).toEqual(cell));

  it.each([
    ['bool', 1],
    ['int8', 128],
    ['int16', 1.5],
    ['int32', 2 ** 32],
    ['int32', '1'],
    ['int64', 2 ** 53],
    ['int64', 2n ** 63n],
    ['int64', ''],
    ['int64', '0x10'],
    ['float', 1e39],
    ['double', 1n],
    [MONEY, '1000'],
    [MONEY, '0.001'],
    [MONEY, 0.1 + 0.2],
    [MONEY, '.'],
    [MONEY, '1,5'],
    [MONEY, NaN],
    ['string', 1],
    ['string', '\ud800'],
    [{ type: 'varchar', length: 2 }, 'abc'],
    ['binary', 'text'],
    ['binary', new Uint16Array(1)],
    ['date', '2030-02-30'],
    ['date', '0000-12-31'],
    ['date', new Date(1)],
    [MICROS, 0],
    [MICROS, new Date(NaN)],
    [MICROS, '2030-01-01T00:00:00'],
    [MICROS, '2030-02-30T00:00:00Z'],
    [MICROS, '2030-01-01T25:00:00Z'],
    [MICROS, '2030-01-01T00:00:00.0000001Z'],
    [{ type: 'timestamp', precision: 3 }, new PreciseDate(0, 1000)],
    ['int8[]', [1, null]],
    ['int8[]', 1],
  ])('of %j refuses %o, and names itself', (type, value) => {
    const message = expect.stringContaining('table "t": column "c"');
    expect(() => convert(type, value)).toThrow(expect.objectContaining({ code: 'INVALID_VALUE', message }));
  });

  it('never shows a value that it refuses', () => {
    for (const type of ['bool', 'int8', 'int64', 'double', MONEY, { type: 'varchar', length: 1 }, 'date', MICROS]) {
      expect(() => convert(type, 'hunter2')).toThrow(/^(?!.*hunter2)/);
    }
  });
});

it('stores any 64-bit integer as a DataView does, and narrows it only when that is exact', () => {
  const view = new DataView(new ArrayBuffer(8));
  const nearEdge = fc.tuple(
    fc.constantFrom(2n ** 31n, 2n ** 32n, 2n ** 53n),
    fc.bigInt(-2n, 2n),
    fc.constantFrom(1n, -1n),
  );
  const values = fc.oneof(
    fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n),
    nearEdge.map(([edge, off, sign]) => sign * edge + off),
  );
  fc.assert(
    fc.property(values, (value) => {
      setInt64(view, 0, narrow(value));
      expect([int64Reader('bigint')(view, 0), int64Reader('string')(view, 0)]).toEqual([value, String(value)]);
      expect(getInt64(view, 0)).toBe(Number.isSafeInteger(Number(value)) ? Number(value) : value);
    }),
  );
});

it('reads back any decimal that it spells', () => {
  fc.assert(
    fc.property(fc.bigInt(1n - 10n ** 38n, 10n ** 38n - 1n), fc.nat(38), (digits, scale) => {
      const text = decimalText(digits, scale);
      expect(text).toMatch(new RegExp(`^-?(0|[1-9]\\d*)${scale ? `\\.\\d{${scale}}` : ''}$`));
      expect(unscaled(text, 38, scale)).toBe(digits);
    }),
  );
});

describe('a time', () => {
  it.each([3, 6, 9])('with %i digits survives being read and written again, as a Date or as JSON', (precision) => {
    const most = 8_640_000_000_000_000n * 10n ** BigInt(precision - 3);
    fc.assert(
      fc.property(
        fc.oneof(
          fc.bigInt(-most, most),
          fc.maxSafeInteger().map((n) => BigInt(n) % most),
        ),
        (ticks) => {
          const time = timestampOf(narrow(ticks), precision);
          expect(time instanceof PreciseDate).toBe(ticks % 10n ** BigInt(precision - 3) !== 0n);
          expect(new PreciseDate(time).epochNanoseconds).toBe(ticks * 10n ** BigInt(9 - precision));
          expect([ticksOf(time, precision), ticksOf(time.toJSON(), precision)]).toEqual([narrow(ticks), narrow(ticks)]);
        },
      ),
    );
  });

  it('beyond the range of a Date is an error, not an invalid Date', () => {
    expect(() => timestampOf(2n ** 63n - 1n, 6)).toThrow('beyond what a Date can hold');
    expect(() => new PreciseDate('yesterday')).toThrow('a PreciseDate takes');
  });

  it('that is a day is spelt as a Date spells it', () => {
    fc.assert(
      fc.property(fc.integer({ min: -719_162, max: 2_932_896 }), (days) => {
        expect(dayText(days)).toBe(new Date(days * 86_400_000).toISOString().slice(0, 10));
        expect(daysOf(dayText(days))).toBe(days);
      }),
    );
  });
});

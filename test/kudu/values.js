// Random values of each column type. Each comes with `raw`: what Kudu stores, worked out without the client's help.
import fc from 'fast-check';
import { PreciseDate } from 'millpond/kudu';

const DAY_MS = 86_400_000;
const signed = (bits) => fc.bigInt({ min: -(2n ** BigInt(bits - 1)), max: 2n ** BigInt(bits - 1) - 1n });
const small = (bits) => signed(bits).map((raw) => ({ value: Number(raw), raw }));
const bytes = fc.array(fc.constantFrom(0, 0, 1, 97, 128, 255), { maxLength: 12 }).map((list) => Buffer.from(list));
const text = (maxLength, ...more) =>
  fc
    .string({ unit: fc.constantFrom('\0', '\x01', 'a', 'b', 'ß', '日', '\ufffd', '\ufeff', ...more), maxLength })
    .map((value) => ({ value, raw: Buffer.from(value) }));

function decimal(precision, scale) {
  const most = 10n ** BigInt(precision) - 1n;
  const values = fc.bigInt({ min: -most, max: most }).map((raw) => {
    const [size, unit] = [raw < 0n ? -raw : raw, 10n ** BigInt(scale)];
    const fraction = scale > 0 ? `.${String(unit + (size % unit)).slice(1)}` : '';
    return { value: `${raw < 0n ? '-' : ''}${size / unit}${fraction}`, raw };
  });
  return { definition: { type: 'decimal', precision, scale }, values };
}

const plain = (type, values) => ({ definition: { type }, values });
const number = (value) => ({ value, raw: value });

export const KEY_TYPES = {
  int8: plain('int8', small(8)),
  int16: plain('int16', small(16)),
  int32: plain('int32', small(32)),
  int64: plain(
    'int64',
    signed(64).map((raw) => ({ value: raw, raw })),
  ),
  decimal32: decimal(9, 2),
  decimal64: decimal(18, 0),
  decimal128: decimal(38, 38),
  string: plain('string', text(30, '😀')),
  // The Java client counts a character outside the basic plane twice, and cuts the text.
  varchar: { definition: { type: 'varchar', length: 5 }, values: text(5) },
  binary: plain(
    'binary',
    bytes.map((value) => ({ value, raw: value })),
  ),
  date: plain(
    'date',
    fc
      .integer({ min: -719_162, max: 2_932_896 })
      .map((raw) => ({ value: new Date(raw * DAY_MS).toJSON().slice(0, 10), raw })),
  ),
  timestamp: plain(
    'timestamp',
    fc.tuple(fc.integer({ min: -8.64e15, max: 8.64e15 }), fc.constantFrom(0, 0, 1, 999)).map(([ms, micros]) => ({
      value: micros === 0 ? new Date(ms) : new PreciseDate(ms, micros * 1000),
      raw: BigInt(ms) * 1000n + BigInt(micros),
    })),
  ),
};

export const ALL_TYPES = {
  ...KEY_TYPES,
  bool: plain(
    'bool',
    fc.boolean().map((value) => ({ value, raw: Number(value) })),
  ),
  float: plain('float', fc.float().map(number)),
  double: plain('double', fc.double().map(number)),
};

export const definitionsOf = (types) =>
  Object.fromEntries(Object.entries(types).map(([name, { definition }]) => [name, definition]));

/** The row that a record of `{ value, raw }` stands for. */
export const rowOf = (cells) =>
  Object.fromEntries(Object.entries(cells).map(([name, cell]) => [name, cell?.value ?? null]));

function order(a, b) {
  if (Buffer.isBuffer(a.raw)) return Buffer.compare(a.raw, b.raw);
  return a.raw === b.raw ? 0 : a.raw < b.raw ? -1 : a.raw > b.raw ? 1 : NaN;
}

export const compareBy = (names) => (a, b) => names.reduce((result, name) => result || order(a[name], b[name]), 0);

const TESTS = {
  gt: (sign) => sign > 0,
  gte: (sign) => sign >= 0,
  lt: (sign) => sign < 0,
  lte: (sign) => sign <= 0,
};

/** A random `where` on `names` whose values come from `records`, and the records that it should match. */
export function randomWhere(random, names, records) {
  const where = {};
  let matches = records;
  for (const name of names) {
    const cells = records.map((record) => record[name]).filter((cell) => cell && !Number.isNaN(cell.raw));
    const keep = (test) => (matches = matches.filter((record) => record[name] && test(record[name])));
    const kind = random.below(3);
    if (kind < 2) {
      const listed = Array.from({ length: kind === 0 ? 1 : 1 + random.below(20) }, () => random.pick(cells));
      where[name] = kind === 0 ? listed[0].value : { in: listed.map(({ value }) => value) };
      keep((cell) => listed.some((other) => order(cell, other) === 0));
      continue;
    }
    where[name] = {};
    for (const test of new Set([random.pick(Object.keys(TESTS)), random.pick(Object.keys(TESTS))])) {
      const bound = random.pick(cells);
      where[name][test] = bound.value;
      keep((cell) => TESTS[test](order(cell, bound)));
    }
  }
  return { where, matches };
}

// A container with every type, and rows at the edges of each.
import { PreciseDate } from 'millpond/griddb';

const LAST_MS = 253_402_300_799_999;
const LOW = {
  bool: false,
  int8: -128,
  int16: -32_768,
  int32: -(2 ** 31),
  int64: -(2n ** 63n),
  float: -(2 ** -149),
  double: -Number.MAX_VALUE,
  string: '',
  timestamp: new Date(0),
};
const HIGH = {
  bool: true,
  int8: 127,
  int16: 32_767,
  int32: 2 ** 31 - 1,
  int64: 2n ** 63n - 1n,
  float: Infinity,
  double: Number.MIN_VALUE,
  string: `it's "ü" 水 🌊 \\ ${'long '.repeat(30)}`,
  timestamp: new Date(LAST_MS),
};
const ODD = { ...HIGH, int64: 2n ** 53n + 1n, float: NaN, double: -0, string: 'é'.repeat(64) };
const perType = (make) => Object.fromEntries(Object.keys(LOW).flatMap(make));

export const EVERY_TYPE = {
  id: 'int32',
  ...perType((type) => [
    [type, type],
    [`${type}s`, `${type}[]`],
  ]),
  binary: 'binary',
  micros: { type: 'timestamp', precision: 6 },
  nanos: { type: 'timestamp', precision: 9 },
};

const withLists = (values, listOf) =>
  perType((type) => [
    [type, values[type]],
    [`${type}s`, listOf(type)],
  ]);

export const EDGE_ROWS = [
  { id: 1, ...withLists(LOW, () => []), binary: Buffer.alloc(0), micros: new Date(0), nanos: new PreciseDate(1n) },
  {
    id: 2,
    ...withLists(HIGH, (type) => [LOW[type], HIGH[type], ODD[type]]),
    binary: Buffer.from(Array.from({ length: 256 }, (_, byte) => byte)),
    micros: new PreciseDate(LAST_MS, 999_000),
    nanos: new PreciseDate(LAST_MS, 999_999),
  },
  {
    id: 3,
    ...withLists(ODD, (type) => Array(130).fill(LOW[type])),
    binary: Buffer.of(0),
    micros: new PreciseDate('2026-03-04T05:06:07.000001Z'),
    nanos: new PreciseDate('2026-03-04T05:06:07.123456789Z'),
  },
  { ...Object.fromEntries(Object.keys(EVERY_TYPE).map((name) => [name, null])), id: 4 },
];

export const ITEMS = { columns: { id: 'int32', text: 'string' } };
export const KEYLESS = { ...ITEMS, primaryKey: [] };
export const item = (id, text = `item ${id}`) => ({ id, text });
export const items = (count, from = 0) => Array.from({ length: count }, (_, at) => item(from + at));
export const byId = (rows) => rows.toSorted((a, b) => a.id - b.id);
/** Passes the client's checks, and is too long for a server with 64 KB blocks. */
export const TOO_LONG = 'x'.repeat(31_745);

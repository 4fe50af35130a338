import fc from 'fast-check';
import { ExactInt64 } from '../../src/thrift/compiled/int64.js';
import { types } from './servers.js';

export function int64(value: bigint) {
  const bytes = Buffer.alloc(8);
  bytes.writeBigInt64BE(value);
  return new ExactInt64(bytes);
}

const signed = (bits) => fc.integer({ min: -(2 ** (bits - 1)), max: 2 ** (bits - 1) - 1 });
const i64 = fc
  .integer({ min: 1, max: 64 })
  .chain((bits) => fc.bigInt({ min: -(2n ** BigInt(bits - 1)), max: 2n ** BigInt(bits - 1) - 1n }))
  .map(int64);
// The stock Node writer takes doubles apart with logarithms, and so gets the extremes wrong.
const double = fc.integer().map((value) => value / 1024);
const text = fc.oneof(fc.string(), fc.string({ unit: 'binary', maxLength: 150, size: 'max' }));
const plainObject = (keys, values) => fc.dictionary(keys, values, { maxKeys: 3, noNullPrototype: true });

const item = fc
  .record({ id: signed(32), name: text, score: double, stamp: i64, active: fc.boolean(), tags: fc.array(fc.string()) })
  .map((fields) => new types.Item(fields));
const tree = (depth) =>
  fc
    .record({
      value: signed(32),
      children: depth === 0 ? fc.constant([]) : fc.array(tree(depth - 1), { maxLength: 2 }),
    })
    .map((fields) => new types.Tree(fields));

/** Values of the struct that has a field of every type. */
export const everything = fc
  .record(
    {
      flag: fc.boolean(),
      tiny: signed(8),
      small: signed(16),
      medium: signed(32),
      large: i64,
      real: double,
      text,
      bytes: fc.uint8Array({ maxLength: 200, size: 'max' }).map((bytes) => Buffer.from(bytes)),
      color: fc.constantFrom(1, 2),
      flags: fc.array(fc.boolean(), { maxLength: 20, size: 'max' }),
      // Servers give a set back in their own order.
      stamps: fc.array(i64, { maxLength: 1 }),
      items: plainObject(fc.stringMatching(/^k[a-zé]{0,5}$/), item),
      series: plainObject(signed(32).map(String), fc.array(double)),
      tree: tree(3),
    },
    { requiredKeys: [] },
  )
  .map((fields) => new types.Everything(fields));

export const samples = (count, seed = 1) => fc.sample(everything, { numRuns: count, seed });

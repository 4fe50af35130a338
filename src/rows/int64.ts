/** A 64-bit integer: a number whenever that is exact, so that equal values are `===` and most cost no allocation. */
export type Int64 = number | bigint;

export type Int64Mode = 'bigint' | 'string';

const TWO_32 = 2 ** 32;
const SAFE = BigInt(Number.MAX_SAFE_INTEGER);
/** With a high word inside this, the whole is a safe integer. */
const SAFE_HIGH = 2 ** 21 - 1;

export function narrow(value: bigint): Int64 {
  return value >= -SAFE && value <= SAFE ? Number(value) : value;
}

/** Little-endian, as both stores have it. */
export function setInt64(view: DataView, at: number, value: Int64): void {
  if (typeof value === 'bigint') return view.setBigInt64(at, value, true);
  view.setInt32(at, value | 0, true);
  view.setInt32(at + 4, Math.floor(value / TWO_32), true);
}

export function getInt64(view: DataView, at: number): Int64 {
  const high = view.getInt32(at + 4, true);
  if (high < -SAFE_HIGH || high > SAFE_HIGH) return narrow(view.getBigInt64(at, true));
  return high * TWO_32 + view.getUint32(at, true);
}

/** V8 compiles this inline, and `getBigInt64` not. */
function getBigInt(view: DataView, at: number): bigint {
  return BigInt.asIntN(64, (BigInt(view.getInt32(at + 4, true)) << 32n) + BigInt(view.getUint32(at, true)));
}

/** Reads an `int64` column's value in the form that the user chose. */
export function int64Reader(mode: Int64Mode): (view: DataView, at: number) => bigint | string {
  return mode === 'string' ? (view, at) => String(getInt64(view, at)) : getBigInt;
}

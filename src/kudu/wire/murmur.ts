// MurmurHash2, 64-bit variant A, in 32-bit halves: bigints would cost more than the rest of a write.
const M_HIGH = 0xc6a4a793 | 0;
const M_LOW = 0x5bd1e995;

/** The high half of a 64-bit number times M. The low half is `Math.imul(low, M_LOW)`. */
function highTimesM(high: number, low: number): number {
  const a = low >>> 16;
  const b = low & 0xffff;
  const first = (Math.imul(a, 0xe995) + (Math.imul(b, 0xe995) >>> 16)) | 0;
  const second = (Math.imul(b, 0x5bd1) + (first & 0xffff)) | 0;
  const carry = Math.imul(a, 0x5bd1) + (first >>> 16) + (second >>> 16);
  return (carry + Math.imul(low, M_HIGH) + Math.imul(high, M_LOW)) | 0;
}

/** The hash of a range of bytes, modulo `buckets`. */
export function bucketOf(view: DataView, start: number, end: number, seed: number, buckets: number): number {
  let high = highTimesM(0, end - start);
  let low = Math.imul(end - start, M_LOW) ^ seed;
  let at = start;
  for (; at + 8 <= end; at += 8) {
    const word = view.getInt32(at, true);
    const mixedHigh = highTimesM(view.getInt32(at + 4, true), word);
    const mixedLow = Math.imul(word, M_LOW) ^ (mixedHigh >>> 15);
    low ^= Math.imul(mixedLow, M_LOW);
    high = highTimesM(high ^ highTimesM(mixedHigh, mixedLow), low);
    low = Math.imul(low, M_LOW);
  }
  if (at < end) {
    for (let i = 0; at + i < end; i++) {
      if (i < 4) low ^= view.getUint8(at + i) << (8 * i);
      else high ^= view.getUint8(at + i) << (8 * (i - 4));
    }
    high = highTimesM(high, low);
    low = Math.imul(low, M_LOW);
  }
  low ^= high >>> 15;
  high = highTimesM(high, low);
  low = Math.imul(low, M_LOW) ^ (high >>> 15);
  const rest = ((((high >>> 0) % buckets) * 0x10000 + (low >>> 16)) % buckets) * 0x10000 + (low & 0xffff);
  return rest % buckets;
}

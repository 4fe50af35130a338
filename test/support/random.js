/** A seeded source of numbers in [0, 1), with helpers. */
export function seeded(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  const random = () => {
    state ^= state << 13;
    state ^= state >>> 17;
    state ^= state << 5;
    return (state >>> 0) / 2 ** 32;
  };
  random.below = (count) => Math.floor(random() * count);
  random.pick = (items) => items[random.below(items.length)];
  return random;
}

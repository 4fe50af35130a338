/** One byte for each call of a soak, by its number; 0 until set. */
export class Ledger {
  #bytes = new Uint8Array(1 << 20);
  length = 0;

  get(n) {
    return this.#bytes[n] ?? 0;
  }

  set(n, value) {
    if (n >= this.#bytes.length) {
      const larger = new Uint8Array(2 * n);
      larger.set(this.#bytes);
      this.#bytes = larger;
    }
    this.#bytes[n] = value;
    this.length = Math.max(this.length, n + 1);
  }
}

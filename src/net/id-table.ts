interface Entry<Value> {
  readonly id: number;
  readonly value: Value;
  readonly order: number;
  next: Entry<Value> | undefined;
}

/**
 * Values by whole-number id, for entries that come and go all the time. A `Map` rebuilds its table every few
 * removals, and each discarded table keeps what it then held alive until a full collection.
 */
export class IdTable<Value> {
  size = 0;
  #buckets: (Entry<Value> | undefined)[] = [undefined, undefined];
  #added = 0;

  /** The id must not be in the table. */
  add(id: number, value: Value): void {
    if (++this.size > this.#buckets.length) {
      const entries = this.#entries();
      this.#buckets = Array.from({ length: this.#buckets.length * 4 });
      for (const entry of entries) this.#insert(entry);
    }
    this.#insert({ id, value, order: this.#added++, next: undefined });
  }

  take(id: number): Value | undefined {
    const bucket = this.#bucketOf(id);
    let before: Entry<Value> | undefined;
    let entry = this.#buckets[bucket];
    for (; entry !== undefined && entry.id !== id; entry = entry.next) before = entry;
    if (entry === undefined) return undefined;
    if (before === undefined) this.#buckets[bucket] = entry.next;
    else before.next = entry.next;
    entry.next = undefined;
    this.size--;
    return entry.value;
  }

  /** Oldest first. */
  ids(): number[] {
    return this.#entries()
      .sort((a, b) => a.order - b.order)
      .map(({ id }) => id);
  }

  /** The top bits of a product, so that ids in any regular step spread evenly. */
  #bucketOf(id: number): number {
    return Math.imul(id, 0x9e3779b1) >>> (Math.clz32(this.#buckets.length) + 1);
  }

  #insert(entry: Entry<Value>): void {
    const bucket = this.#bucketOf(entry.id);
    entry.next = this.#buckets[bucket];
    this.#buckets[bucket] = entry;
  }

  #entries(): Entry<Value>[] {
    const entries: Entry<Value>[] = [];
    for (let entry of this.#buckets) for (; entry !== undefined; entry = entry.next) entries.push(entry);
    return entries;
  }
}

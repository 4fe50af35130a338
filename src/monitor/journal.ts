/** A bounded list in which no service can push out another's entries: the one that has most gives up its oldest. */
export class Journal<Entry extends { pool?: string | undefined }> {
  readonly #capacity: number;
  /** Oldest first. */
  readonly #entries = new Set<Entry>();
  readonly #counts = new Map<string | undefined, number>();

  constructor(capacity: number) {
    this.#capacity = capacity;
  }

  /** Returns the entry that had to go, if one did. */
  add(entry: Entry): Entry | undefined {
    this.#entries.add(entry);
    this.#count(entry, 1);
    if (this.#entries.size <= this.#capacity) return undefined;
    const most = Math.max(...this.#counts.values());
    const evicted = this.all().find(({ pool }) => this.#counts.get(pool) === most) as Entry;
    this.#entries.delete(evicted);
    this.#count(evicted, -1);
    return evicted;
  }

  /** Oldest first. */
  all(): Entry[] {
    return [...this.#entries];
  }

  #count({ pool }: Entry, change: number): void {
    const count = (this.#counts.get(pool) ?? 0) + change;
    if (count === 0) this.#counts.delete(pool);
    else this.#counts.set(pool, count);
  }
}

/** Methods past this many are counted together, so that labels stay few. */
const MOST_METHODS = 500;

/** One value for each method and outcome that has been seen. `Detail` is what else a new value is made from. */
export class ByCall<T, Detail = void> {
  readonly values: T[] = [];
  readonly #byMethod = new Map<string, Map<string | undefined, T>>();
  readonly #make: (method: string, outcome: string | undefined, detail: Detail) => T;

  constructor(make: (method: string, outcome: string | undefined, detail: Detail) => T) {
    this.#make = make;
  }

  get(method: string, outcome: string | undefined, detail: Detail): T {
    return this.#byMethod.get(method)?.get(outcome) ?? this.#add(method, outcome, detail);
  }

  #add(method: string, outcome: string | undefined, detail: Detail): T {
    let byOutcome = this.#byMethod.get(method);
    if (byOutcome === undefined) {
      if (this.#byMethod.size >= MOST_METHODS && method !== '_OTHER') return this.get('_OTHER', outcome, detail);
      this.#byMethod.set(method, (byOutcome = new Map()));
    }
    const value = this.#make(method, outcome, detail);
    byOutcome.set(outcome, value);
    this.values.push(value);
    return value;
  }
}

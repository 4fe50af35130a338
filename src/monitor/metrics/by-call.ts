/** Methods past this many are counted together, so that labels stay few. */
const MOST_METHODS = 500;

/** One value for each method and error code that has been seen. */
export class ByCall<T> {
  readonly values: T[] = [];
  readonly #byMethod = new Map<string, { ok: T | undefined; failed: Map<string, T> }>();
  readonly #make: (method: string, errorCode: string | undefined) => T;

  constructor(make: (method: string, errorCode: string | undefined) => T) {
    this.#make = make;
  }

  get(method: string, errorCode: string | undefined): T {
    const known = this.#byMethod.get(method);
    return (errorCode === undefined ? known?.ok : known?.failed.get(errorCode)) ?? this.#add(method, errorCode);
  }

  #add(method: string, errorCode: string | undefined): T {
    let known = this.#byMethod.get(method);
    if (known === undefined) {
      if (this.#byMethod.size >= MOST_METHODS && method !== '_OTHER') return this.get('_OTHER', errorCode);
      known = { ok: undefined, failed: new Map() };
      this.#byMethod.set(method, known);
    }
    const value = this.#make(method, errorCode);
    if (errorCode === undefined) known.ok = value;
    else known.failed.set(errorCode, value);
    this.values.push(value);
    return value;
  }
}

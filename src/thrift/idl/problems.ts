import { MillpondError } from '../../base/errors.js';

/** Types, values, typedefs, constants or services inside one another. */
export const MAX_NESTING = 64;
const MOST_SHOWN = 20;

/** A mistake in a file, thrown to the nearest place from which checking can go on. */
export class Problem extends Error {
  readonly path: string;
  readonly line: number | undefined;

  constructor(path: string, line: number | undefined, message: string) {
    super(message);
    this.path = path;
    this.line = line;
  }
}

/** Gathers what is wrong with a file and its includes, so that one error can tell it all. */
export class Problems {
  /** One mistake may be met more than once, as in a constant that others use. */
  readonly #found = new Set<string>();
  #count = 0;

  add({ path, line, message }: Problem): void {
    this.#found.add(`${path}${line === undefined ? '' : `:${line}`}: ${message}`);
    if (++this.#count >= MOST_SHOWN) throw this.#error();
  }

  /** Adds a problem after which checking cannot go on. */
  stopAt(problem: Problem): never {
    this.add(problem);
    throw this.#error();
  }

  /** Gives the result of `work`, or notes its problem. */
  attempt<T>(work: () => T): T | undefined {
    try {
      return work();
    } catch (error) {
      if (!(error instanceof Problem)) throw error;
      this.add(error);
      return undefined;
    }
  }

  throwIfAny(): void {
    if (this.#found.size > 0) throw this.#error();
  }

  #error(): MillpondError {
    const rest = this.#count >= MOST_SHOWN ? ['(there may be more)'] : [];
    return new MillpondError('INVALID_CONFIG', [...this.#found, ...rest].join('\n'));
  }
}

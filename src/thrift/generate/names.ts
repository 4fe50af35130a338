import { type Definition, keyOf } from '../idl/schema.js';

/** What cannot name a TypeScript type or constant, and the globals that a generated module uses. */
const RESERVED = `any arguments as asserts await bigint boolean break case catch class const continue debugger default delete
  do else enum eval export exports extends false finally for function globalThis if implements import in infer instanceof
  interface intrinsic keyof let never new null number object package private protected public readonly require return
  static string super switch symbol this throw true try typeof undefined unique unknown var void while with yield __proto__
  Buffer Error Exclude Function Object Omit Promise ReadonlyMap ReadonlySet Uint8Array`;
const RESERVED_WORDS: ReadonlySet<string> = new Set(RESERVED.split(/\s+/));

/** No name in a .thrift file holds a `$`, so adding one avoids every clash. */
export function parameterName(name: string): string {
  return RESERVED_WORDS.has(name) ? `${name}$` : name;
}

/** The identifiers of one generated module. The main file's definitions get the first choice. */
export class Names {
  readonly #taken = new Set(RESERVED_WORDS);
  readonly #own = new Map<string, string>();
  readonly #inputs = new Map<string, string>();

  constructor(definitions: readonly Definition[]) {
    const keys = new Set(definitions.map(keyOf));
    for (const key of keys) this.#own.set(key, this.#take(key.replace(/\W/g, '_').replace(/^\d/, '_$&')));
    for (const key of keys) this.#inputs.set(key, this.#take(`${this.of(key)}Input`));
  }

  /** `User`, or `shared_User` for one from shared.thrift. */
  of(key: string): string {
    return this.#own.get(key) as string;
  }

  /** The type of what may be passed for it. */
  inputOf(key: string): string {
    return this.#inputs.get(key) as string;
  }

  #take(wanted: string): string {
    let name = wanted;
    while (this.#taken.has(name)) name += '$';
    this.#taken.add(name);
    return name;
  }
}

import { resolve } from 'node:path';
import { messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import { readText } from './file.js';

export type Env = Readonly<Record<string, string | undefined>>;

/** `${NAME}`, `${NAME:-default}` or `${file:PATH}`. */
export const VARIABLE = /\$\{(?:([A-Za-z_]\w*)(?::-([^{}\n]*))?|file:([^{}\n]+))\}/g;
/** The escape `$${`, a variable, or a `${` that begins none. */
const TOKEN = new RegExp(`\\$\\$\\{|${VARIABLE.source}|\\$\\{`, 'g');
const STRAY = 'has a ${ that begins neither ${NAME}, ${NAME:-default} nor ${file:PATH}; write $${ for the text itself';

/** What all variables together may bring, since one can be used many times over. */
const MOST_FILLED = 64 * 2 ** 20;

export interface Filled {
  /** `undefined` if the value counts as absent, as that of `${NAME:-}` does when the variable is not set. */
  text: string | undefined;
  problems: string[];
}

/** Fills in the variables of one reading of a config. What they bring is never read again. */
export class Variables {
  readonly #env: Env;
  /** Each file is read once, so that all its uses agree even while it is being replaced. */
  readonly #files = new Map<string, Promise<string>>();
  #filled = 0;

  constructor(env: Env) {
    this.#env = env;
  }

  /** Paths in `written` are relative to `folder`. */
  async fill(written: string, folder: string): Promise<Filled> {
    const problems = new Set<string>();
    const values: string[] = [];
    let optional = false;
    for (const [token, name, fallback, file] of written.matchAll(TOKEN)) {
      optional ||= fallback !== undefined;
      try {
        if (file !== undefined) values.push(await this.#file(file.trim(), folder));
        else if (name !== undefined) values.push(this.#variable(name, fallback));
        else if (token === '$${') values.push('${');
        else problems.add(STRAY);
      } catch (error) {
        problems.add(messageOf(error));
      }
    }
    for (const value of values) this.#filled += value.length;
    if (this.#filled > MOST_FILLED)
      return { text: undefined, problems: [`the variables come to more than ${MOST_FILLED / 2 ** 20} MiB`] };
    let next = 0;
    const text = written.replace(TOKEN, () => values[next++] ?? '');
    return { text: optional && text === '' ? undefined : text, problems: [...problems] };
  }

  #variable(name: string, fallback: string | undefined): string {
    const given = Object.hasOwn(this.#env, name) ? this.#env[name] : undefined;
    const value = given === '' ? (fallback ?? '') : (given ?? fallback);
    if (value === undefined) throw new Error(`the variable ${name} is not set`);
    return String(value);
  }

  async #file(written: string, folder: string): Promise<string> {
    const file = resolve(folder, written);
    const reading = this.#files.get(file) ?? readText(file);
    this.#files.set(file, reading);
    const text = await reading.catch((error) =>
      Promise.reject(new Error(`the file ${quote(written)} ${messageOf(error)}`)),
    );
    return text.replace(/(\r\n|\n|\r)$/, '');
  }
}

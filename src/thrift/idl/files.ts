// Reads a file and all that it includes.
import { readFile, realpath, stat } from 'node:fs/promises';
import { dirname, isAbsolute, join, parse as parsePath } from 'node:path';
import { messageOf } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { parse } from './parser.js';
import { Problem, type Problems } from './problems.js';
import { Scope } from './scope.js';

const MAX_FILES = 1000;
const MAX_BYTES = 16 * 2 ** 20;

async function firstFile(paths: readonly string[]): Promise<string | undefined> {
  for (const path of paths) if ((await stat(path).catch(() => undefined))?.isFile()) return path;
  return undefined;
}

class Loader {
  /** By real path. A file is undefined here until its includes are in. */
  readonly #scopes = new Map<string, Scope | undefined>();
  readonly #includePaths: readonly string[];
  readonly #problems: Problems;
  #bytes = 0;

  constructor(includePaths: readonly string[], problems: Problems) {
    this.#includePaths = includePaths;
    this.#problems = problems;
  }

  /** Gives undefined for a file that is still being loaded. */
  async load(path: string): Promise<Scope | undefined> {
    const real = await realpath(path).catch(() => path);
    if (this.#scopes.has(real)) return this.#scopes.get(real);
    this.#scopes.set(real, undefined);
    const { includes, definitions } = parse(path, await this.#read(path), this.#problems);
    const scope = new Scope(path, definitions, this.#problems);
    for (const include of includes) await this.#include(scope, include.path, include.line);
    this.#scopes.set(real, scope);
    return scope;
  }

  async #include(scope: Scope, written: string, line: number): Promise<void> {
    const folders = [dirname(scope.path), ...this.#includePaths];
    const path = await firstFile(isAbsolute(written) ? [written] : folders.map((folder) => join(folder, written)));
    const included = path === undefined ? undefined : await this.load(path);
    if (included !== undefined) return scope.include(parsePath(written).name, included);
    const missing = `is not in ${folders.map(quote).join(' or ')}; add its folder to the include paths`;
    this.#problems.add(scope.problem(line, `${quote(written)} ${path ? 'includes this file in turn' : missing}`));
  }

  async #read(path: string): Promise<string> {
    try {
      const status = await stat(path);
      if (!status.isFile()) throw new Error('it is not a file');
      if (this.#scopes.size > MAX_FILES) throw new Error(`there are more than ${MAX_FILES} files`);
      if ((this.#bytes += status.size) > MAX_BYTES) throw new Error(`the files hold more than ${MAX_BYTES >> 20} MiB`);
      const text = await readFile(path, 'utf8');
      if (text.includes('\0')) throw new Error('it is UTF-16, or not text; save it as UTF-8');
      return text;
    } catch (error) {
      return this.#problems.stopAt(new Problem(path, undefined, `cannot be read: ${messageOf(error)}`));
    }
  }
}

/** The main file and then its includes, nearest first. Each of those is named, the second `types` as `types_2`. */
export async function loadFiles(path: string, includePaths: readonly string[], problems: Problems): Promise<Scope[]> {
  const scopes = new Set([(await new Loader(includePaths, problems).load(path)) as Scope]);
  const names = new Set<string>();
  for (const scope of scopes) {
    for (const [name, included] of scope.includes()) {
      if (scopes.has(included)) continue;
      included.file = name;
      for (let count = 2; names.has(included.file); count++) included.file = `${name}_${count}`;
      names.add(included.file);
      scopes.add(included);
    }
  }
  return [...scopes];
}

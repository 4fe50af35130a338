import { formatPath, isPlain, type KeyPath, type Problem } from '../base/options.js';
import { CODE_OPTIONS, isMonitor } from '../monitor/options.js';
import { Bare, MOST_DEPTH, TOO_DEEP } from './file.js';
import type { ConfigProblem, Layer } from './layers.js';
import type { Variables } from './variables.js';

/** What one layer has at some key. */
interface Written {
  readonly layer: Layer;
  readonly value: unknown;
}

const REMOVED = Symbol('removed');

/** Objects that code gave to a monitor stay the objects that they are. */
function isOpaque(value: unknown, path: KeyPath): boolean {
  return path[0] === 'monitor' && (isMonitor(value) || Object.hasOwn(CODE_OPTIONS, path.at(-1) as string));
}

/** No table says what the `options` of a user's own type are, so there the spelling decides, as is usual in YAML. */
function unwrap(bare: Bare, path: KeyPath): unknown {
  return path[0] === 'services' && path[2] === 'options' ? bare.value : bare.text;
}

/**
 * Lays a config's layers over each other, and remembers which wrote what.
 * Variables are filled in on the way, so that those of an overridden value need not exist.
 */
export class Overlay {
  readonly problems: ConfigProblem[] = [];
  readonly #layers: readonly Layer[];
  readonly #variables: Variables;
  readonly #origins = new Map<string, Layer>();

  constructor(layers: readonly Layer[], variables: Variables) {
    this.#layers = layers;
    this.#variables = variables;
  }

  /** A copy of one section as all the layers make it. */
  async section(name: string): Promise<unknown> {
    const written = this.#layers.map((layer) => ({ layer, value: layer.sections }));
    const value = await this.#combine(at(written, name), [name], []);
    return value === REMOVED ? undefined : value;
  }

  /** The layer that wrote a key or, if none did, the nearest key above it. */
  originOf(path: KeyPath): Layer {
    for (let length = path.length; length > 0; length--) {
      const layer = this.#origins.get(formatPath(path.slice(0, length)));
      if (layer !== undefined) return layer;
    }
    return this.#layers[0] as Layer;
  }

  locate(problem: Problem): ConfigProblem {
    const layer = this.originOf(problem.path);
    return { ...problem, layer, line: layer.lineOf(problem.path) };
  }

  /** `written` has the latest layer last. */
  async #combine(written: readonly Written[], path: KeyPath, above: readonly unknown[]): Promise<unknown> {
    const last = written.at(-1);
    if (last === undefined) return undefined;
    const earlier = written.slice(0, -1);
    if (this.#layers.length > 1) this.#origins.set(formatPath(path), last.layer);
    const value = typeof last.value === 'string' ? await this.#fill(last.value, last.layer, path) : last.value;
    if (earlier.length > 0 && (value === undefined || last.value === '')) return this.#combine(earlier, path, above);
    // A null that removes nothing stays, so that a misspelt key is still reported.
    if (earlier.length > 0 && last.value === null) return REMOVED;
    if (last.value === null && last.layer.index > 0 && path.length === 2 && path[0] === 'services') {
      this.#report(path, 'cannot be removed: no earlier file has a service spelt so');
      return REMOVED;
    }
    if (value instanceof Bare) return unwrap(value, path);
    if (!(isPlain(value) || Array.isArray(value)) || isOpaque(value, path)) return value;
    if (above.includes(value)) return this.#report(path, 'holds itself');
    if (path.length > MOST_DEPTH) return this.#report(path.slice(0, 3), TOO_DEEP);
    const within = [...above, value];
    if (!Array.isArray(value)) return this.#merge(written, path, within);
    const items: unknown[] = [];
    for (const [index, item] of value.entries())
      items.push(await this.#combine([{ layer: last.layer, value: item }], [...path, index], within));
    return items;
  }

  /** Merges the objects that come after the last value which is no object. */
  async #merge(written: readonly Written[], path: KeyPath, within: readonly unknown[]): Promise<unknown> {
    const present: Written[] = [];
    for (const entry of written) if (!(await this.#isEmpty(entry))) present.push(entry);
    const objects = present.slice(present.findLastIndex(({ value }) => !isPlain(value) || isOpaque(value, path)) + 1);
    const entries: [string, unknown][] = [];
    for (const key of new Set(objects.flatMap(({ value }) => Object.keys(value as object)))) {
      const value = await this.#combine(at(objects, key), [...path, key], within);
      if (value !== REMOVED) entries.push([key, value]);
    }
    return Object.fromEntries(entries);
  }

  /** Its problems are not reported, since it is overridden. */
  async #isEmpty({ value, layer }: Written): Promise<boolean> {
    if (typeof value !== 'string' || value === '') return value === undefined || value === '';
    const { text, problems } = await this.#variables.fill(value, layer.folder);
    return text === undefined && problems.length === 0;
  }

  async #fill(written: string, layer: Layer, path: KeyPath): Promise<string | null | undefined> {
    if (!written.includes('${')) return written;
    const { text, problems } = await this.#variables.fill(written, layer.folder);
    for (const problem of problems) this.#report(path, problem);
    return problems.length > 0 ? null : text;
  }

  #report(path: KeyPath, message: string): null {
    this.problems.push(this.locate({ path, message }));
    return null;
  }
}

/** What these objects have at one key. */
function at(objects: readonly Written[], key: string): Written[] {
  return objects
    .filter(({ value }) => Object.hasOwn(value as object, key))
    .map(({ layer, value }) => ({ layer, value: (value as Record<string, unknown>)[key] }));
}

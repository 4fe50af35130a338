import { resolve } from 'node:path';
import { normalAddress } from './address.js';
import { MillpondError, messageOf } from './errors.js';
import type { ListSpec, MapSpec, ModuleSpec, NumberSpec, ObjectSpec, Spec, Table, VariantSpec } from './spec.js';
import { hasPrivateKey, kindOf, nearest, quote, suggest } from './text.js';
import { LONGEST_MS } from './time.js';

const LONGEST_PATH = 1024;
const LONGEST_NUMBER_SHOWN = 5;

export type KeyPath = readonly (string | number)[];

export interface Problem {
  readonly path: KeyPath;
  readonly message: string;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** An object written as a literal, in any realm. */
export function isPlain(value: unknown): value is Record<string, unknown> {
  return isRecord(value) && Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) === null;
}

export function formatPath(path: KeyPath): string {
  const steps = path.map((key) =>
    typeof key === 'number' ? `[${key}]` : `.${/^[\w-]+$/.test(key) ? key : quote(key)}`,
  );
  return steps.join('').replace(/^\./, '');
}

/** Tells a file's content, such as a key in PEM or base64, from its path, which errors may show. */
export function isPathLike(text: string): boolean {
  return (
    text.length <= LONGEST_PATH &&
    !hasPrivateKey(text) &&
    !/[\n\r\0]|-----BEGIN|^(?=.*[+=])[A-Za-z\d+/= ]{100,}$/.test(text)
  );
}

/** A long number may be a password. */
function shown(value: number): string {
  return String(value).length <= LONGEST_NUMBER_SHOWN || !Number.isFinite(value) ? String(value) : 'the number given';
}

/** Points from a wrong key to the nearest option, which may lie one level down, as `pool.max` does. */
function suggestOption(key: string, table: Table): string {
  const places = new Map(Object.keys(table).map((name) => [name, name]));
  for (const [outer, spec] of Object.entries(table)) {
    if (spec.kind !== 'object') continue;
    for (const name of Object.keys(spec.fields)) {
      if (key === `${outer}.${name}`) return `; write ${outer}: { ${name}: … }`;
      if (!places.has(name) && name.toLowerCase().startsWith(key.toLowerCase())) places.set(name, `${outer}.${name}`);
    }
  }
  const best = nearest(key, places.keys());
  return best === undefined ? '' : `; did you mean "${places.get(best)}"?`;
}

/** Checks values against their specs, fills in defaults and gathers every problem. Its output passes a second check unchanged. */
export class Checker {
  readonly problems: Problem[] = [];
  readonly #isConfig: boolean;
  readonly #folderOf: (path: KeyPath) => string;

  /**
   * With `folder` it reads a config: numbers and booleans may be text, words ignore letter case, null means absent,
   * and a path is relative to the folder, which may differ from key to key.
   */
  constructor(folder?: string | ((path: KeyPath) => string)) {
    this.#isConfig = folder !== undefined;
    this.#folderOf = typeof folder === 'function' ? folder : () => folder ?? '';
  }

  /** Which of `words` is meant, as they spell it. */
  word<Word extends string>(given: unknown, words: readonly Word[]): Word | undefined {
    if (words.includes(given as Word)) return given as Word;
    if (!this.#isConfig || typeof given !== 'string') return undefined;
    return words.find((word) => word.toLowerCase() === given.trim().toLowerCase());
  }

  report(path: KeyPath, message: string): undefined {
    this.problems.push({ path, message });
    return undefined;
  }

  check(spec: Spec, given: unknown, path: KeyPath): unknown {
    const value = given === undefined || (this.#isConfig && given === null) ? spec.default : given;
    if (value === undefined) return spec.required ? this.report(path, `is required (${spec.help})`) : undefined;
    const wrong = (expected: string): undefined => this.report(path, `must be ${expected}, not ${kindOf(value)}`);
    switch (spec.kind) {
      case 'integer':
      case 'number':
        return this.#number(spec, value, path);
      case 'boolean':
        return this.#boolean(value) ?? wrong('true or false');
      case 'string':
        if (typeof value !== 'string' || value === '') return wrong('text');
        // Errors, ours or a server's, repeat names and the like.
        return hasPrivateKey(value) ? this.report(path, 'holds a private key, which does not belong here') : value;
      case 'path':
        if (typeof value !== 'string' || value === '') return wrong('text');
        if (!isPathLike(value)) return this.report(path, "must be a file's path, not its content");
        return resolve(this.#folderOf(path), value);
      case 'choice': {
        const expected = `one of ${spec.choices.join(', ')}`;
        if (typeof value !== 'string') return wrong(expected);
        return (
          this.word(value, spec.choices) ?? this.report(path, `must be ${expected}${suggest(value, spec.choices)}`)
        );
      }
      case 'address':
        if (typeof value !== 'string' || value.trim() === '') return wrong('an address such as host:9090');
        try {
          return normalAddress(value, spec);
        } catch (error) {
          return this.report(path, messageOf(error));
        }
      case 'function':
        return typeof value === 'function' ? value : wrong('a function');
      case 'any':
        return value;
      case 'list':
        return this.#list(spec, value, path);
      case 'object':
        return this.#object(spec, value, path);
      case 'variant':
        return isRecord(value) ? this.#variant(spec, value, path) : wrong('an object with a type');
      case 'module':
        return isRecord(value) ? this.#module(spec, value, path) : wrong('an object');
      case 'map':
        return isRecord(value) ? this.#map(spec, value, path) : wrong('an object');
    }
  }

  #boolean(value: unknown): boolean | undefined {
    if (typeof value === 'boolean') return value;
    if (!this.#isConfig || typeof value !== 'string') return undefined;
    if (/^(true|yes|on)$/i.test(value.trim())) return true;
    return /^(false|no|off)$/i.test(value.trim()) ? false : undefined;
  }

  #number({ kind, min, max = LONGEST_MS, off }: NumberSpec, given: unknown, path: KeyPath): number | undefined {
    if (off && (given === Infinity || this.word(given, ['off']))) return Infinity;
    const isText = this.#isConfig && typeof given === 'string';
    const value =
      isText && /^\s*[+-]?\d+(_\d{3})*(\.\d+)?(e[+-]?\d+)?\s*$/i.test(given)
        ? Number(given.replaceAll('_', ''))
        : given;
    const isNumber = typeof value === 'number';
    if (isNumber && value >= min && value <= max && (kind === 'number' || Number.isInteger(value))) return value;
    const range = max === LONGEST_MS && !(Number(value) > max) ? `of at least ${min}` : `from ${min} to ${max}`;
    const expected = `a ${kind === 'integer' ? 'whole ' : ''}number ${range}${off ? ', or "off"' : ''}`;
    return this.report(path, `must be ${expected}, not ${isNumber ? shown(value) : kindOf(value)}`);
  }

  #list(spec: ListSpec, value: unknown, path: KeyPath): unknown[] | undefined {
    const items = typeof value === 'string' ? value.split(',').flatMap((item) => item.trim() || []) : [value].flat();
    if (spec.nonEmpty && items.length === 0) return this.report(path, 'must not be empty');
    return items.map((item, index) => this.check({ ...spec.items, required: true }, item, [...path, index]));
  }

  #object(spec: ObjectSpec, value: unknown, path: KeyPath): unknown {
    const switchedOn = spec.orBoolean ? this.#boolean(value) : undefined;
    if (switchedOn !== undefined) return switchedOn ? this.fields(spec.fields, {}, path) : undefined;
    const isShort = spec.shorthand !== undefined && typeof value === 'string';
    return this.fields(spec.fields, isShort ? { [spec.shorthand as string]: value } : value, path);
  }

  #variant({ variants }: VariantSpec, { type: given, ...others }: Record<string, unknown>, path: KeyPath): unknown {
    const choices = Object.keys(variants);
    const spec: Spec = { kind: 'choice', choices, required: true, help: choices.join(', ') };
    const type = this.check(spec, given, [...path, 'type']) as string | undefined;
    return type === undefined ? undefined : { type, ...this.fields(variants[type] as Table, others, path) };
  }

  /** The object itself is kept, since its methods may use `this`. An instance of a class has fields of its own. */
  #module({ fields }: ModuleSpec, value: Record<string, unknown>, path: KeyPath): unknown {
    const known = (): object => Object.fromEntries(Object.keys(fields).map((key) => [key, value[key]]));
    this.fields(fields, isPlain(value) ? value : known(), path);
    return value;
  }

  #map(spec: MapSpec, value: Record<string, unknown>, path: KeyPath): Record<string, unknown> {
    return Object.fromEntries(
      Object.entries(value).map(([key, item]) => [
        this.check(spec.keys, key, [...path, key]),
        this.check({ ...spec.values, required: true }, item, [...path, key]),
      ]),
    );
  }

  fields(table: Table, value: unknown, path: KeyPath): Record<string, unknown> | undefined {
    if (!isRecord(value)) return this.report(path, `must be an object, not ${kindOf(value)}`);
    const problemsBefore = this.problems.length;
    for (const key of Object.keys(value)) {
      if (!Object.hasOwn(table, key)) this.report([...path, key], `is not an option${suggestOption(key, table)}`);
    }
    const checked: Record<string, unknown> = {};
    for (const [key, spec] of Object.entries(table)) {
      const field = this.check(spec, value[key], [...path, key]);
      if (field !== undefined) checked[key] = field;
    }
    const allPassed = this.problems.length === problemsBefore;
    for (const [key, spec] of Object.entries(table)) {
      const conflict = allPassed && key in checked ? spec.conflict?.(checked[key], checked) : undefined;
      if (conflict !== undefined) this.report([...path, key], conflict);
      if (!('atMost' in spec) || spec.atMost === undefined) continue;
      const [own, bound] = [checked[key] as number, checked[spec.atMost] as number];
      if (own > bound)
        this.report([...path, key], `must not exceed ${spec.atMost} (${shown(own)} is above ${shown(bound)})`);
    }
    return checked;
  }
}

/** Returns the options with their defaults, or throws `INVALID_OPTION` naming every problem. */
export function checkOptions<T>(subject: string, table: Table, options: unknown): T {
  const checker = new Checker();
  const checked = checker.fields(table, options, []);
  if (checker.problems.length === 0) return checked as T;
  const problems = checker.problems.map(({ path, message }) => `${formatPath(path) || 'the options'}: ${message}`);
  throw new MillpondError('INVALID_OPTION', `${subject}: ${problems.join('\n  ')}`);
}

/** How long one caller will wait, and how it can give up. */
export interface CallOptions {
  /** An abort rejects with the signal's reason. */
  signal?: AbortSignal | undefined;
  timeoutMs?: number | undefined;
}

export const PRIORITIES = ['high', 'normal', 'low'] as const;

/** A caller's place in the queue. */
export type Priority = (typeof PRIORITIES)[number];

function refuseCallOption(key: string, further: readonly string[]): never {
  const known = ['signal', 'timeoutMs', ...further];
  const hint = suggest(key, known) || `; this call takes ${known.join(', ')}`;
  throw new MillpondError('INVALID_OPTION', `${quote(key)} is not an option${hint}`);
}

/**
 * The check that runs on every call, so it reads no table. Throws the reason of a signal that has already aborted.
 * `further` names the keys that this call takes beside `signal` and `timeoutMs`; of their values it checks `priority`.
 */
export function checkCallOptions(options: CallOptions & { priority?: unknown }, further: readonly string[] = []): void {
  if (typeof options !== 'object' || options === null || Array.isArray(options)) {
    throw new MillpondError('INVALID_OPTION', `a call's options must be an object, not ${kindOf(options)}`);
  }
  for (const key in options) {
    if (key === 'timeoutMs' || key === 'signal' || further.includes(key)) continue;
    if (options[key as keyof CallOptions] !== undefined) refuseCallOption(key, further);
  }
  const { signal, timeoutMs, priority } = options;
  if (priority !== undefined && priority !== 'high' && priority !== 'normal' && priority !== 'low') {
    throw new MillpondError('INVALID_OPTION', `priority: must be one of ${PRIORITIES.join(', ')}`);
  }
  if (timeoutMs !== undefined && !(typeof timeoutMs === 'number' && timeoutMs >= 0 && timeoutMs <= LONGEST_MS)) {
    throw new MillpondError('INVALID_OPTION', `timeoutMs: must be a number from 0 to ${LONGEST_MS}`);
  }
  if (signal === undefined) return;
  if (typeof signal?.addEventListener !== 'function') {
    throw new MillpondError('INVALID_OPTION', `signal: must be an AbortSignal, not ${kindOf(signal)}`);
  }
  if (signal.aborted) throw signal.reason;
}

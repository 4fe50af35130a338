import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { MillpondError } from '../base/errors.js';
import { formatPath, isPathLike, isRecord, type KeyPath } from '../base/options.js';
import { kindOf, suggest } from '../base/text.js';
import { oneLine } from '../monitor/words.js';
import { Bare, type FileProblem, type Parsed, readConfigFile } from './file.js';

const MOST_PROBLEMS_SHOWN = 100;
const SECTIONS = ['services', 'monitor'];
/** Keys at the top that are for editors, or for holding anchors. */
export const IGNORED_SECTION = /^(\$schema$|x-)/;

/** One of the files, or objects, that a config is made of. */
export type Source = { folder: string } & ({ file: string; absolute: string } | { file?: undefined; value: unknown });

/** A source, as read. */
export interface Layer {
  /** Its place among them. */
  readonly index: number;
  readonly file: string | undefined;
  /** What its paths are relative to. */
  readonly folder: string;
  readonly sections: Record<string, unknown>;
  readonly lineOf: (path: KeyPath) => number | undefined;
}

/** A problem, with the layer that it came from unless code gave it. */
export interface ConfigProblem extends FileProblem {
  readonly layer?: Layer;
}

/** Paths are fixed now, so that a later `chdir` misleads no reload. */
export function sourcesOf(config: unknown): Source[] {
  const all: unknown[] = Array.isArray(config) ? config : [config];
  if (all.length === 0) throw invalidConfig([{ path: [], message: 'the list of files is empty' }]);
  return all.map((given) => {
    const file = given instanceof URL ? fileURLToPath(given) : given;
    if (typeof file !== 'string') return { value: given, folder: resolve() };
    // It may hold a secret, so it must not be named as a file is.
    if (!isPathLike(file) || /^\s*(\{|services:)/.test(file))
      throw invalidConfig([{ path: [], message: "give a file's path or an object, not a file's content" }]);
    return { file, absolute: resolve(file), folder: dirname(resolve(file)) };
  });
}

async function readLayer(source: Source, index: number): Promise<{ layer: Layer; parsed: Parsed }> {
  const parsed: Parsed =
    source.file === undefined
      ? { value: source.value, problems: [], broken: false, lineOf: () => undefined }
      : await readConfigFile(source.absolute);
  const { value, problems, lineOf } = parsed;
  const report = (path: KeyPath, message: string): void => void problems.push({ path, message, line: lineOf(path) });
  const isEmpty = value === null || (value === undefined && source.file !== undefined);
  if (!parsed.broken && !isEmpty && (!isRecord(value) || value instanceof Bare)) {
    report([], `must be an object with the key services, not ${kindOf(value instanceof Bare ? value.value : value)}`);
    parsed.broken = true;
  }
  const root = isRecord(value) && !parsed.broken ? value : {};
  for (const key of Object.keys(root)) {
    if (!SECTIONS.includes(key) && !IGNORED_SECTION.test(key))
      report([key], `is not a section${suggest(key, SECTIONS)}`);
  }
  const sections = Object.fromEntries(SECTIONS.flatMap((key) => (key in root ? [[key, root[key]]] : [])));
  return { layer: { index, file: source.file, folder: source.folder, sections, lineOf }, parsed };
}

/** Reads every source. Throws `INVALID_CONFIG` if one cannot be made sense of; lesser problems are returned. */
export async function readLayers(sources: readonly Source[]): Promise<{ layers: Layer[]; problems: ConfigProblem[] }> {
  const read = await Promise.all(sources.map(readLayer));
  const problems = read.flatMap(({ layer, parsed }) => parsed.problems.map((problem) => ({ ...problem, layer })));
  if (read.some(({ parsed }) => parsed.broken)) throw invalidConfig(problems);
  return { layers: read.map(({ layer }) => layer), problems };
}

export function invalidConfig(problems: readonly ConfigProblem[]): MillpondError {
  const sorted = problems.toSorted(
    (a, b) => (a.layer?.index ?? -1) - (b.layer?.index ?? -1) || (a.line ?? 0) - (b.line ?? 0),
  );
  const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map(({ layer, line, path, message }) => {
    const place = layer?.file === undefined || line === undefined ? layer?.file : `${layer.file}:${line}`;
    return oneLine([place, formatPath(path), message].filter(Boolean).join(': '));
  });
  if (sorted.length > lines.length) lines.push(`and ${sorted.length - lines.length} more`);
  const title = `the config has ${sorted.length === 1 ? 'a problem' : `${sorted.length} problems`}:`;
  return new MillpondError('INVALID_CONFIG', [title, ...lines].join('\n  '));
}

import { dirname, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { hasCode, MillpondError } from '../base/errors.js';
import { Checker, formatPath, isRecord, type KeyPath } from '../base/options.js';
import type { Spec } from '../base/spec.js';
import { kindOf, quote, suggest } from '../base/text.js';
import type { Service } from '../driver/types.js';
import { type Loaded, loadMonitors } from '../monitor/load.js';
import { checkMonitors } from '../monitor/options.js';
import { foldName, oneLine } from '../monitor/words.js';
import { type ConfigProblem, type Parsed, readConfigFile } from './file.js';
import { KINDS, SERVICE_TYPES, type ServiceType } from './kinds.js';
import type { OpenOptions } from './types.js';
import { fillVariables } from './variables.js';

const MOST_PROBLEMS_SHOWN = 100;
const SECTIONS = ['services', 'monitor'];
/** Keys at the top that are for editors, or for holding anchors. */
export const IGNORED_SECTION = /^(\$schema$|x-)/;
const TYPE: Spec = { kind: 'choice', choices: SERVICE_TYPES, required: true, help: SERVICE_TYPES.join(', ') };

/** A service whose client is made but has not connected. */
export interface Prepared {
  readonly name: string;
  readonly type: ServiceType;
  readonly lazy: boolean;
  readonly client: Service;
}

export interface Config {
  services: Prepared[];
  monitors: Loaded[];
}

async function prepare(checker: Checker, name: string, given: unknown): Promise<Prepared | undefined> {
  const path = ['services', name];
  if (given !== null && !isRecord(given)) return checker.report(path, `must be an object, not ${kindOf(given)}`);
  const { type: typeGiven, ...options } = given ?? {};
  const type = checker.check(TYPE, typeGiven, [...path, 'type']) as ServiceType | undefined;
  if (type === undefined) return undefined;
  const table = await KINDS[type].options();
  const problemsBefore = checker.problems.length;
  const settings = checker.fields(table, options, path) as { lazy: boolean; pool: object };
  if (isRecord(options.pool) && (options.pool.name ?? name) !== name) {
    checker.report([...path, 'pool', 'name'], 'cannot be set: the pool has the name of its service');
  }
  if (checker.problems.length > problemsBefore) return undefined;
  try {
    const client = await KINDS[type].connect({ ...settings, pool: { ...settings.pool, name }, lazy: true } as never);
    return { name, type, lazy: settings.lazy, client };
  } catch (error) {
    // What only the driver can tell, such as a node that is listed twice.
    if (!hasCode(error, 'INVALID_OPTION')) throw error;
    return checker.report(path, error.message);
  }
}

async function prepareAll(checker: Checker, services: unknown): Promise<Prepared[]> {
  if (!isRecord(services) || Object.keys(services).length === 0) {
    const isEmpty = services === undefined || services === null || isRecord(services);
    checker.report(
      ['services'],
      isEmpty ? 'must name at least one service' : `must map names to services, not be ${kindOf(services)}`,
    );
    return [];
  }
  const spellings = new Map<string, string>();
  for (const name of Object.keys(services)) {
    const other = spellings.get(foldName(name));
    if (other !== undefined) checker.report(['services', name], `differs from ${quote(other)} only in letter case`);
    spellings.set(foldName(name), name);
  }
  if (spellings.has('')) checker.report(['services', ''], 'a service needs a name');
  const named = Object.entries(services).filter(([name]) => name !== '');
  const prepared = await Promise.all(named.map(([name, given]) => prepare(checker, name, given)));
  return prepared.filter((service) => service !== undefined);
}

function checkSections(checker: Checker, root: unknown): Record<string, unknown> | undefined {
  if (root === null) return {};
  if (!isRecord(root)) return checker.report([], `must be an object with the key services, not ${kindOf(root)}`);
  for (const key of Object.keys(root)) {
    if (!SECTIONS.includes(key) && !IGNORED_SECTION.test(key))
      checker.report([key], `is not a section${suggest(key, SECTIONS)}`);
  }
  return root;
}

/** A value that could not be read is null, and is not reported again as missing. */
function withoutEchoes(causes: readonly ConfigProblem[], others: readonly ConfigProblem[]): ConfigProblem[] {
  const spoilt = new Set(causes.map(({ path }) => formatPath(path)));
  return [
    ...causes,
    ...others.filter(({ path, message }) => !(message.startsWith('is required') && spoilt.has(formatPath(path)))),
  ];
}

function invalidConfig(file: string | undefined, problems: readonly ConfigProblem[]): MillpondError {
  const sorted = problems.toSorted((a, b) => (a.line ?? 0) - (b.line ?? 0));
  const lines = sorted.slice(0, MOST_PROBLEMS_SHOWN).map(({ line, path, message }) => {
    const place = file === undefined || line === undefined ? file : `${file}:${line}`;
    return oneLine([place, formatPath(path), message].filter(Boolean).join(': '));
  });
  if (sorted.length > lines.length) lines.push(`and ${sorted.length - lines.length} more`);
  const title = `the config has ${sorted.length === 1 ? 'a problem' : `${sorted.length} problems`}:`;
  return new MillpondError('INVALID_CONFIG', [title, ...lines].join('\n  '));
}

/** Reads and checks a config, and makes its clients, which open nothing yet. Throws `INVALID_CONFIG` with every problem. */
export async function loadConfig(source: unknown, { env = process.env, monitor }: OpenOptions): Promise<Config> {
  const file = source instanceof URL ? fileURLToPath(source) : typeof source === 'string' ? source : undefined;
  const parsed: Parsed =
    file === undefined
      ? { value: source, problems: [], broken: false, lineOf: () => undefined }
      : await readConfigFile(file);
  if (parsed.broken) throw invalidConfig(file, parsed.problems);

  const folder = file === undefined ? resolve() : dirname(resolve(file));
  const checker = new Checker(folder);
  const filler = new Checker();
  const root = checkSections(checker, parsed.value);
  const section = (key: string): unknown => fillVariables(filler, root?.[key], env, [key]);
  const services = root === undefined ? [] : await prepareAll(checker, section('services'));
  // What code gives in place of the file's monitors has no line, and its paths are the working directory's.
  const overrider = new Checker(resolve());
  const monitors =
    monitor === undefined
      ? await loadMonitors(checker, checkMonitors(checker, section('monitor'), ['monitor']), folder)
      : await loadMonitors(overrider, checkMonitors(overrider, monitor, ['options', 'monitor']), resolve());

  const locate = ({ path, message }: { path: KeyPath; message: string }): ConfigProblem => ({
    path,
    message,
    line: parsed.lineOf(path),
  });
  const causes = [...parsed.problems, ...filler.problems.map(locate)];
  const problems = withoutEchoes(causes, [...checker.problems.map(locate), ...overrider.problems]);
  if (problems.length === 0) return { services, monitors };
  await Promise.all(services.map(({ client }) => client.close({ timeoutMs: 0 })));
  throw invalidConfig(file, problems);
}

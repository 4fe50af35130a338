import { resolve } from 'node:path';
import { Checker, formatPath, isRecord, type KeyPath, type Problem } from '../base/options.js';
import { kindOf, quote } from '../base/text.js';
import { type Loaded, loadMonitors } from '../monitor/load.js';
import { checkMonitors } from '../monitor/options.js';
import { foldName } from '../monitor/words.js';
import { type ConfigProblem, invalidConfig, readLayers, type Source } from './layers.js';
import { Overlay } from './overlay.js';
import { type Context, type Prepared, prepare } from './prepare.js';
import type { OpenOptions } from './types.js';
import { Variables } from './variables.js';

export interface Config {
  readonly services: readonly Prepared[];
  readonly monitors: readonly Loaded[];
  /** Adds the file and line that a key came from. */
  readonly locate: (problem: Problem) => ConfigProblem;
}

async function prepareAll(context: Context, services: unknown): Promise<Prepared[]> {
  const { checker } = context;
  if (!isRecord(services) || Object.keys(services).length === 0) {
    const isEmpty = services === undefined || services === null || isRecord(services);
    checker.report(
      ['services'],
      isEmpty ? 'must name at least one service' : `must map names to services, not be ${kindOf(services)}`,
    );
    return [];
  }
  const spellings = new Map<string, string>();
  const prepared: Prepared[] = [];
  for (const [name, written] of Object.entries(services)) {
    const other = spellings.get(foldName(name));
    if (other !== undefined) checker.report(['services', name], `differs from ${quote(other)} only in letter case`);
    spellings.set(foldName(name), name);
    const service =
      name === '' ? checker.report(['services', ''], 'a service needs a name') : await prepare(context, name, written);
    if (service !== undefined) prepared.push(service);
  }
  return prepared;
}

/** A value that could not be read is null, and is not reported again as missing. */
function withoutEchoes(causes: readonly ConfigProblem[], others: readonly ConfigProblem[]): ConfigProblem[] {
  const spoilt = new Set(causes.map(({ path }) => formatPath(path)));
  return [
    ...causes,
    ...others.filter(({ path, message }) => !(message.startsWith('is required') && spoilt.has(formatPath(path)))),
  ];
}

export async function closeAll(services: Iterable<Pick<Prepared, 'client'>>, timeoutMs: number): Promise<void> {
  await Promise.all(Array.from(services, ({ client }) => client.close({ timeoutMs })));
}

/** Reads and checks a config, and makes its clients, which open nothing yet. Throws `INVALID_CONFIG` with every problem. */
export async function loadConfig(
  sources: readonly Source[],
  { env = process.env, types = {}, monitor }: OpenOptions,
  running: Context['running'] = () => undefined,
): Promise<Config> {
  const { layers, problems: unread } = await readLayers(sources);
  const overlay = new Overlay(layers, new Variables(env));
  const folderOf = (path: KeyPath): string => overlay.originOf(path).folder;
  const locate = (problem: Problem): ConfigProblem => overlay.locate(problem);
  const checker = new Checker(folderOf);

  const written = await overlay.section('services');
  const services = await prepareAll({ checker, types, folderOf, running }, written);
  // What code gives in place of the file's monitors has no line, and its paths are the working directory's.
  const overrider = new Checker(resolve());
  const monitors =
    monitor === undefined
      ? await loadMonitors(
          checker,
          checkMonitors(checker, await overlay.section('monitor'), ['monitor']),
          folderOf(['monitor']),
        )
      : await loadMonitors(overrider, checkMonitors(overrider, monitor, ['options', 'monitor']), resolve());

  const problems = withoutEchoes(
    [...unread, ...overlay.problems],
    [...checker.problems.map(locate), ...overrider.problems],
  );
  if (problems.length === 0) return { services, monitors, locate };
  await closeAll(services, 0);
  throw invalidConfig(problems);
}

import { isDeepStrictEqual } from 'node:util';
import { isRecord, type KeyPath, type Problem } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { quote } from '../base/text.js';
import type { Loaded } from '../monitor/load.js';
import type { Config } from './config.js';
import type { Directory } from './directory.js';
import { invalidConfig } from './layers.js';
import type { Prepared } from './prepare.js';

const FIXED = 'cannot change while the service runs; restart, or add a service of another name';

/** A service that runs, and what the config now says of it. */
export interface Change {
  readonly running: Prepared;
  readonly wanted: Prepared;
  /** The settings that differ. */
  readonly keys: readonly string[];
}

export interface Changes {
  readonly added: readonly Prepared[];
  readonly changed: readonly Change[];
  readonly removed: readonly Prepared[];
}

function fixedChanges(
  table: Table,
  before: Record<string, unknown>,
  after: Record<string, unknown>,
  path: KeyPath,
): KeyPath[] {
  return Object.entries(table).flatMap(([key, spec]) => {
    const [old, fresh] = [before[key], after[key]];
    if (isDeepStrictEqual(old, fresh)) return [];
    if (spec.fixed) return [[...path, key]];
    return spec.kind === 'object' && isRecord(old) && isRecord(fresh)
      ? fixedChanges(spec.fields, old, fresh, [...path, key])
      : [];
  });
}

/** A client that was handed out must stay what it was. */
function refusals({ running, wanted }: Change): Problem[] {
  const path = ['services', wanted.name];
  if (running.name !== wanted.name)
    return [{ path, message: `cannot be spelt otherwise than ${quote(running.name)} while it runs` }];
  if (running.kind === wanted.kind && running.own === wanted.own)
    return fixedChanges(wanted.table, running.settings, wanted.settings, path).map((fixed) => ({
      path: fixed,
      message: FIXED,
    }));
  if (running.own !== wanted.own || wanted.own === undefined) return [{ path: [...path, 'type'], message: FIXED }];
  if (running.kind.accessor !== wanted.kind.accessor) return [{ path: [...path, 'keyed'], message: FIXED }];
  return [{ path: [...path, 'nodes'], message: 'cannot be added or removed while the service runs' }];
}

function compare(running: Prepared, wanted: Prepared): Change {
  const keys = Object.keys(wanted.table).filter(
    (key) => !isDeepStrictEqual(running.settings[key], wanted.settings[key]),
  );
  return { running, wanted, keys };
}

/** What a reload has to do. Throws `INVALID_CONFIG` for all that cannot change live. */
export function findChanges(directory: Directory, monitors: readonly Loaded[], config: Config): Changes {
  const pairs = config.services.flatMap((wanted) => {
    const running = directory.find(wanted.name);
    return running === undefined ? [] : [compare(running, wanted)];
  });
  const problems = pairs.flatMap(refusals);
  const [before, after] = [monitors, config.monitors].map((list) => list.map((entry) => ({ ...entry, path: [] })));
  if (!isDeepStrictEqual(before, after))
    problems.push({ path: ['monitor'], message: 'cannot change without a restart' });
  if (problems.length > 0) throw invalidConfig(problems.map(config.locate));
  const staying = new Set(pairs.map(({ running }) => running));
  return {
    added: config.services.filter(({ name }) => directory.find(name) === undefined),
    changed: pairs.filter(({ keys }) => keys.length > 0),
    removed: directory.services.filter((service) => !staying.has(service)),
  };
}

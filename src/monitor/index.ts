import { MillpondError } from '../base/errors.js';
import { Checker, formatPath, isRecord } from '../base/options.js';
import { quote, suggest } from '../base/text.js';
import { Hub } from './hub.js';
import { loadMonitors } from './load.js';
import { checkLogger } from './log.js';
import { checkMonitors } from './options.js';
import type { Source } from './service.js';
import type { Logger, Monitored, Monitoring, Monitors } from './types.js';

export type * from './types.js';

export interface AttachOptions {
  /** The names of pools that `/health` lists but does not fail for. */
  lazy?: readonly string[];
  /** Is given the monitors' output as records, in place of standard error. */
  logger?: Logger;
}

const ATTACH_OPTIONS = {
  lazy: { kind: 'list', items: { kind: 'string', help: "A pool's name" }, default: [], help: 'Names of pools' },
  logger: { kind: 'any', help: 'Where output goes' },
} as const;

function checkSources(checker: Checker, pools: readonly Monitored[], lazy: ReadonlySet<string>): Source[] {
  const sources = new Map<string, Source>();
  for (const [index, pool] of pools.entries()) {
    if (!isRecord(pool) || typeof pool.stats !== 'function' || typeof pool.subscribe !== 'function') {
      checker.report(['pools', index], "must be a pool, a cluster or a driver's client");
      continue;
    }
    const { name } = pool.stats();
    if (sources.has(name))
      checker.report(['pools', index], `is also named ${quote(name)}; give each pool its own name`);
    sources.set(name, { name, lazy: lazy.has(name), pool });
  }
  for (const name of lazy) {
    if (!sources.has(name))
      checker.report(['options', 'lazy'], `no pool is named ${quote(name)}${suggest(name, sources.keys())}`);
  }
  return [...sources.values()];
}

/**
 * Puts monitors on pools, clusters and drivers' clients: by default `console` and `alerts`.
 * A module's path is relative to the working directory. Close the result after the pools.
 */
export async function attachMonitors(
  pools: Monitored | readonly Monitored[],
  monitors?: Monitors,
  options: AttachOptions = {},
): Promise<Monitoring> {
  const checker = new Checker();
  const checked: AttachOptions = checker.fields(ATTACH_OPTIONS, options, ['options']) ?? {};
  const logger = checkLogger(checker, checked.logger, ['options', 'logger']);
  const sources = checkSources(checker, [pools].flat(), new Set(checked.lazy));
  const entries = await loadMonitors(checker, checkMonitors(checker, monitors, ['monitors']), '.');
  if (checker.problems.length === 0) return Hub.start(sources, entries, 'running', logger);
  const problems = checker.problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
  throw new MillpondError('INVALID_OPTION', `attachMonitors: ${problems.join('\n  ')}`);
}

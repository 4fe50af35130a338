import { importDefault } from '../base/modules.js';
import type { Checker } from '../base/options.js';
import { quote } from '../base/text.js';
import { type Entry, HOOKS, isMonitor } from './options.js';
import { describe } from './words.js';

/** An entry whose module, if it named one, has been imported. */
export type Loaded = Exclude<Entry, { type: 'module' }>;

async function loadEntry(checker: Checker, entry: Entry, folder: string): Promise<Loaded | undefined> {
  if (entry.type !== 'module') return entry;
  const { file, path } = entry;
  let monitor: unknown;
  try {
    monitor = await importDefault(file, folder);
  } catch (error) {
    return checker.report(path, `${quote(file)} cannot be loaded: ${describe(error)}`);
  }
  if (isMonitor(monitor)) return { type: 'custom', monitor, path };
  return checker.report(path, `the default export of ${quote(file)} must be an object with any of ${HOOKS.join(', ')}`);
}

/** Imports custom monitors, relative to `folder`. Problems go to the checker. */
export async function loadMonitors(checker: Checker, entries: readonly Entry[], folder: string): Promise<Loaded[]> {
  const loaded = await Promise.all(entries.map((entry) => loadEntry(checker, entry, folder)));
  return loaded.filter((entry) => entry !== undefined);
}

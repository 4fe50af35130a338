import { guarded } from '../base/events.js';
import type { Checker, KeyPath } from '../base/options.js';
import type { Logger } from './types.js';
import { oneLine } from './words.js';

const LEVELS = ['info', 'warn', 'error'] as const;

export type Level = (typeof LEVELS)[number];

/** Reports a `logger` option that lacks one of pino's three methods. */
export function checkLogger(checker: Checker, given: unknown, path: KeyPath): Logger | undefined {
  if (given === undefined) return undefined;
  if (LEVELS.every((level) => typeof (given as Partial<Logger> | null)?.[level] === 'function')) return given as Logger;
  return checker.report(path, `must be an object with the methods ${LEVELS.join(', ')}`);
}

/** Writes one-line messages to the user's logger, or else to standard error. It never throws. */
export function createLog(logger: Logger | undefined): Logger {
  const at = (level: Level) => (fields: object, message: string) =>
    void guarded(() =>
      logger === undefined
        ? console.error('%s', `${new Date().toISOString()} millpond ${oneLine(message)}`)
        : logger[level](fields, oneLine(message)),
    );
  return { info: at('info'), warn: at('warn'), error: at('error') };
}

import { Checker, checkOptions, isRecord } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { kindOf } from '../base/text.js';
import { checkLogger } from '../monitor/log.js';
import { DRIVERS } from './kinds.js';
import type { OpenOptions } from './types.js';

const OPEN_OPTIONS: Table = {
  env: {
    kind: 'any',
    help: 'Where variables are looked up',
    conflict: (env) => (isRecord(env) ? undefined : `must be an object, not ${kindOf(env)}`),
  },
  types: {
    kind: 'map',
    keys: { kind: 'string', help: "A type's name" },
    values: { kind: 'function', help: "Takes a service's options and gives its pool's hooks" },
    help: 'Types of your own, by name',
    conflict(types) {
      const taken = Object.keys(types as object).find((name) => Object.hasOwn(DRIVERS, name.toLowerCase()));
      return taken && `${taken} is a built-in type; give yours another name`;
    },
  },
  logger: {
    kind: 'any',
    help: 'Gets what would go to standard error',
    conflict(logger) {
      const checker = new Checker();
      checkLogger(checker, logger, []);
      return checker.problems[0]?.message;
    },
  },
  monitor: { kind: 'any', help: "Monitors in place of the file's" },
};

export function checkOpenOptions(subject: string, options: unknown): OpenOptions {
  return checkOptions(subject, OPEN_OPTIONS, options);
}

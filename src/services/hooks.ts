import { messageOf } from '../base/errors.js';
import { Checker, formatPath, isPlain, isRecord } from '../base/options.js';
import { kindOf } from '../base/text.js';
import { later } from '../base/time.js';
import { describe } from '../monitor/words.js';
import { HOOKS } from '../pool/options.js';
import type { ServiceType } from './types.js';

/** Shorter text is too likely to stand in a message by chance. */
const SHORTEST_SECRET = 4;
/** A type that never answered would hold up start-up, or every later reload. */
const LONGEST_WAIT_MS = 60_000;
const NO_ANSWER = Symbol('no answer');

/** A type may fill in its options. Had it done so to ours, every reload would ask it again. */
function copyOf(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(copyOf);
  return isPlain(value) ? Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copyOf(item)])) : value;
}

function ask(type: ServiceType, options: unknown): Promise<unknown> {
  return new Promise((resolve, reject) => {
    const answer = Promise.resolve(type(copyOf(options)));
    const timer = later(LONGEST_WAIT_MS, () => resolve(NO_ANSWER)).ref();
    void answer.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}

function textsIn(value: unknown, depth = 0): string[] {
  if (typeof value === 'string' || typeof value === 'number') return [String(value)];
  const isOpen = typeof value === 'object' && value !== null && !ArrayBuffer.isView(value) && depth < 4;
  return isOpen ? Object.values(value).flatMap((item) => textsIn(item, depth + 1)) : [];
}

/** Any option may be a secret, and a library's error may repeat it. */
function describeWithout(error: unknown, options: unknown): string {
  const secrets = textsIn(options).filter((text) => text.length >= SHORTEST_SECRET);
  const longestFirst = secrets.toSorted((a, b) => b.length - a.length);
  return describe(longestFirst.reduce((text, secret) => text.replaceAll(secret, '***'), messageOf(error)));
}

/** The hooks that a type gives for these options. The error says what is wrong, in words that follow the type's name. */
export async function hooksOf(type: ServiceType, options: unknown): Promise<object> {
  let given: unknown;
  try {
    given = await ask(type, options);
  } catch (error) {
    // oxlint-disable-next-line preserve-caught-error -- the cause may hold a secret
    throw new Error(`threw: ${describeWithout(error, options)}`);
  }
  if (given === NO_ANSWER) throw new Error(`gave no hooks within ${LONGEST_WAIT_MS / 1000} s`);
  if (!isRecord(given)) throw new Error(`must give an object with a create function, not ${kindOf(given)}`);
  const checker = new Checker();
  checker.check({ kind: 'module', fields: HOOKS, help: '' }, given, []);
  const faults = checker.problems.map(({ path, message }) => `${formatPath(path)} ${message}`);
  if (faults.length > 0) throw new Error(`gives the wrong hooks: ${faults.join('; ')}`);
  const methods = given as Record<string, ((...args: unknown[]) => unknown) | undefined>;
  return Object.fromEntries(Object.keys(HOOKS).map((name) => [name, methods[name]?.bind(given)]));
}

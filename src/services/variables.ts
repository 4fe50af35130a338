import type { Checker, KeyPath } from '../base/options.js';
import { CODE_OPTIONS, isMonitor } from '../monitor/options.js';

export const MOST_DEPTH = 32;

export type Env = Readonly<Record<string, string | undefined>>;

/** `${NAME}` or `${NAME:-default}`. */
export const VARIABLE = /\$\{([A-Za-z_]\w*)(?::-([^{}\n]*))?\}/g;
/** The escape `$${`, a variable, or a `${` that begins none. */
const TOKEN = new RegExp(`\\$\\$\\{|${VARIABLE.source}|\\$\\{`, 'g');

function fillText(checker: Checker, text: string, env: Env, path: KeyPath): string | null {
  const problems = new Set<string>();
  let optional = false;
  const filled = text.replace(TOKEN, (token, name?: string, fallback?: string) => {
    if (token === '$${') return '${';
    const value = name !== undefined && Object.hasOwn(env, name) ? env[name] : undefined;
    optional ||= fallback !== undefined;
    if (name === undefined)
      problems.add('has a ${ that begins neither ${NAME} nor ${NAME:-default}; write $${ for the text itself');
    else if (value === undefined && fallback === undefined) problems.add(`the variable ${name} is not set`);
    return String(value === '' ? (fallback ?? '') : (value ?? fallback));
  });
  for (const problem of problems) checker.report(path, problem);
  // `${NAME:-}` leaves an option out when the variable is not set.
  return problems.size > 0 || (optional && filled === '') ? null : filled;
}

/** A copy of a parsed config with the variables in its values filled in. What they bring is never read again. */
export function fillVariables(
  checker: Checker,
  value: unknown,
  env: Env,
  path: KeyPath,
  above: readonly unknown[] = [],
): unknown {
  if (typeof value === 'string') return value.includes('${') ? fillText(checker, value, env, path) : value;
  if (typeof value !== 'object' || value === null) return value;
  // Objects that code gave stay the objects that they are.
  if (path[0] === 'monitor' && (isMonitor(value) || Object.hasOwn(CODE_OPTIONS, path.at(-1) as string))) return value;
  if (above.includes(value)) return checker.report(path, 'holds itself');
  if (path.length > MOST_DEPTH) return checker.report(path.slice(0, 3), `nested more than ${MOST_DEPTH} deep`);
  const fill = (item: unknown, key: string | number): unknown =>
    fillVariables(checker, item, env, [...path, key], [...above, value]);
  if (Array.isArray(value)) return value.map(fill);
  if (Object.getPrototypeOf(Object.getPrototypeOf(value) ?? value) !== null) return value;
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, fill(item, key)]));
}

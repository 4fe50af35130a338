import { isDeepStrictEqual } from 'node:util';
import { hasCode, messageOf } from '../base/errors.js';
import { importDefault, MODULE_PATH } from '../base/modules.js';
import { type Checker, isPathLike, isRecord, type KeyPath } from '../base/options.js';
import type { Spec, Table } from '../base/spec.js';
import { kindOf, quote, suggest } from '../base/text.js';
import { describe } from '../monitor/words.js';
import { type Client, DRIVERS, type Kind, type Settings } from './kinds.js';
import { hooksOf } from './hooks.js';
import { OWN_KINDS } from './own-types.js';
import type { ServiceType } from './types.js';

export const KEYED: Spec = { kind: 'boolean', default: false, help: 'Keep a pool for each key' };

/** A service whose client is made, though it may not have connected. */
export interface Prepared {
  readonly name: string;
  /** A driver's name, a name from `types`, or a module's path as it was written. */
  readonly type: string;
  /** The function of a user's own type. */
  readonly own: ServiceType | undefined;
  readonly kind: Kind;
  readonly table: Table;
  readonly settings: Settings;
  readonly client: Client;
}

export interface Context {
  readonly checker: Checker;
  readonly types: Readonly<Record<string, ServiceType>>;
  readonly folderOf: (path: KeyPath) => string;
  /** On a reload, the service that runs under this name. */
  readonly running: (name: string) => Prepared | undefined;
}

const isModulePath = (given: unknown): given is string =>
  typeof given === 'string' && MODULE_PATH.test(given) && isPathLike(given);

/** A module's default export, or `undefined` once its failure is reported. */
async function load({ checker, folderOf }: Context, file: string, path: KeyPath): Promise<unknown> {
  try {
    return (await importDefault(file, folderOf(path))) ?? checker.report(path, `${quote(file)} has no default export`);
  } catch (error) {
    return checker.report(path, `${quote(file)} cannot be loaded: ${describe(error)}`);
  }
}

async function findType(
  context: Context,
  given: unknown,
  path: KeyPath,
): Promise<Pick<Prepared, 'type' | 'own'> | undefined> {
  const { checker, types } = context;
  const names = [...Object.keys(DRIVERS), ...Object.keys(types)];
  const type = checker.word(given, names);
  if (type !== undefined) return { type, own: Object.hasOwn(types, type) ? types[type] : undefined };
  const choices = `${names.join(', ')}, or a module's path such as ./postgres.js`;
  if (given === undefined || given === null) return checker.report(path, `is required (${choices})`);
  if (!isModulePath(given)) {
    const hint = typeof given === 'string' ? suggest(given, names) : '';
    return checker.report(path, `must be ${choices}${hint || '; other names must be given in types'}`);
  }
  const own = await load(context, given, path);
  if (typeof own === 'function') return { type: given, own: own as ServiceType };
  if (own === undefined) return undefined;
  return checker.report(
    path,
    `the default export of ${quote(given)} must be a function that gives { create, destroy }`,
  );
}

/** Which kind a user's own type makes, and the keys that are left for that kind's table. */
function ownKind(checker: Checker, given: Record<string, unknown>, path: KeyPath): [Kind, Record<string, unknown>] {
  const { keyed, nodes, ...others } = given;
  const hasNodes = nodes !== undefined && nodes !== null;
  if (checker.check(KEYED, keyed, [...path, 'keyed']) !== true)
    return hasNodes ? [OWN_KINDS.cluster, { nodes, ...others }] : [OWN_KINDS.pool, others];
  if (hasNodes) checker.report([...path, 'nodes'], 'cannot go with keyed: let create choose the server by the key');
  return [OWN_KINDS.keyed, others];
}

/** Puts each module in place of its path. */
async function withModules(
  context: Context,
  table: Table,
  given: Record<string, unknown>,
  path: KeyPath,
): Promise<object> {
  const loaded = { ...given };
  for (const [key, { kind }] of Object.entries(table)) {
    const file = given[key];
    if (kind !== 'module' || typeof file !== 'string') continue;
    loaded[key] = isModulePath(file)
      ? await load(context, file, [...path, key])
      : context.checker.report([...path, key], `must be a module's path, such as ./${key}.js`);
  }
  return loaded;
}

/** A type is asked again only when its options have changed. */
function hooksFor(own: ServiceType, options: unknown, running: Prepared | undefined): unknown {
  const isSame = running?.own === own && isDeepStrictEqual(running.settings.options, options);
  return isSame ? running.settings.hooks : hooksOf(own, options);
}

/** Checks one service and makes its client. Problems go to the checker. */
export async function prepare(context: Context, name: string, written: unknown): Promise<Prepared | undefined> {
  const { checker } = context;
  const path = ['services', name];
  if (!isRecord(written ?? {})) return checker.report(path, `must be an object, not ${kindOf(written)}`);
  const problemsBefore = checker.problems.length;
  const { type: typeGiven, ...others } = (written ?? {}) as Record<string, unknown>;
  const found = await findType(context, typeGiven, [...path, 'type']);
  if (found === undefined) return undefined;
  const { type, own } = found;
  const [kind, given] = own === undefined ? [DRIVERS[type] as Kind, others] : ownKind(checker, others, path);
  const table = await kind.options();
  const checked = checker.fields(table, await withModules(context, table, given, path), path) as Settings;
  if (isRecord(given.pool) && (given.pool.name ?? name) !== name) {
    checker.report([...path, 'pool', 'name'], 'cannot be set: the pool has the name of its service');
  }
  if (checker.problems.length > problemsBefore) return undefined;
  let settings: Settings = { ...checked, pool: { ...checked.pool, name } };
  try {
    if (own !== undefined)
      settings = { ...settings, hooks: await hooksFor(own, checked.options, context.running(name)) };
  } catch (error) {
    return checker.report([...path, 'type'], `${quote(type)} ${messageOf(error)}`);
  }
  try {
    return { name, type, own, kind, table, settings, client: await kind.make(settings) };
  } catch (error) {
    // What only the client can tell, such as a node that is listed twice.
    if (!hasCode(error, 'INVALID_OPTION')) throw error;
    return checker.report(path, error.message);
  }
}

import { messageOf } from '../base/errors.js';
import { Checker, formatPath, isRecord } from '../base/options.js';
import type { Table } from '../base/spec.js';
import { kindOf } from '../base/text.js';
import { createCluster } from '../cluster/index.js';
import { nodesSpec } from '../cluster/options.js';
import { describe } from '../monitor/words.js';
import { createPool } from '../pool/index.js';
import { HOOKS, POOL_OPTIONS } from '../pool/options.js';
import type { Kind, Settings } from './kinds.js';
import type { ServiceType } from './types.js';

/** Shorter text is too likely to stand in a message by chance. */
const SHORTEST_SECRET = 4;

function tableOf(poolOptions: Table, more?: Table): Table {
  return {
    options: { kind: 'any', default: {}, help: "What the type's function is given" },
    pool: { kind: 'object', fields: poolOptions, default: {}, help: "The pool's options" },
    lazy: { kind: 'boolean', default: false, help: 'Do not connect at start-up' },
    ...more,
  };
}

const flatten = ({ pool, hooks, nodes }: Settings): never =>
  ({ ...pool, ...(hooks as object), ...(nodes !== undefined && { nodes }) }) as never;

/** What a service of a user's own type can be. Its settings also hold its `hooks`. */
export const OWN_KINDS = {
  pool: {
    accessor: 'pool',
    options: async () => tableOf(POOL_OPTIONS),
    make: (settings) => createPool(flatten(settings)),
  },
  cluster: {
    accessor: 'pool',
    nodesKey: 'nodes',
    options: async () => tableOf(POOL_OPTIONS, { nodes: nodesSpec({ opaque: true }, 'The addresses to connect to') }),
    make: (settings) => createCluster(flatten(settings)),
  },
} satisfies Record<string, Kind>;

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
    given = await type(options as never);
  } catch (error) {
    // oxlint-disable-next-line preserve-caught-error -- the cause may hold a secret
    throw new Error(`threw: ${describeWithout(error, options)}`);
  }
  if (!isRecord(given)) throw new Error(`must give an object with a create function, not ${kindOf(given)}`);
  const checker = new Checker();
  checker.check({ kind: 'module', fields: HOOKS, help: '' }, given, []);
  const faults = checker.problems.map(({ path, message }) => `${formatPath(path)} ${message}`);
  if (faults.length > 0) throw new Error(`gives the wrong hooks: ${faults.join('; ')}`);
  const methods = given as Record<string, ((...args: unknown[]) => unknown) | undefined>;
  return Object.fromEntries(Object.keys(HOOKS).map((name) => [name, methods[name]?.bind(given)]));
}

import type { Spec, Table } from '../base/spec.js';
import { KEYED_OPTIONS } from '../keyed/options.js';
import { CODE_OPTIONS, DEFAULT_MONITORS, MODULE_PATH, MONITOR_OPTIONS } from '../monitor/options.js';
import { DRIVERS } from './kinds.js';
import { IGNORED_SECTION } from './layers.js';
import { OWN_KINDS } from './own-types.js';
import { KEYED } from './prepare.js';
import { VARIABLE } from './variables.js';

type Schema = Record<string, unknown>;

const FILLED_IN = { $ref: '#/definitions/variable' };
const TEXT = { type: 'string', minLength: 1 };

/** Any of these words in any letter case, for which JSON Schema's patterns have no flag. */
function anyCase(words: readonly string[]): Schema {
  const either = (char: string): string => `[${char.toUpperCase()}${char.toLowerCase()}]`;
  return { type: 'string', pattern: `^(${words.map((word) => word.replace(/[a-z.]/gi, either)).join('|')})$` };
}

const BOOLEAN = [{ type: 'boolean' }, anyCase(['true', 'false', 'yes', 'no', 'on', 'off']), FILLED_IN];

/** The forms that a file may give a value in. */
function formsOf(spec: Spec): Schema[] {
  switch (spec.kind) {
    case 'integer':
    case 'number': {
      const number = { type: spec.kind, minimum: spec.min, maximum: spec.max };
      return [
        number,
        ...(spec.off ? [{ const: 'off' }, anyCase(['off'])] : []),
        { type: 'string', pattern: '^[0-9][0-9_.eE+]*$' },
        FILLED_IN,
      ];
    }
    case 'boolean':
      return BOOLEAN;
    case 'string':
      // An editor takes a password such as 1234 for a number. We do not.
      return [TEXT, { type: 'number' }, { type: 'boolean' }];
    case 'path':
    case 'module':
    case 'address':
      return [TEXT];
    case 'choice':
      return [{ enum: spec.choices }, anyCase(spec.choices), FILLED_IN];
    case 'function':
    case 'any':
      return [{}];
    case 'list': {
      const item = formsOf(spec.items);
      return [{ type: 'array', items: { anyOf: item }, minItems: spec.nonEmpty ? 1 : 0 }, ...item];
    }
    case 'object':
      return [objectOf(spec.fields), ...(spec.shorthand ? [TEXT] : []), ...(spec.orBoolean ? BOOLEAN : [])];
    case 'variant':
      return [byType(Object.entries(spec.variants))];
    case 'map':
      return [{ type: 'object', additionalProperties: { anyOf: formsOf(spec.values) } }];
  }
}

function schemaOf(spec: Spec): Schema {
  const anyOf = [...formsOf(spec), ...(spec.required ? [] : [{ type: 'null' }])];
  return { description: spec.help, default: spec.default === Infinity ? 'off' : spec.default, anyOf };
}

function objectOf(table: Table, hasType = false): Schema {
  const fields = Object.entries(table).filter(([key, { kind }]) => kind !== 'function' && !(key in CODE_OPTIONS));
  return {
    type: 'object',
    properties: {
      ...(hasType && { type: {} }),
      ...Object.fromEntries(fields.map(([key, spec]) => [key, schemaOf(spec)])),
    },
    required: fields.filter(([, spec]) => spec.required).map(([key]) => key),
    additionalProperties: false,
  };
}

/** An object whose `type` says which table holds, so that an editor completes and reports that table's keys alone. */
function byType(tables: readonly (readonly [string, Table])[]): Schema {
  return {
    type: 'object',
    required: ['type'],
    properties: { type: { anyOf: formsOf({ kind: 'choice', choices: tables.map(([type]) => type), help: '' }) } },
    allOf: tables.map(([type, table]) => ({
      if: { properties: { type: anyCase([type]) }, required: ['type'] },
      // oxlint-disable-next-line unicorn/no-thenable -- a keyword of JSON Schema
      then: objectOf(table, true),
    })),
  };
}

/** A service's pool has the name of the service. */
function withoutPoolName(table: Table): Table {
  const pool = table.pool as Spec & { fields: Table };
  const { name: _, ...fields } = pool.fields;
  return { ...table, pool: { ...pool, fields } as Spec };
}

/** A type that is no driver's may be one that the program gives, so it is taken for a user's own. */
async function serviceSchema(): Promise<Schema> {
  const names = Object.keys(DRIVERS);
  const drivers = await Promise.all(
    Object.entries(DRIVERS).map(async ([type, kind]) => [type, withoutPoolName(await kind.options())] as const),
  );
  const { nodes, ...own } = withoutPoolName(await OWN_KINDS.cluster.options());
  const { maxTotal } = KEYED_OPTIONS;
  const pool = own.pool as Spec & { fields: Table };
  const ownTable = {
    ...own,
    pool: { ...pool, fields: { ...pool.fields, maxTotal: { ...maxTotal, required: false } } } as Spec,
    nodes: { ...nodes, required: false } as Spec,
    keyed: KEYED,
  };
  return {
    ...byType(drivers),
    properties: { type: { anyOf: [{ enum: names }, TEXT] } },
    if: { properties: { type: { anyOf: [anyCase(names), FILLED_IN] } } },
    else: objectOf(ownTable, true),
  };
}

/** The JSON Schema of the config file, printed from the tables that check it. */
export async function configSchema(): Promise<Schema> {
  const monitor = { $ref: '#/definitions/monitor' };
  return {
    $schema: 'http://json-schema.org/draft-07/schema#',
    title: 'millpond services',
    type: 'object',
    required: ['services'],
    properties: {
      services: {
        description: 'The services, by name',
        type: 'object',
        minProperties: 1,
        additionalProperties: await serviceSchema(),
      },
      monitor: {
        description: 'One monitor, or a list',
        default: DEFAULT_MONITORS,
        anyOf: [monitor, { type: 'array', items: monitor }, { type: 'string', pattern: ',' }, { type: 'null' }],
      },
    },
    patternProperties: { [IGNORED_SECTION.source]: {} },
    additionalProperties: false,
    definitions: {
      variable: { type: 'string', pattern: VARIABLE.source },
      monitor: {
        anyOf: [
          { enum: [...Object.keys(MONITOR_OPTIONS), 'none'] },
          { type: 'string', pattern: MODULE_PATH.source },
          FILLED_IN,
          byType(Object.entries(MONITOR_OPTIONS)),
        ],
      },
    },
  };
}

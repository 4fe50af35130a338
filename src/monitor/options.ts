import { MODULE_PATH } from '../base/modules.js';
import { type Checker, isRecord, type KeyPath } from '../base/options.js';
import type { Spec, Table } from '../base/spec.js';
import { kindOf, suggest } from '../base/text.js';
import type { Monitor } from './types.js';

export const DEFAULT_MONITORS = ['console', 'alerts'];

const threshold = (fallback: number, help: string): Spec => ({
  kind: 'integer',
  min: 1,
  off: true,
  default: fallback,
  help,
});

/** The options of each built-in monitor. */
export const MONITOR_OPTIONS = {
  console: {},
  alerts: {
    console: { kind: 'boolean', default: true, help: 'Write alerts to standard error' },
    onAlert: { kind: 'function', help: 'Is given each alert' },
    webhook: { kind: 'string', help: 'A URL that is sent each alert as JSON' },
    windowMs: { kind: 'number', min: 1000, max: 600_000, default: 30_000, help: 'Failures are counted over this span' },
    failedCalls: threshold(5, 'Failed calls within the window that fire an alert'),
    failedCallRatio: {
      kind: 'number',
      min: 0,
      max: 1,
      default: 0.05,
      help: 'The share of all calls that they must be',
    },
    timeouts: threshold(1, 'Callers timed out within the window that fire an alert'),
    deadConnections: threshold(5, 'Dead connections within the window that fire an alert'),
    queueWaitMs: threshold(100, 'A queue is long when clearing it would take this long'),
    queueForMs: { kind: 'number', min: 0, default: 10_000, help: 'A queue that stays long this long fires an alert' },
  },
  http: {
    port: { kind: 'integer', min: 0, max: 65_535, default: 9464, help: 'The port to listen on; 0 takes any free one' },
    host: { kind: 'string', default: '127.0.0.1', help: 'The address to listen on' },
    listen: { kind: 'boolean', default: true, help: 'False opens no port, for mounting in a server of your own' },
    basePath: { kind: 'string', default: '/', help: 'The path that the routes lie under' },
    allowedHosts: {
      kind: 'list',
      items: { kind: 'string', help: 'A host name' },
      default: [],
      help: 'Host names to accept on loopback beside localhost',
    },
  },
  prometheus: { registry: { kind: 'any', help: 'A prom-client Registry' } },
  opentelemetry: {
    metrics: { kind: 'boolean', default: true, help: 'Record metrics' },
    spans: { kind: 'boolean', default: true, help: 'Make a span of each call' },
    meterProvider: { kind: 'any', help: 'A MeterProvider in place of the global one' },
    tracerProvider: { kind: 'any', help: 'A TracerProvider in place of the global one' },
  },
} satisfies Record<string, Table>;

/** Options that only code can give, and the method that each must have. */
export const CODE_OPTIONS: Readonly<Record<string, string>> = {
  registry: 'registerMetric',
  meterProvider: 'getMeter',
  tracerProvider: 'getTracer',
};

export { MODULE_PATH };
export const HOOKS = ['onStats', 'onEvent', 'close'] as const;

export type BuiltIn = keyof typeof MONITOR_OPTIONS;

/** One checked entry of a list of monitors. */
export type Entry = { path: KeyPath } & (
  | { type: BuiltIn; settings: Record<string, unknown> }
  | { type: 'module'; file: string }
  | { type: 'custom'; monitor: Monitor }
);

const NAMES = Object.keys(MONITOR_OPTIONS);

export function isMonitor(value: unknown): value is Monitor {
  if (!isRecord(value)) return false;
  const given = HOOKS.filter((hook) => value[hook] !== undefined);
  return given.length > 0 ? given.every((hook) => typeof value[hook] === 'function') : Object.keys(value).length === 0;
}

function checkBuiltIn(checker: Checker, type: BuiltIn, options: object, path: KeyPath): Entry {
  const settings = checker.fields(MONITOR_OPTIONS[type], options, path) ?? {};
  const { webhook, basePath } = settings as Record<string, string | undefined>;
  if (webhook !== undefined && !(/^\s*https?:\/\//i.test(webhook) && URL.canParse(webhook))) {
    checker.report([...path, 'webhook'], 'must be an http:// or https:// URL');
  }
  if (basePath?.startsWith('/') === false) checker.report([...path, 'basePath'], 'must begin with /');
  for (const [key, method] of Object.entries(CODE_OPTIONS)) {
    const given = settings[key] as Record<string, unknown> | undefined;
    if (given !== undefined && typeof given?.[method] !== 'function') {
      checker.report([...path, key], `must be an object with a ${method} method`);
    }
  }
  return { type, settings, path };
}

function checkEntry(checker: Checker, given: unknown, path: KeyPath): Entry | undefined {
  if (isMonitor(given)) return { type: 'custom', monitor: given, path };
  if (typeof given === 'string') {
    const name = checker.word(given, [...NAMES, 'none']);
    if (name === 'none') return undefined;
    if (name !== undefined) return checkBuiltIn(checker, name as BuiltIn, {}, path);
    if (MODULE_PATH.test(given)) return { type: 'module', file: given, path };
    const hint = suggest(given, [...NAMES, 'none']);
    return checker.report(path, `must be ${NAMES.join(', ')}, none, or a path such as ./my-monitor.js${hint}`);
  }
  if (!isRecord(given)) return checker.report(path, `must be a name, a path or an object, not ${kindOf(given)}`);
  const { type, ...options } = given;
  if (type === undefined) {
    return checker.report(path, `needs a type (${NAMES.join(', ')}), or else the functions ${HOOKS.join(', ')}`);
  }
  const known = checker.check({ kind: 'choice', choices: NAMES, required: true, help: 'Which monitor' }, type, [
    ...path,
    'type',
  ]);
  return known === undefined ? undefined : checkBuiltIn(checker, known as BuiltIn, options, path);
}

/** Reads one monitor, a list, or comma-separated names. Problems go to the checker. */
export function checkMonitors(checker: Checker, given: unknown, path: KeyPath): Entry[] {
  const chosen = given ?? DEFAULT_MONITORS;
  const isList = Array.isArray(chosen);
  const items: unknown[] =
    typeof chosen === 'string' ? chosen.split(',').map((name) => name.trim()) : isList ? chosen : [chosen];
  return items.flatMap((item, index) => checkEntry(checker, item, isList ? [...path, index] : path) ?? []);
}

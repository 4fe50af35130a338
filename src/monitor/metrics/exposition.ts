import type { MonitoredService, Snapshot } from '../service.js';
import { DURATIONS, FIGURES, type Figure, NODE_CALLS } from './figures.js';
import { BOUNDS_MS, type Histogram } from './histogram.js';
import type { Timings } from './timings.js';

export type Labels = Record<string, string | number>;

/** One line of a metric, in the form that prom-client prints from. A histogram's lines have one `sharedLabels`. */
export interface Sample {
  metricName?: string;
  labels?: Labels;
  sharedLabels: Labels;
  value: number;
}

/** A Prometheus metric. It is read from the pools at each scrape, so a call never hashes labels. */
export interface Family {
  name: string;
  type: 'counter' | 'gauge' | 'histogram';
  help: string;
  /** How prom-client merges the values of Node's cluster workers. */
  aggregator: 'sum' | 'min' | 'max';
  read: (snapshot: Snapshot, timings: Timings) => Sample[];
}

export const CONTENT_TYPE = 'text/plain; version=0.0.4; charset=utf-8';

const BUCKET_LABELS = [...BOUNDS_MS.map((ms) => ms / 1000), '+Inf'].map((le) => ({ le }));
/** A flag must stay 0 or 1, and show the worker that is worst off. */
const AGGREGATORS: Record<Figure['kind'], Family['aggregator']> = {
  goodFlag: 'min',
  flag: 'max',
  amount: 'sum',
  total: 'sum',
};

function figureFamily({ prometheus: name, kind, help, read }: Figure): Family {
  return {
    name,
    help,
    type: kind === 'total' ? 'counter' : 'gauge',
    aggregator: AGGREGATORS[kind],
    read: (snapshot) =>
      read(snapshot).map(({ value, ...labels }) => ({ sharedLabels: { pool: snapshot.name, ...labels }, value })),
  };
}

function counterFamily(
  { prometheus: name, help }: { prometheus: string; help: string },
  read: (timings: Timings, node: string) => [Labels, number][],
): Family {
  return {
    name,
    help,
    type: 'counter',
    aggregator: 'sum',
    read: ({ name: pool, nodes = [], calls }, timings) =>
      (calls === undefined ? [] : nodes).flatMap(({ node }) =>
        read(timings, node).map(([labels, value]) => ({ sharedLabels: { pool, node, ...labels }, value })),
      ),
  };
}

function histogramFamily(
  { prometheus: name, help }: { prometheus: string; help: string },
  read: (timings: Timings) => [Labels, Histogram][],
): Family {
  const metricName = `${name}_bucket`;
  function linesOf(sharedLabels: Labels, histogram: Histogram): Sample[] {
    const totals = histogram.cumulative();
    return [
      ...BUCKET_LABELS.map((labels, bucket) => ({ metricName, labels, sharedLabels, value: totals[bucket] as number })),
      { metricName: `${name}_sum`, sharedLabels, value: histogram.sumMs / 1000 },
      { metricName: `${name}_count`, sharedLabels, value: totals.at(-1) as number },
    ];
  }
  return {
    name,
    help,
    type: 'histogram',
    aggregator: 'sum',
    read: ({ name: pool }, timings) =>
      read(timings).flatMap(([labels, histogram]) => linesOf({ pool, ...labels }, histogram)),
  };
}

export const FAMILIES: readonly Family[] = [
  ...FIGURES.map(figureFamily),
  counterFamily(NODE_CALLS.all, (timings, node) => [[{}, timings.at(node).calls]]),
  counterFamily(NODE_CALLS.failed, (timings, node) =>
    [...timings.at(node).failures].map(([code, amount]) => [{ code }, amount]),
  ),
  histogramFamily(DURATIONS.wait, ({ waits }) => [[{}, waits]]),
  histogramFamily(DURATIONS.use, ({ uses }) => [[{}, uses]]),
  histogramFamily(DURATIONS.connect, ({ connects }) => [[{}, connects]]),
  histogramFamily(DURATIONS.call, ({ calls }) =>
    calls.values.map(({ method, code = 'OK', durations }) => [{ method, code }, durations]),
  ),
];

/** A service's samples as of one moment, by the name of their metric. */
export function samplesOf(service: MonitoredService): Map<string, Sample[]> {
  const [snapshot, timings] = [service.snapshot(), service.timings()];
  return new Map(FAMILIES.map(({ name, read }) => [name, read(snapshot, timings)]));
}

function formatLabels(labels: Labels): string {
  const escaped = (value: string | number): string => String(value).replace(/[\\"]/g, '\\$&').replaceAll('\n', '\\n');
  return Object.entries(labels)
    .map(([name, value]) => `${name}="${escaped(value)}"`)
    .join();
}

/**
 * Prometheus's text format. It is written here because prom-client is CommonJS that requires Node's own modules,
 * which a bundler cannot put in an ES module.
 */
export function exposition(services: readonly MonitoredService[]): string {
  const all = services.map(samplesOf);
  const formatted = new Map<Labels, string>();
  const format = (labels: Labels): string =>
    formatted.get(labels) ?? (formatted.set(labels, formatLabels(labels)).get(labels) as string);
  let text = '';
  for (const { name, type, help } of FAMILIES) {
    text += `# HELP ${name} ${help}\n# TYPE ${name} ${type}\n`;
    for (const { metricName = name, labels, sharedLabels, value } of all.flatMap((own) => own.get(name) ?? []))
      text += `${metricName}{${labels ? `${format(labels)},` : ''}${format(sharedLabels)}} ${value}\n`;
  }
  return text;
}

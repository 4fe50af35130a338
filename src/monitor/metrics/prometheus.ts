import { type Metric, type Registry, register } from 'prom-client';
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Part, Scene } from '../scene.js';
import type { Monitored, MonitoredStats } from '../types.js';
import { DURATIONS, FIGURES, type Reading } from './figures.js';
import { BOUNDS_MS, type Histogram } from './histogram.js';
import type { Timings } from './timings.js';

type Labels = Record<string, string | number>;

/** The form that prom-client's own histogram prints from: `sharedLabels` are escaped once for all its lines. */
interface Sample {
  metricName?: string;
  labels?: Labels;
  sharedLabels: Labels;
  value: number;
}

const BUCKET_LABELS = [...BOUNDS_MS.map((ms) => ms / 1000), '+Inf'].map((le) => ({ le }));

function samplesOf(name: string, sharedLabels: Labels, histogram: Histogram): Sample[] {
  const totals = histogram.cumulative();
  const metricName = `${name}_bucket`;
  return [
    ...BUCKET_LABELS.map((labels, bucket) => ({ metricName, labels, sharedLabels, value: totals[bucket] as number })),
    { metricName: `${name}_sum`, sharedLabels, value: histogram.sumMs / 1000 },
    { metricName: `${name}_count`, sharedLabels, value: totals.at(-1) as number },
  ];
}

function labelsOf(pool: string, { node, state }: Reading): Labels {
  const labels: Labels = { pool };
  if (node !== undefined) labels.node = node;
  if (state !== undefined) labels.state = state;
  return labels;
}

/** A sample as the registry's JSON has it. */
function merged({ metricName, labels, sharedLabels, value }: Sample): object {
  return { metricName, labels: { ...sharedLabels, ...labels }, value };
}

/**
 * Our metrics in one registry, for any number of pools. They are collectors that read the pools
 * at each scrape: prom-client's own histogram would hash its labels on every call.
 */
class Exhibit {
  readonly pools = new Map<string, { pool: Monitored; timings: Timings }>();
  readonly #names: string[] = [];
  readonly #registry: Registry;
  #stats: MonitoredStats[] | undefined;

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  register(): void {
    for (const { prometheus, kind, help, read } of FIGURES) {
      this.#collect(prometheus, kind === 'total' ? 'counter' : 'gauge', help, () =>
        this.#currentStats().flatMap((stats) =>
          read(stats).map((reading) => ({ sharedLabels: labelsOf(stats.name, reading), value: reading.value })),
        ),
      );
    }
    this.#collectDurations(DURATIONS.wait, ({ waits }) => [[{}, waits]]);
    this.#collectDurations(DURATIONS.use, ({ uses }) => [[{}, uses]]);
    this.#collectDurations(DURATIONS.connect, ({ connects }) => [[{}, connects]]);
    this.#collectDurations(DURATIONS.call, ({ calls }) =>
      calls.values.map(({ method, errorCode = 'OK', durations }) => [{ method, code: errorCode }, durations]),
    );
  }

  unregister(): void {
    for (const name of this.#names.splice(0)) this.#registry.removeSingleMetric(name);
  }

  /** Read once for all the metrics of one scrape. */
  #currentStats(): MonitoredStats[] {
    if (this.#stats === undefined) queueMicrotask(() => (this.#stats = undefined));
    return (this.#stats ??= [...this.pools.values()].map(({ pool }) => pool.stats()));
  }

  #collectDurations(
    { prometheus: name, help }: { prometheus: string; help: string },
    read: (timings: Timings) => [Labels, Histogram][],
  ): void {
    this.#collect(name, 'histogram', help, () =>
      [...this.pools].flatMap(([pool, { timings }]) =>
        read(timings).flatMap(([labels, histogram]) => samplesOf(name, { pool, ...labels }, histogram)),
      ),
    );
  }

  #collect(name: string, type: string, help: string, read: () => Sample[]): void {
    const metric = {
      name,
      type,
      help,
      aggregator: 'sum',
      reset: () => {},
      // A registry that speaks OpenMetrics renames counters in place.
      get: async () => ({ name: metric.name, type, help, aggregator: 'sum', values: read().map(merged) }),
      getForPromString: async () => ({ name: metric.name, type, help, values: read() }),
    };
    this.#registry.registerMetric(metric as unknown as Metric);
    this.#names.push(name);
  }
}

const exhibits = new WeakMap<Registry, Exhibit>();

/** Shows the pools in a prom-client registry. */
export function prometheusMonitor(scene: Scene, { registry = register }: { registry?: Registry }): Part {
  const exhibit = exhibits.get(registry) ?? new Exhibit(registry);
  exhibits.set(registry, exhibit);
  const { pools } = exhibit;
  const taken = scene.sources.find(({ name }) => pools.has(name));
  if (taken)
    throw new MillpondError('INVALID_OPTION', `prometheus: the registry already has a pool named ${quote(taken.name)}`);
  if (pools.size === 0) {
    exhibit.unregister();
    exhibit.register();
  }
  const timings = scene.timings();
  for (const [index, { name, pool }] of scene.sources.entries())
    pools.set(name, { pool, timings: timings[index] as Timings });
  return {
    close() {
      for (const { name } of scene.sources) pools.delete(name);
      if (pools.size === 0) exhibit.unregister();
    },
  };
}

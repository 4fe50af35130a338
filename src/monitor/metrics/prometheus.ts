import { type Metric, type Registry, register } from 'prom-client';
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Part, Scene } from '../scene.js';
import type { Monitored, MonitoredStats } from '../types.js';
import { DURATIONS, FIGURES } from './figures.js';
import { BOUNDS_MS, type Histogram } from './histogram.js';
import type { Timings } from './timings.js';

type Labels = Record<string, string | number>;

interface Sample {
  metricName?: string;
  labels: Labels;
  value: number;
}

const BUCKET_NAMES = [...BOUNDS_MS.map((ms) => ms / 1000), '+Inf'];

function samplesOf(name: string, labels: Labels, histogram: Histogram): Sample[] {
  const totals = histogram.cumulative();
  const buckets = BUCKET_NAMES.map((le, bucket) => ({
    metricName: `${name}_bucket`,
    labels: { ...labels, le },
    value: totals[bucket] as number,
  }));
  return [
    ...buckets,
    { metricName: `${name}_sum`, labels, value: histogram.sumMs / 1000 },
    { metricName: `${name}_count`, labels, value: totals.at(-1) as number },
  ];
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
          read(stats).map(({ value, ...labels }) => ({ labels: { pool: stats.name, ...labels }, value })),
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
      get: async () => ({ name: metric.name, type, help, aggregator: 'sum', values: read() }),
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

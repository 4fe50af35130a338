import { type Metric, type Registry, register } from 'prom-client';
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { BuiltInMonitor, MonitorContext } from '../context.js';
import type { MonitoredService } from '../service.js';
import { FAMILIES, type Family, type Sample, samplesOf } from './exposition.js';

/** Gives one pool's samples by metric. */
type Reader = () => Map<string, Sample[]>;

/**
 * The pools that a registry shows, by name. They hang on its metrics under a global symbol,
 * where a second loaded copy of millpond finds them and adds its own.
 */
const READERS = Symbol.for('millpond.prometheus.readers');

type Collector = Metric & { [READERS]?: Map<string, Reader> };

/** The services behind the readers that this copy has made. */
const owners = new WeakMap<Reader, MonitoredService>();

function readerOf(service: MonitoredService): Reader {
  let samples: Map<string, Sample[]> | undefined;
  const reader: Reader = () => {
    // One reading serves all the metrics of a scrape.
    if (samples === undefined) void Promise.resolve().then(() => (samples = undefined));
    return (samples ??= samplesOf(service));
  };
  owners.set(reader, service);
  return reader;
}

function collectorOf({ name, type, help, aggregator }: Family, readers: Map<string, Reader>): object {
  const read = (): Sample[] => [...readers.values()].flatMap((reader) => reader().get(name) ?? []);
  const flatten = ({ metricName, labels, sharedLabels, value }: Sample): object => ({
    metricName,
    labels: { ...sharedLabels, ...labels },
    value,
  });
  const collector = {
    [READERS]: readers,
    name,
    type,
    help,
    aggregator,
    reset: () => {},
    // A registry that speaks OpenMetrics renames counters in place.
    get: async () => ({ name: collector.name, type, help, aggregator, values: read().map(flatten) }),
    getForPromString: async () => ({ name: collector.name, type, help, values: read() }),
  };
  return collector;
}

/** Shows the services in a prom-client registry. */
export function prometheusMonitor(
  context: MonitorContext,
  { registry = register }: { registry?: Registry },
): BuiltInMonitor {
  const registered = (name: string): Collector | undefined => registry.getSingleMetric(name);
  const readers = registered('millpond_up')?.[READERS] ?? new Map<string, Reader>();
  const own = new Map<MonitoredService, Reader>();

  // A pool that has closed, or that another copy left behind, gives way to its successor.
  function refuseIfTaken({ name }: MonitoredService): void {
    const reader = readers.get(name);
    const owner = reader && owners.get(reader);
    if (owner === undefined || owner.snapshot().state === 'closed') return;
    throw new MillpondError('INVALID_OPTION', `prometheus: the registry already has a pool named ${quote(name)}`);
  }

  function remove(service: MonitoredService): void {
    if (readers.get(service.name) === own.get(service)) readers.delete(service.name);
    own.delete(service);
  }

  context.services.forEach(refuseIfTaken);
  for (const family of FAMILIES) {
    if (registered(family.name)?.[READERS] !== readers) registry.registerMetric(collectorOf(family, readers) as Metric);
  }
  return {
    onAdd(service) {
      refuseIfTaken(service);
      service.timings();
      const reader = readerOf(service);
      own.set(service, reader);
      readers.set(service.name, reader);
    },
    onRemove: remove,
    close() {
      for (const service of own.keys()) remove(service);
      if (readers.size > 0) return;
      for (const { name } of FAMILIES) if (registered(name)?.[READERS] === readers) registry.removeSingleMetric(name);
    },
  };
}

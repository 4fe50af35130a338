import { MetricReader } from '@opentelemetry/sdk-metrics';

/** Collects when it is asked to. */
export class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
  async byName() {
    const all = (await this.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return new Map(all.map((metric) => [metric.descriptor.name, metric]));
  }
}

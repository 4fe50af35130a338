import type { Source } from './scene.js';
import type { Health, MonitoredStats, ServiceHealth } from './types.js';

export function serviceHealth({ name, lazy, pool }: Source, phase: Health['phase']): ServiceHealth {
  const { down, nodes }: MonitoredStats = pool.stats();
  return {
    name,
    healthy: phase === 'running' && !down,
    lazy,
    ...(nodes && { nodes: nodes.map(({ node, down, setAside }) => ({ node, healthy: !down, setAside })) }),
  };
}

export function healthOf(sources: readonly Source[], phase: Health['phase']): Health {
  const services = sources.map((source) => serviceHealth(source, phase));
  return { healthy: phase === 'running' && services.every(({ healthy, lazy }) => healthy || lazy), phase, services };
}

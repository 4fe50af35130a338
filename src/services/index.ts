import { checkOptions } from '../base/options.js';
import { CLOSE_OPTIONS } from '../pool/options.js';
import { sourcesOf } from './layers.js';
import { checkOpenOptions } from './options.js';
import { Supervisor } from './supervisor.js';
import type { ConfigSource, OpenOptions, Services } from './types.js';

export type { Alert, Health, Logger, Monitor, Monitoring, Monitors } from '../monitor/types.js';
export type * from './types.js';

/**
 * Opens the services of a YAML or JSON file, of the same object, or of several laid over each other, side by side.
 * If one that is not `lazy` cannot start, the error names it and nothing is left open.
 */
export async function openServices(config: ConfigSource, options: OpenOptions = {}): Promise<Services> {
  const checked = checkOpenOptions('openServices', options);
  const supervisor = await Supervisor.open(sourcesOf(config), checked);
  const close: Services['close'] = async (closeOptions = {}) =>
    supervisor.close(checkOptions<{ timeoutMs: number }>('services.close', CLOSE_OPTIONS, closeOptions).timeoutMs);
  return {
    thrift: (name) => supervisor.directory.client(name, 'thrift'),
    kudu: (name) => supervisor.directory.client(name, 'kudu'),
    griddb: (name) => supervisor.directory.client(name, 'griddb'),
    pool: (name) => supervisor.directory.client(name, 'pool'),
    keyedPool: (name) => supervisor.directory.client(name, 'keyedPool'),
    get: (name) => supervisor.directory.client(name),
    stats: () => supervisor.directory.services.map(({ client }) => client.stats()),
    monitoring: supervisor.hub,
    reload: () => supervisor.reload(),
    close,
    [Symbol.asyncDispose]: () => close(),
  };
}

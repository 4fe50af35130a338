import type { Table } from '../base/spec.js';
import type { Service } from '../cluster/types.js';

/** A type of service. Its driver is loaded only when a file names it. */
interface Kind {
  options(): Promise<Table>;
  connect(options: never): Promise<Service>;
}

export const KINDS = {
  thrift: {
    options: async () => (await import('../thrift/options.js')).THRIFT_OPTIONS,
    connect: async (options) => (await import('../thrift/index.js')).connectThrift(options),
  },
} satisfies Record<string, Kind>;

export type ServiceType = keyof typeof KINDS;

export const SERVICE_TYPES = Object.keys(KINDS) as ServiceType[];

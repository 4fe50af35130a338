import type { Table } from '../base/spec.js';
import type { Service } from '../driver/types.js';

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
  kudu: {
    options: async () => (await import('../kudu/options.js')).KUDU_OPTIONS,
    connect: async (options) => (await import('../kudu/index.js')).connectKudu(options),
  },
  griddb: {
    options: async () => (await import('../griddb/options.js')).GRIDDB_OPTIONS,
    connect: async (options) => (await import('../griddb/index.js')).connectGridDB(options),
  },
} satisfies Record<string, Kind>;

export type ServiceType = keyof typeof KINDS;

export const SERVICE_TYPES = Object.keys(KINDS) as ServiceType[];

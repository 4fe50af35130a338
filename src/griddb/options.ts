import type { Table } from '../base/spec.js';
import { type NodeOptions, type Nodes, nodesSpec } from '../cluster/options.js';
import { addressMapSpec, type DriverOptions, type DriverSettings, driverTable } from '../driver/options.js';
import { INT64_OPTION } from '../rows/columns.js';
import type { Int64Mode } from '../rows/int64.js';

const ADDRESSES = { defaultPort: 10_001 };

export interface GridDBOptions extends DriverOptions {
  /** One or more nodes of the cluster; the others are found from them. The default port is 10001. */
  nodes: Nodes;
  /** Letter case counts. */
  clusterName: string;
  username: string;
  password: string;
  /** Default `public`. */
  database?: string;
  /** The port for SQL, on the hosts of `nodes`. Default 20001. Nothing connects there until SQL is used. */
  sqlPort?: number;
  /** Where to reach each address that the cluster advertises, for nodes behind NAT or Docker. */
  addressMap?: Readonly<Record<string, string>>;
  /** How `int64` values are read. Default `bigint`. */
  int64?: Int64Mode;
}

export interface GridDBSettings extends DriverSettings {
  nodes: NodeOptions[];
  clusterName: string;
  username: string;
  password: string;
  database: string;
  sqlPort: number;
  addressMap: Record<string, string>;
  int64: Int64Mode;
}

export const GRIDDB_OPTIONS = {
  nodes: nodesSpec(ADDRESSES, 'Nodes of the cluster; the others are found from them'),
  clusterName: { kind: 'string', required: true, fixed: true, help: "The cluster's name" },
  username: { kind: 'string', required: true, help: 'The user to log in as' },
  password: { kind: 'string', required: true, help: "The user's password" },
  database: { kind: 'string', default: 'public', fixed: true, help: 'The database to use' },
  sqlPort: {
    kind: 'integer',
    min: 1,
    max: 65_535,
    default: 20_001,
    fixed: true,
    help: "The port for SQL, on the nodes' hosts",
  },
  addressMap: addressMapSpec(ADDRESSES),
  int64: { ...INT64_OPTION, fixed: true },
  ...driverTable({ name: 'griddb', concurrency: 64 }),
} satisfies Table;

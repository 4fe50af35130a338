import { KERBEROS_OPTIONS, type KerberosAuth } from '../auth/options.js';
import type { Table } from '../base/spec.js';
import { type NodeOptions, type Nodes, nodesSpec } from '../cluster/options.js';
import { addressMapSpec, type DriverOptions, type DriverSettings, driverTable } from '../driver/options.js';
import { INT64_OPTION } from '../rows/columns.js';
import type { Int64Mode } from '../rows/int64.js';

export interface KuduOptions extends DriverOptions {
  /** Every master of the cluster. The default port is 7051. */
  masters: Nodes;
  /** Where to reach each tablet server, by the address that it advertises. */
  addressMap?: Readonly<Record<string, string>>;
  /** For a cluster that is secured with Kerberos. The client then accepts nothing less. */
  auth?: KerberosAuth;
  /** Without `auth`: the name given to the servers, which check no password. Default: the user who runs the process. */
  username?: string;
  /** How 64-bit integers are read. Default `bigint`. */
  int64?: Int64Mode;
  /** Requests under way to one server at once. Default 48, just below what a tablet server queues. */
  maxInFlight?: number;
}

export interface KuduSettings extends DriverSettings {
  masters: NodeOptions[];
  addressMap: Record<string, string>;
  auth?: KerberosAuth;
  username?: string;
  int64: Int64Mode;
  maxInFlight: number;
}

export const MASTERS = nodesSpec({ defaultPort: 7051 }, 'Every master of the cluster');

export const KUDU_OPTIONS: Table = {
  masters: MASTERS,
  addressMap: addressMapSpec({ defaultPort: 7050 }),
  auth: { kind: 'variant', variants: { kerberos: KERBEROS_OPTIONS }, help: 'How to log in to a secured cluster' },
  username: {
    kind: 'string',
    help: 'Without auth, the name given to the servers; by default, the user who runs the process',
  },
  int64: INT64_OPTION,
  maxInFlight: { kind: 'integer', min: 1, default: 48, help: 'Requests under way to one server at once' },
  // Calls that wait for a frozen server try another replica only when its pool gives up.
  ...driverTable({ name: 'kudu', concurrency: 24, createAttempts: 2 }),
};

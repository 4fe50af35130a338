// The master's calls that describe the cluster's servers.
import { formatAddress } from '../../base/address.js';
import type { Message } from '../wire/protobuf.js';
import { empty, masterRpc, type Rpc } from './rpc.js';

const HostPort = { host: 1, port: 2 } as const;
const ServerRegistration = { rpcAddresses: 1, softwareVersion: 3 } as const;
const ConnectToMasterResponse = { role: 2 } as const;
const GetMasterRegistrationResponse = { registration: 2, error: 4 } as const;
const ListTabletServersResponse = { servers: 2 } as const;
const TabletServerEntry = { registration: 2, msSinceHeartbeat: 3 } as const;

/** The Raft role of a master or a replica that leads. */
export const LEADER = 1;
/** A master presumes a tablet server dead after this long without a heartbeat. */
const DEAD_AFTER_MS = 60_000;

export interface Server {
  /** The address that it advertises. */
  node: string;
  /** As it gives it, such as `kudu 1.18.1 (rev …)`. */
  version: string;
}

export function readAddress(hostPort: Message | undefined): string | undefined {
  return hostPort && formatAddress({ host: hostPort.text(HostPort.host), port: hostPort.number(HostPort.port) });
}

function readServer(registration: Message | undefined): Server | undefined {
  const node = readAddress(registration?.messages(ServerRegistration.rpcAddresses)[0]);
  if (registration === undefined || node === undefined) return undefined;
  return { node, version: registration.text(ServerRegistration.softwareVersion) };
}

/** Gives whether this master leads. */
export function connectToMaster(): Rpc<boolean> {
  return masterRpc('ConnectToMaster', empty, (body) => body.number(ConnectToMasterResponse.role) === LEADER);
}

export function getMasterRegistration(): Rpc<Server | undefined> {
  const { registration, error } = GetMasterRegistrationResponse;
  return masterRpc('GetMasterRegistration', empty, (body) => readServer(body.message(registration)), [], error);
}

/** Gives those that are alive. */
export function listTabletServers(): Rpc<Server[]> {
  return masterRpc('ListTabletServers', empty, (body) =>
    body
      .messages(ListTabletServersResponse.servers)
      .filter((entry) => entry.number(TabletServerEntry.msSinceHeartbeat) < DEAD_AFTER_MS)
      .flatMap((entry) => readServer(entry.message(TabletServerEntry.registration)) ?? []),
  );
}

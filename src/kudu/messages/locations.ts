// GetTableLocations and GetTabletLocations, whose replies list tablets in the same way.
import { badReply, type Message } from '../wire/protobuf.js';
import { writeTableId } from './catalog.js';
import { LEADER, readAddress } from './cluster.js';
import { AppStatus, NOT_FOUND, statusRefusal } from './refusals.js';
import { masterRpc, type Rpc } from './rpc.js';

const TableRequest = { mostLocations: 5, internServers: 7 } as const;
const TabletRequest = { tabletIds: 1, internServers: 3 } as const;
const Response = { tablets: 2, tabletErrors: 3, servers: 4 } as const;
const TabletLocations = { tabletId: 1, partition: 6, replicas: 7 } as const;
const Partition = { buckets: 1, keyStart: 2, keyEnd: 3 } as const;
const Replica = { serverIndex: 1, role: 2 } as const;
const ServerInfo = { rpcAddresses: 2 } as const;
const TabletError = { status: 2 } as const;

const ALL_TABLETS = 2 ** 31 - 1;
/** A partition key begins with this much for each hash dimension. */
const BUCKET_BYTES = 4;

export interface TabletLocation {
  id: string;
  buckets: number[];
  /** Encoded range keys, a character a byte. Empty means unbounded. */
  lower: string;
  upper: string;
  /** The addresses that its servers advertise. */
  nodes: string[];
  leader: string | undefined;
}

function readLocations(body: Message): TabletLocation[] {
  const servers = body.messages(Response.servers).map((one) => readAddress(one.messages(ServerInfo.rpcAddresses)[0]));
  const nodeOf = (replica: Message): string | undefined => servers[replica.number(Replica.serverIndex)];
  return body.messages(Response.tablets).map((tablet) => {
    const partition = tablet.message(TabletLocations.partition);
    if (partition === undefined) throw badReply('has a tablet with no partition');
    const buckets = partition.numbers(Partition.buckets);
    const rangeKey = (field: number): string =>
      partition.blob(field)?.toString('latin1', BUCKET_BYTES * buckets.length) ?? '';
    const replicas = tablet.messages(TabletLocations.replicas);
    const leader = replicas.find((replica) => replica.number(Replica.role) === LEADER);
    return {
      id: tablet.text(TabletLocations.tabletId),
      buckets,
      lower: rangeKey(Partition.keyStart),
      upper: rangeKey(Partition.keyEnd),
      nodes: replicas.flatMap((replica) => nodeOf(replica) ?? []),
      leader: leader && nodeOf(leader),
    };
  });
}

export function getTableLocations(tableId: string): Rpc<TabletLocation[]> {
  const { mostLocations, internServers } = TableRequest;
  return masterRpc(
    'GetTableLocations',
    (out) => writeTableId(out, tableId).number(mostLocations, ALL_TABLETS).flag(internServers, true),
    readLocations,
  );
}

/** Gives undefined for a tablet that has been dropped. */
export function getTabletLocation(tabletId: string): Rpc<TabletLocation | undefined> {
  return masterRpc(
    'GetTabletLocations',
    (out) => out.text(TabletRequest.tabletIds, tabletId).flag(TabletRequest.internServers, true),
    (body) => {
      const [location] = readLocations(body);
      const status = body.message(Response.tabletErrors)?.message(TabletError.status);
      if (location === undefined && status?.number(AppStatus.code) !== NOT_FOUND)
        throw statusRefusal(status, 'the master');
      return location;
    },
  );
}

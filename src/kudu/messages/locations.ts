import { badReply, type Message } from '../wire/protobuf.js';
import { LEADER, readAddress } from './catalog.js';
import { statusRefusal } from './refusals.js';
import { masterRpc, type Rpc } from './rpc.js';

const NOT_FOUND = 1;
const ALL_TABLETS = 2 ** 31 - 1;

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
  const servers = body.messages(4).map((server) => readAddress(server.messages(2)[0]));
  return body.messages(2).map((tablet) => {
    const partition = tablet.message(6);
    if (partition === undefined) throw badReply('has a tablet with no partition');
    const buckets = partition.numbers(1);
    const replicas = tablet.messages(7);
    const leader = replicas.find((replica) => replica.number(2) === LEADER);
    return {
      id: tablet.text(1),
      buckets,
      lower: partition.blob(2)?.toString('latin1', 4 * buckets.length) ?? '',
      upper: partition.blob(3)?.toString('latin1', 4 * buckets.length) ?? '',
      nodes: replicas.flatMap((replica) => servers[replica.number(1)] ?? []),
      leader: leader && servers[leader.number(1)],
    };
  });
}

export function getTableLocations(tableId: string): Rpc<TabletLocation[]> {
  return masterRpc(
    'GetTableLocations',
    (out) => out.open(1).text(1, tableId).join().number(5, ALL_TABLETS).flag(7, true),
    readLocations,
  );
}

/** Gives undefined for a tablet that has been dropped. */
export function getTabletLocation(tabletId: string): Rpc<TabletLocation | undefined> {
  return masterRpc(
    'GetTabletLocations',
    (out) => out.text(1, tabletId).flag(3, true),
    (body) => {
      const [location] = readLocations(body);
      const status = body.message(3)?.message(2);
      if (location === undefined && status?.number(1) !== NOT_FOUND) throw statusRefusal(status, 'the master');
      return location;
    },
  );
}

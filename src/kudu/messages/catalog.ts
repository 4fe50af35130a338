import { formatAddress } from '../../base/address.js';
import type { Message } from '../wire/protobuf.js';
import { masterRpc, type Rpc } from './rpc.js';

export const LEADER = 1;
/** A master presumes a tablet server dead after this long without a heartbeat. */
const DEAD_AFTER_MS = 60_000;

export function readAddress(message: Message | undefined): string | undefined {
  return message && formatAddress({ host: message.text(1), port: message.number(2) });
}

/** Gives the addresses of those that are alive. */
export function listTabletServers(): Rpc<string[]> {
  return masterRpc(
    'ListTabletServers',
    () => {},
    (body) =>
      body
        .messages(2)
        .filter((server) => server.number(3) < DEAD_AFTER_MS)
        .flatMap((server) => readAddress(server.message(2)?.messages(1)[0]) ?? []),
  );
}

/** Gives whether this master leads. */
export function connectToMaster(): Rpc<boolean> {
  return masterRpc(
    'ConnectToMaster',
    () => {},
    (body) => body.number(2) === LEADER,
  );
}

export function listTables(): Rpc<string[]> {
  return masterRpc(
    'ListTables',
    () => {},
    (body) => body.messages(2).map((table) => table.text(2)),
  );
}

export function isCreateTableDone(name: string): Rpc<boolean> {
  return masterRpc(
    'IsCreateTableDone',
    (out) => out.open(1).text(2, name).join(),
    (body) => body.number(3) !== 0,
  );
}

/** By id, so that a repeat cannot drop a newer table of the same name. */
export function deleteTable(id: string): Rpc<void> {
  return masterRpc(
    'DeleteTable',
    (out) => out.open(1).text(1, id).join(),
    () => {},
  );
}

/** Unlike `getTableSchema`, it works whatever the types of the columns. */
export function getTableId(name: string): Rpc<string> {
  return masterRpc(
    'GetTableSchema',
    (out) => out.open(1).text(2, name).join(),
    (body) => body.text(4),
  );
}

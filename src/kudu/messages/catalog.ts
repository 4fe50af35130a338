// The master's small calls about tables.
import type { MessageWriter } from '../wire/protobuf.js';
import { empty, masterRpc, type Rpc } from './rpc.js';

/** Where every request about one table has its `TableIdentifierPB`. */
const TABLE = 1;
const TableIdentifier = { id: 1, name: 2 } as const;
const ListTablesResponse = { tables: 2 } as const;
const TableInfo = { name: 2 } as const;
const IsCreateTableDoneResponse = { done: 3 } as const;
const IsAlterTableDoneResponse = { version: 2, done: 3 } as const;

export function writeTableId(out: MessageWriter, id: string): MessageWriter {
  return out.open(TABLE).text(TableIdentifier.id, id).join();
}

export function writeTableName(out: MessageWriter, name: string): MessageWriter {
  return out.open(TABLE).text(TableIdentifier.name, name).join();
}

export function listTables(): Rpc<string[]> {
  return masterRpc('ListTables', empty, (body) =>
    body.messages(ListTablesResponse.tables).map((table) => table.text(TableInfo.name)),
  );
}

export function isCreateTableDone(name: string): Rpc<boolean> {
  return masterRpc(
    'IsCreateTableDone',
    (out) => writeTableName(out, name),
    (body) => body.number(IsCreateTableDoneResponse.done) !== 0,
  );
}

export interface AlterState {
  /** Rises when the table is renamed or a column changes, but not when a range does. */
  version: number;
  /** Every tablet has the latest change. Until then the master gives out the schema from before it. */
  done: boolean;
}

/** Far cheaper for the master than `getTableSchema`, which signs a token each time. */
export function isAlterTableDone(id: string): Rpc<AlterState> {
  const { version, done } = IsAlterTableDoneResponse;
  return masterRpc(
    'IsAlterTableDone',
    (out) => writeTableId(out, id),
    (body) => ({ version: body.number(version), done: body.number(done) !== 0 }),
  );
}

/** By id, so that a repeat cannot drop a newer table of the same name. */
export function deleteTable(id: string): Rpc<void> {
  return masterRpc('DeleteTable', (out) => writeTableId(out, id), empty);
}

// GetTableSchema
import type { Cells } from '../../rows/layout.js';
import type { KuduColumn } from '../wire/cells.js';
import type { HashDimension } from '../wire/keys.js';
import { badReply, type Message } from '../wire/protobuf.js';
import { readBounds } from '../wire/row-operations.js';
import { writeTableName } from './catalog.js';
import { ColumnSchema, readColumn, Schema } from './columns.js';
import { PartitionSchema, RangeWithHash, readColumnIndexes, readHash } from './partitioning.js';
import { Refusal } from './refusals.js';
import { masterRpc, type Rpc } from './rpc.js';

const Response = { schema: 2, replicas: 3, tableId: 4, partitionSchema: 5, token: 8, config: 9, comment: 11 } as const;
export const MapEntry = { key: 1, value: 2 } as const;

export interface TableSchema {
  id: string;
  columns: KuduColumn[];
  keyCount: number;
  hash: HashDimension[];
  rangeColumns: number[];
  /** Ranges that are hashed in a way of their own. */
  customRanges: { bounds: [Cells, Cells]; hash: HashDimension[] }[];
  replicas: number;
  comment: string;
  config: Record<string, string>;
  token: Buffer | undefined;
  /** Equal for two replies between which none of the above, but the token, has changed. */
  fingerprint: string;
}

function readCustomRange(range: Message, columns: KuduColumn[], keyIds: number[]): TableSchema['customRanges'][number] {
  const bounds = readBounds(range.message(RangeWithHash.bounds), columns);
  // While columns are changing, the master gives the old ones with bounds that are packed for the new.
  if (bounds === undefined) throw new Refusal('SERVER_ERROR', "the table's ranges do not match its columns", 'wait');
  return { bounds, hash: readHash(range, RangeWithHash.hash, keyIds) };
}

function readSchema(name: string, body: Message): TableSchema {
  const described = body.message(Response.schema)?.messages(Schema.columns) ?? [];
  const columns = described.map((column) => readColumn(name, column));
  const keyIds = described
    .filter((column) => column.number(ColumnSchema.isKey) !== 0)
    .map((column) => column.number(ColumnSchema.id));
  if (keyIds.length === 0) throw badReply('has a table with no key');
  const partitioning = body.message(Response.partitionSchema);
  const customRanges = partitioning?.messages(PartitionSchema.customRanges) ?? [];
  const entries = body.messages(Response.config).map((one) => [one.text(MapEntry.key), one.text(MapEntry.value)]);
  const [id, replicas, comment] = [
    body.text(Response.tableId),
    body.number(Response.replicas),
    body.text(Response.comment),
  ];
  const encoded = [Response.schema, Response.partitionSchema].map((field) => body.blob(field)?.toString('latin1'));
  return {
    id,
    columns,
    keyCount: keyIds.length,
    hash: readHash(partitioning, PartitionSchema.hash, keyIds),
    rangeColumns: readColumnIndexes(partitioning?.message(PartitionSchema.range), keyIds),
    customRanges: customRanges.map((range) => readCustomRange(range, columns, keyIds)),
    replicas,
    comment,
    config: Object.fromEntries(entries),
    token: body.copy(Response.token),
    fingerprint: [id, replicas, comment, ...entries.map(String).sort(), ...encoded].join(),
  };
}

export function getTableSchema(name: string): Rpc<TableSchema> {
  return masterRpc(
    'GetTableSchema',
    (out) => writeTableName(out, name),
    (body) => readSchema(name, body),
  );
}

/** Unlike `getTableSchema`, it works whatever the types of the columns. */
export function getTableId(name: string): Rpc<string> {
  return masterRpc(
    'GetTableSchema',
    (out) => writeTableName(out, name),
    (body) => body.text(Response.tableId),
  );
}

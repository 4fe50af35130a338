import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Cells } from '../../rows/layout.js';
import { type KuduColumn, TYPES } from '../wire/cells.js';
import type { HashDimension } from '../wire/keys.js';
import { badReply, type Message, type Out } from '../wire/protobuf.js';
import { readBounds } from '../wire/row-operations.js';
import { masterRpc, type Rpc } from './rpc.js';

const MOST_BUCKETS = 2 ** 31;

export interface TableSchema {
  id: string;
  columns: KuduColumn[];
  keyCount: number;
  hash: HashDimension[];
  rangeColumns: number[];
  /** Ranges that are hashed in a way of their own. */
  customRanges: { bounds: [Cells, Cells]; hash: HashDimension[] }[];
  replicas: number;
  token: Buffer | undefined;
  /** Equal for two looks between which none of the above, but the token, has changed. */
  version: string;
}

/** A column as requests name it, left open for further fields. */
export function openColumn(out: Out, field: number, column: KuduColumn, isKey: boolean): Out {
  out.open(field).text(2, column.name).number(3, column.code).flag(4, isKey).flag(5, column.nullable);
  out.flag(14, column.autoIncrementing);
  if (column.type === 'decimal') out.open(11).number(1, column.precision).number(2, column.scale).join();
  if (column.type === 'varchar') out.open(11).number(3, column.length).join();
  return out;
}

function readColumn(table: string, message: Message): KuduColumn {
  const [name, code, attributes] = [message.text(2), message.number(3), message.message(11)];
  const { type, width } = TYPES.get(code) ?? {};
  if (type === undefined || width === undefined) {
    const why = `column ${quote(name)} has a type that is not supported (${code === 21 ? 'an array' : `number ${code}`})`;
    throw new MillpondError('SERVER_ERROR', `table ${quote(table)}: ${why}`);
  }
  const defaultBytes = message.copy(7);
  const scale = attributes?.number(2) ?? 0;
  if (scale > 38 || (width > 0 && (defaultBytes?.length ?? width) !== width))
    throw badReply('has an impossible column');
  return {
    name,
    type,
    nullable: message.number(5) !== 0,
    precision: type === 'decimal' ? attributes?.number(1) : type === 'timestamp' ? 6 : undefined,
    scale: type === 'decimal' ? scale : undefined,
    length: type === 'varchar' ? attributes?.number(3) : undefined,
    code,
    width,
    immutable: message.number(13) !== 0,
    autoIncrementing: message.number(14) !== 0,
    defaultBytes,
  };
}

function readSchema(name: string, body: Message): TableSchema {
  const described = body.message(2)?.messages(1) ?? [];
  const columns = described.map((column) => readColumn(name, column));
  const keyIds = described.filter((column) => column.number(4) !== 0).map((column) => column.number(1));
  if (keyIds.length === 0) throw badReply('has a table with no key');
  const positions = (message: Message | undefined): number[] => {
    const found = message?.messages(1).map((column) => keyIds.indexOf(column.number(1))) ?? [];
    if (found.includes(-1)) throw badReply('partitions by a column that is not in the key');
    return found;
  };
  const dimension = (message: Message): HashDimension => {
    const buckets = message.number(2);
    if (buckets < 1 || buckets > MOST_BUCKETS) throw badReply('has an impossible number of buckets');
    return { columns: positions(message), buckets, seed: message.number(3) };
  };
  const partitioning = body.message(5);
  return {
    id: body.text(4),
    columns,
    keyCount: keyIds.length,
    hash: partitioning?.messages(1).map(dimension) ?? [],
    rangeColumns: positions(partitioning?.message(2)),
    customRanges: (partitioning?.messages(5) ?? []).map((range) => ({
      bounds: readBounds(range.message(1), columns),
      hash: range.messages(2).map(dimension),
    })),
    replicas: body.number(3),
    token: body.copy(8),
    version: [body.text(4), body.number(3), body.blob(2)?.toString('latin1'), body.blob(5)?.toString('latin1')].join(),
  };
}

export function getTableSchema(name: string): Rpc<TableSchema> {
  return masterRpc(
    'GetTableSchema',
    (out) => out.open(1).text(2, name).join(),
    (body) => readSchema(name, body),
  );
}

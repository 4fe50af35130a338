// How the master's and the tablet servers' messages describe a column.
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { COMPRESSIONS, ENCODINGS, type KuduColumn, TYPES } from '../wire/cells.js';
import { badReply, type Message, type MessageWriter } from '../wire/protobuf.js';

export const Schema = { columns: 1 } as const;
export const ColumnSchema = {
  id: 1,
  name: 2,
  type: 3,
  isKey: 4,
  isNullable: 5,
  readDefault: 6,
  writeDefault: 7,
  encoding: 8,
  compression: 9,
  blockSize: 10,
  typeAttributes: 11,
  comment: 12,
  immutable: 13,
  isAutoIncrementing: 14,
} as const;
const TypeAttributes = { precision: 1, scale: 2, length: 3 } as const;

const ARRAY_TYPE = 21;
const MOST_DIGITS = 38;

/** A column as reads and writes name it, left open for further fields. */
export function openColumn(out: MessageWriter, field: number, column: KuduColumn, isKey: boolean): MessageWriter {
  out.open(field).text(ColumnSchema.name, column.name).number(ColumnSchema.type, column.code);
  out.flag(ColumnSchema.isKey, isKey).flag(ColumnSchema.isNullable, column.nullable);
  out.flag(ColumnSchema.isAutoIncrementing, column.autoIncrementing);
  if (column.type === 'varchar')
    out.open(ColumnSchema.typeAttributes).number(TypeAttributes.length, column.length).join();
  if (column.type === 'decimal') {
    out.open(ColumnSchema.typeAttributes);
    out.number(TypeAttributes.precision, column.precision).number(TypeAttributes.scale, column.scale).join();
  }
  return out;
}

/** A column with all that is needed to create it. */
export function writeNewColumn(out: MessageWriter, field: number, column: KuduColumn, isKey: boolean): MessageWriter {
  const { defaultBytes, encoding, compression, comment } = column;
  openColumn(out, field, column, isKey);
  out.blob(ColumnSchema.readDefault, defaultBytes).blob(ColumnSchema.writeDefault, defaultBytes);
  out.number(ColumnSchema.encoding, encoding && ENCODINGS[encoding]);
  out.number(ColumnSchema.compression, compression && COMPRESSIONS[compression]);
  out.number(ColumnSchema.blockSize, column.blockSizeBytes).flag(ColumnSchema.immutable, column.immutable);
  return out.text(ColumnSchema.comment, comment).join();
}

function nameOf<Name extends string>(numbers: Readonly<Record<Name, number>>, number: number): Name | undefined {
  return (Object.keys(numbers) as Name[]).find((name) => numbers[name] === number);
}

export function readColumn(table: string, message: Message): KuduColumn {
  const name = message.text(ColumnSchema.name);
  const code = message.number(ColumnSchema.type);
  const { type, width } = TYPES.get(code) ?? {};
  if (type === undefined || width === undefined) {
    const kind = code === ARRAY_TYPE ? 'an array' : `number ${code}`;
    const why = `column ${quote(name)} has a type that is not supported (${kind})`;
    throw new MillpondError('SERVER_ERROR', `table ${quote(table)}: ${why}`);
  }
  const attributes = message.message(ColumnSchema.typeAttributes);
  const defaultBytes = message.copy(ColumnSchema.writeDefault);
  const scale = attributes?.number(TypeAttributes.scale) ?? 0;
  if (scale > MOST_DIGITS || (width > 0 && (defaultBytes?.length ?? width) !== width))
    throw badReply('has an impossible column');
  return {
    name,
    type,
    nullable: message.number(ColumnSchema.isNullable) !== 0,
    precision: type === 'decimal' ? attributes?.number(TypeAttributes.precision) : type === 'timestamp' ? 6 : undefined,
    scale: type === 'decimal' ? scale : undefined,
    length: type === 'varchar' ? attributes?.number(TypeAttributes.length) : undefined,
    code,
    width,
    immutable: message.number(ColumnSchema.immutable) !== 0,
    autoIncrementing: message.number(ColumnSchema.isAutoIncrementing) !== 0,
    defaultBytes,
    encoding: nameOf(ENCODINGS, message.number(ColumnSchema.encoding)),
    compression: nameOf(COMPRESSIONS, message.number(ColumnSchema.compression)),
    blockSizeBytes: message.number(ColumnSchema.blockSize) || undefined,
    comment: message.text(ColumnSchema.comment) || undefined,
  };
}

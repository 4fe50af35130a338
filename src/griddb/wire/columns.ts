import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Column, ColumnType, ScalarType } from '../../rows/columns.js';
import { protocolError, type Reader, type Writer } from './frames.js';

/** The server's type numbers. */
export enum Code {
  string = 0,
  bool = 1,
  int8 = 2,
  int16 = 3,
  int32 = 4,
  int64 = 5,
  float = 6,
  double = 7,
  millis = 8,
  geometry = 9,
  binary = 10,
  micros = 11,
  nanos = 12,
  /** In SQL, a cell that states its own type. As that type, it means null. */
  any = 255,
}

interface Kind {
  readonly type: ScalarType;
  /** Bytes in a row's fixed part; 0 for a value of any length. */
  readonly width: number;
  readonly precision?: number;
}

export const KINDS: Readonly<Partial<Record<Code, Kind>>> = {
  [Code.string]: { type: 'string', width: 0 },
  [Code.bool]: { type: 'bool', width: 1 },
  [Code.int8]: { type: 'int8', width: 1 },
  [Code.int16]: { type: 'int16', width: 2 },
  [Code.int32]: { type: 'int32', width: 4 },
  [Code.int64]: { type: 'int64', width: 8 },
  [Code.float]: { type: 'float', width: 4 },
  [Code.double]: { type: 'double', width: 8 },
  [Code.millis]: { type: 'timestamp', width: 8, precision: 3 },
  [Code.binary]: { type: 'binary', width: 0 },
  [Code.micros]: { type: 'timestamp', width: 8, precision: 6 },
  [Code.nanos]: { type: 'timestamp', width: 9, precision: 9 },
};

const SCALARS = [...new Set(Object.values(KINDS).map(({ type }) => type))];
export const COLUMN_TYPES: readonly ColumnType[] = SCALARS.flatMap((type) =>
  type === 'binary' ? [type] : [type, `${type}[]` as const],
);

/** A type number, and eight bytes of value. */
export const ANY_BYTES = 9;
const IS_ARRAY = 1;
const NOT_NULL = 4;

/** A column, and where its value lies in a row. */
export interface Field {
  readonly column: Column;
  readonly code: Code;
  readonly isArray: boolean;
  /** The width of one value or element. */
  readonly width: number;
  /** Its place in the row's fixed part; -1 if it is in the variable part. */
  readonly offset: number;
}

/** How rows of some columns are laid out: an offset to the variable part if there is one, null bits, then fixed values. */
export class Format {
  readonly fields: readonly Field[];
  readonly variableCount: number;
  readonly nullsOffset: number;
  readonly fixedBytes: number;

  constructor(columns: readonly Column[], codes: readonly Code[] = columns.map(codeOf)) {
    const kinds = columns.map((column, index) => {
      const code = codes[index] as Code;
      return { column, code, isArray: column.type.endsWith('[]'), width: KINDS[code]?.width ?? ANY_BYTES };
    });
    this.variableCount = kinds.filter(({ code, isArray, width }) => isArray || width === 0 || code === Code.any).length;
    this.nullsOffset = this.variableCount > 0 ? 8 : 0;
    let end = this.nullsOffset + ((columns.length + 7) >> 3);
    this.fields = kinds.map(({ column, code, isArray, width }) => {
      const offset = isArray || width === 0 ? -1 : (end += width) - width;
      return { column, code, isArray, width, offset };
    });
    this.fixedBytes = end;
  }
}

function codeOf({ type, precision = 3 }: Column): Code {
  const scalar = type.replace('[]', '');
  if (scalar === 'timestamp') return precision === 3 ? Code.millis : precision === 6 ? Code.micros : Code.nanos;
  return Code[scalar as keyof typeof Code];
}

export interface Schema {
  readonly columns: readonly Column[];
  /** The key is the first columns. */
  readonly keyCount: number;
}

export function writeSchema(writer: Writer, { columns, keyCount }: Schema): void {
  writer.int32(columns.length);
  for (const column of columns) {
    writer.string(column.name);
    writer.byte(codeOf(column));
    writer.byte((column.type.endsWith('[]') ? IS_ARRAY : 0) | (column.nullable ? 0 : NOT_NULL));
  }
  writer.int16(keyCount);
  for (let index = 0; index < keyCount; index++) writer.int16(index);
}

export function columnOf(
  container: string,
  name: string,
  code: Code,
  { nullable, isArray }: { nullable: boolean; isArray: boolean },
): Column {
  const kind = KINDS[code];
  if (kind === undefined) {
    const type = code === Code.geometry ? 'geometry' : `number ${code}`;
    const message = `container ${quote(container)}: column ${quote(name)} has the type ${type}, which millpond does not support`;
    throw new MillpondError('INVALID_VALUE', message);
  }
  const { type, precision } = kind;
  return { name, type: isArray ? `${type}[]` : type, nullable, ...(precision && { precision }) };
}

export function readSchema(reply: Reader, container: string): Schema {
  const subject = `container ${quote(container)}`;
  const columns = Array.from({ length: reply.count(reply.int32(), 6) }, (): Column => {
    const [name, code, flags] = [reply.string(), reply.byte() as Code, reply.byte()];
    return columnOf(container, name, code, { nullable: !(flags & NOT_NULL), isArray: (flags & IS_ARRAY) !== 0 });
  });
  const keyCount = reply.int16();
  if (columns.length === 0 || keyCount < 0 || keyCount > columns.length)
    throw protocolError(`${subject} has an impossible schema`);
  for (let index = 0; index < keyCount; index++) {
    if (reply.int16() !== index) throw protocolError(`the key of ${subject} is not its first columns`);
  }
  return { columns, keyCount };
}

import { suggest } from '../../base/text.js';
import type { BaseType, Enum } from '../idl/schema.js';
import { BOOL, BYTE, DOUBLE, I16, I32, I64, STRING, UUID } from '../wire/kinds.js';
import { Mismatch } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';

/** Reads and writes the values of one Thrift type. */
export interface ValueCodec {
  /** Its type on the wire. */
  readonly type: number;
  read(reader: Reader): unknown;
  write(writer: Writer, value: unknown): void;
}

export const SCALARS: Readonly<Record<BaseType, ValueCodec>> = {
  bool: { type: BOOL, read: (reader) => reader.readBool(), write: (writer, value) => writer.writeBool(value) },
  i8: { type: BYTE, read: (reader) => reader.readByte(), write: (writer, value) => writer.writeByte(value) },
  i16: { type: I16, read: (reader) => reader.readI16(), write: (writer, value) => writer.writeI16(value) },
  i32: { type: I32, read: (reader) => reader.readI32(), write: (writer, value) => writer.writeI32(value) },
  i64: { type: I64, read: (reader) => reader.readBigInt(), write: (writer, value) => writer.writeI64(value) },
  double: { type: DOUBLE, read: (reader) => reader.readDouble(), write: (writer, value) => writer.writeDouble(value) },
  string: { type: STRING, read: (reader) => reader.readString(), write: (writer, value) => writer.writeString(value) },
  binary: { type: STRING, read: (reader) => reader.readBinary(), write: (writer, value) => writer.writeBinary(value) },
  uuid: { type: UUID, read: (reader) => reader.readUuid(), write: (writer, value) => writer.writeUuid(value) },
};

export const I64_AS_TEXT: ValueCodec = { ...SCALARS.i64, read: (reader) => reader.readDecimal() };

/** Any number passes, both ways, since the server may know members that our file does not. */
export function enumCodec({ name, members }: Enum): ValueCodec {
  const numbers = new Map(members.map((member) => [member.name, member.value]));
  return {
    ...SCALARS.i32,
    write(writer, value) {
      if (typeof value !== 'string') return writer.writeI32(value);
      const number = numbers.get(value);
      if (number === undefined) throw new Mismatch(`${name} has no such member${suggest(value, numbers.keys())}`);
      writer.writeI32(number);
    },
  };
}

// The numbers by which Thrift names the type of a value.
export const STOP = 0;
export const BOOL = 2;
export const BYTE = 3;
export const DOUBLE = 4;
export const I16 = 6;
export const I32 = 8;
export const I64 = 10;
export const STRING = 11;
export const STRUCT = 12;
export const MAP = 13;
export const SET = 14;
export const LIST = 15;
export const UUID = 16;

export const TYPE_NAMES: Readonly<Record<number, string>> = {
  [BOOL]: 'bool',
  [BYTE]: 'i8',
  [DOUBLE]: 'double',
  [I16]: 'i16',
  [I32]: 'i32',
  [I64]: 'i64',
  [STRING]: 'string',
  [STRUCT]: 'struct',
  [MAP]: 'map',
  [SET]: 'set',
  [LIST]: 'list',
  [UUID]: 'uuid',
};

// The types of message.
export const CALL = 1;
export const REPLY = 2;
export const EXCEPTION = 3;
export const ONEWAY = 4;

/** Structs and containers inside one another. Codecs recurse, and this keeps them well inside the stack. */
export const MAX_DEPTH = 1000;

/** A field's id and type as one number, so that one comparison checks both. The tag of a struct's end is `STOP`. */
export const tagOf = (id: number, type: number): number => (id << 8) | type;
export const idIn = (tag: number): number => tag >> 8;
export const typeIn = (tag: number): number => tag & 0xff;

// The numbers by which generated code names the type of a value.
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

// The types of message that a server sends.
export const REPLY = 2;
export const EXCEPTION = 3;

/** Structs and containers inside one another. Generated code recurses, and this keeps it well inside the stack. */
export const MAX_DEPTH = 1000;

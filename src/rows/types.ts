/** A row whose columns the compiler does not know. */
export type Row = Record<string, unknown>;

/** The default for the type parameter of `connect…`, which maps each table's or container's name to its row. */
export type AnyTables = Record<string, Row>;

export type NameOf<Tables> = keyof Tables & string;

/** A `decimal` column: read as text such as `'1.50'`, and also written as a number or a bigint. */
export type Decimal = `${number}`;

/** An `int64` column under `int64: 'string'`: read as digits, and also written as a number or a bigint. */
export type Int64Text = `${bigint}`;

/** A `date` column: read as `YYYY-MM-DD`, and also written as a `Date`. */
export type Day = `${number}-${number}-${number}`;

declare const KEY: unique symbol;

/** A row whose key is the columns `Names`. Keys, and rows to write, must then give them all. */
export type Keyed<R, Names extends keyof R> = R & { readonly [KEY]?: Names };

/** The key's columns, if `Keyed` names them. */
type KeyNames<R> = typeof KEY extends keyof R ? Extract<R[typeof KEY], keyof R> : never;

type ColumnNames<R> = Exclude<keyof R, typeof KEY>;

type NumberArray = Exclude<NodeJS.TypedArray, BigInt64Array | BigUint64Array>;

type ListInput<Item> =
  | readonly Input<Item>[]
  | (Item extends number | bigint | Decimal ? NumberArray | BigInt64Array | BigUint64Array : never);

/** What may be written to a column that is read as `Value`. */
export type Input<Value> = Value extends bigint | Decimal | Int64Text
  ? bigint | number | string
  : Value extends Date | Day
    ? Date | string
    : Value extends Uint8Array
      ? Uint8Array
      : Value extends readonly (infer Item)[]
        ? ListInput<Item>
        : number extends Value
          ? Value | bigint
          : Value;

/** A row to write. The compiler does not know defaults, so any column outside a declared key may be left out. */
export type RowInput<R> = string extends keyof R
  ? object
  : { readonly [Name in ColumnNames<R>]?: Input<R[Name]> | undefined } & {
      readonly [Name in KeyNames<R>]: Input<R[Name]>;
    };

/** The value of the key's column, if it has just one. */
type BareKey<R, Names = KeyNames<R>> = [Names] extends [never]
  ? Input<NonNullable<R[ColumnNames<R>]>>
  : Names extends keyof R
    ? [KeyNames<R>] extends [Names]
      ? Input<R[Names]>
      : never
    : never;

/** A key: the value of its one column, or an object with its columns. */
export type Key<R> = string extends keyof R ? NonNullable<unknown> : RowInput<R> | BareKey<R>;

/** An array, any other iterable, an async iterable or a Node stream. Text is one value, though it is iterable. */
export type Many<T> = readonly T[] | (Iterable<T> & object) | AsyncIterable<T>;

export type OneOrMany<T> = T | Many<T>;

/** Tests of one column. A row must pass all that are given. */
export interface Tests<Value> {
  gt?: Value;
  gte?: Value;
  lt?: Value;
  lte?: Value;
  in?: readonly Value[];
  not?: null;
}

/** Per column: a value, `null`, or tests. `{}` matches every row. */
export type Where<R> = string extends keyof R
  ? Readonly<Record<string, NonNullable<unknown> | null>>
  : { readonly [Name in ColumnNames<R>]?: Input<R[Name]> | Tests<Input<NonNullable<R[Name]>>> };

/** A row with only the columns that were asked for. */
export type Projected<R, Name extends keyof R> = [ColumnNames<R>] extends [Name] ? R : Pick<R, Name>;

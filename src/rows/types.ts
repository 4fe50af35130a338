/** A row whose columns the compiler does not know. */
export type Row = Record<string, unknown>;

/** The default for the type parameter of `connect…`, which maps each table's or container's name to its row. */
export type AnyTables = Record<string, Row>;

export type NameOf<Tables> = keyof Tables & string;

/** What may be written to a column that is read as `Value`. */
export type Input<Value> = Value extends bigint
  ? bigint | number | `${bigint}`
  : Value extends Date
    ? Date | string
    : Value extends Uint8Array
      ? Uint8Array
      : Value extends readonly (infer Item)[]
        ? readonly Input<Item>[]
        : Value;

/** A row to write. The compiler does not know keys and defaults, so any column may be left out. */
export type RowInput<R> = string extends keyof R ? object : { readonly [Name in keyof R]?: Input<R[Name]> | undefined };

/** A key: the value of its one column, or an object with its columns. */
export type Key<R> = string extends keyof R ? NonNullable<unknown> : RowInput<R> | Input<NonNullable<R[keyof R]>>;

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
  : { readonly [Name in keyof R]?: Input<R[Name]> | Tests<Input<NonNullable<R[Name]>>> };

/** A row with only the columns that were asked for. */
export type Projected<R, Name extends keyof R> = [keyof R] extends [Name] ? R : Pick<R, Name>;

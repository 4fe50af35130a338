import type { Writer } from '../wire/frames.js';

/** The features of version 5.6, which include the finer timestamps. */
export const FEATURE_LEVEL = 7;

export interface RequestOptions {
  timeoutSeconds?: number | undefined;
  forUpdate?: boolean | undefined;
  /** Shows partitioned tables, which are otherwise hidden on the NoSQL port. */
  showsTables?: boolean | undefined;
  database?: string | undefined;
  pageBytes?: number | undefined;
  /** Tells the server which features we understand. */
  features?: boolean | undefined;
}

/** Pairs of an id and a value, in rising order. Those from 11000 up sit in a block of their own. */
export function writeOptions(writer: Writer, options?: RequestOptions): void {
  if (options === undefined) return writer.int32(0);
  const { timeoutSeconds, forUpdate, showsTables, database, pageBytes, features } = options;
  const integer = (id: number, value: number): void => {
    writer.int16(id);
    writer.int32(value);
  };
  const flag = (id: number): void => {
    writer.int16(id);
    writer.byte(1);
  };
  writer.block(() => {
    if (timeoutSeconds !== undefined) integer(1, timeoutSeconds);
    if (forUpdate) flag(2);
    if (showsTables) flag(4);
    if (database !== undefined) {
      writer.int16(5);
      writer.string(database);
    }
    if (pageBytes === undefined && !features) return;
    writer.int16(11_000);
    writer.block(() => {
      if (pageBytes !== undefined) integer(11_002, pageBytes);
      if (features) integer(11_005, FEATURE_LEVEL);
    });
  });
}

import type { Writer } from '../wire/frames.js';

/** The features of version 5.6, which include the finer timestamps. */
export const FEATURE_LEVEL = 7;

export interface RequestOptions {
  timeoutSeconds?: number | undefined;
  forUpdate?: boolean | undefined;
  database?: string | undefined;
  pageBytes?: number | undefined;
  /** Tells the server which features we understand. */
  features?: boolean | undefined;
}

/** Writes a byte count, then whatever `fill` writes. */
function sized(writer: Writer, fill: () => void): void {
  const offset = writer.length;
  writer.extend(4);
  fill();
  writer.view.setInt32(writer.start + offset, writer.length - offset - 4, true);
}

/** Pairs of an id and a value, in rising order. Those from 11000 up sit in a block of their own. */
export function writeOptions(writer: Writer, options?: RequestOptions): void {
  if (options === undefined) return writer.int32(0);
  const { timeoutSeconds, forUpdate, database, pageBytes, features } = options;
  const integer = (id: number, value: number): void => {
    writer.int16(id);
    writer.int32(value);
  };
  sized(writer, () => {
    if (timeoutSeconds !== undefined) integer(1, timeoutSeconds);
    if (forUpdate) {
      writer.int16(2);
      writer.byte(1);
    }
    if (database !== undefined) {
      writer.int16(5);
      writer.string(database);
    }
    if (pageBytes === undefined && !features) return;
    writer.int16(11_000);
    sized(writer, () => {
      if (pageBytes !== undefined) integer(11_002, pageBytes);
      if (features) integer(11_005, FEATURE_LEVEL);
    });
  });
}

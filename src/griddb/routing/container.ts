import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Column } from '../../rows/columns.js';
import type { Int64, Int64Mode } from '../../rows/int64.js';
import { type Cells, Layout } from '../../rows/layout.js';
import { type Cell, type Converter, invalidValue } from '../../rows/values.js';
import type { Page } from '../../rows/stream.js';
import type { Connection } from '../connection/connection.js';
import { type ContainerName, parseName } from '../wire/names.js';
import { Format } from '../wire/columns.js';
import type { Description } from '../messages/containers.js';
import { readRow } from '../messages/rows.js';
import type { Reader } from '../wire/frames.js';
import type { Row } from '../../rows/types.js';
import { type BlockReader, RowReader } from '../wire/row-reader.js';
import { keyBlock, type RowBlock } from '../wire/row-writer.js';

/** The end of the year 9999. */
const END_OF_TIME_MS = 253_402_300_800_000;
/** The most that any block size allows. The server enforces its own, lower, limits. */
const LONGEST_STRING = 128 * 1024;
const LONGEST_ARRAY = 65_000;
/** For all of a row's blobs together, so that the row fits in a request and in a reply. */
const MOST_BLOB_BYTES = 2 ** 30 - 1;
const MOST_SHAPES = 1000;

/** What containers with the same columns share. There are often thousands of those. */
interface Shape {
  readonly format: Format;
  readonly keyFormat: Format;
  readonly required: readonly number[];
  readonly blobs: readonly number[];
  readonly reader: RowReader;
}

const shapes = new Map<string, Shape>();

function shapeOf({ columns, keyCount, type, signature }: Description, mode: Int64Mode): Shape {
  let shape = shapes.get(mode + signature);
  if (shape === undefined) {
    const format = new Format(columns);
    shape = {
      format,
      keyFormat: new Format(columns.slice(0, keyCount)),
      required: [...columns.keys()].filter((index) => index >= keyCount && !columns[index]?.nullable),
      blobs: [...columns.keys()].filter((index) => columns[index]?.type === 'binary'),
      reader: new RowReader(format, mode, { hasRowIds: type === 'collection', keyCount }),
    };
    if (shapes.size >= MOST_SHAPES) shapes.clear();
    shapes.set(mode + signature, shape);
  }
  return shape;
}

/** Says what is wrong with a value or element that suits its type, but not GridDB. */
function objection({ type, precision = 3 }: Column): ((cell: Cell) => string | false) | undefined {
  if (type.startsWith('string')) {
    return (cell) => {
      if ((cell as string).length > LONGEST_STRING) return `takes at most ${LONGEST_STRING} bytes`;
      return (cell as string).includes('\0') && 'was given text with a NUL, at which other clients would cut it';
    };
  }
  if (!type.startsWith('timestamp')) return undefined;
  const end = precision === 3 ? END_OF_TIME_MS : BigInt(END_OF_TIME_MS) * 10n ** BigInt(precision - 3);
  return (cell) => ((cell as Int64) < 0 || (cell as Int64) >= end) && 'takes a time in the years 1970 to 9999';
}

function withLimits(subject: string, convert: Converter, column: Column): Converter {
  const object = objection(column);
  const check = (cell: Cell): Cell => {
    const why = object?.(cell);
    if (why) throw invalidValue(subject, column, why);
    return cell;
  };
  if (!column.type.endsWith('[]')) return object === undefined ? convert : (value) => check(convert(value));
  return (value) => {
    const cells = convert(value) as Cell[];
    if (cells.length > LONGEST_ARRAY) throw invalidValue(subject, column, `takes at most ${LONGEST_ARRAY} elements`);
    if (object !== undefined) cells.forEach(check);
    return cells;
  };
}

/** One version of one container, or of a partitioned table. */
export class Container {
  readonly description: Description;
  readonly name: ContainerName;
  readonly partition: number;
  readonly isPartitioned: boolean;
  readonly hasBlobs: boolean;
  readonly layout: Layout;
  readonly format: Format;
  readonly keyFormat: Format;
  readonly readRows: BlockReader = (reply, count) => this.#shape.reader.rows(reply, count, this.#subject);
  readonly readPage: BlockReader<Page<Row>> = (reply, count) => this.#shape.reader.page(reply, count, this.#subject);
  readonly readRow = (reply: Reader): Row | undefined => readRow(reply, this.readRows);
  /** The latest era of connections in which the server confirmed it. */
  era: number;
  readonly #shape: Shape;
  readonly #subject: string;

  constructor(description: Description, partition: number, era: number, mode: Int64Mode) {
    const subject = `container ${quote(description.name)}`;
    this.#subject = subject;
    this.description = description;
    this.name = parseName(description.name);
    this.partition = partition;
    this.isPartitioned = description.isPartitioned;
    this.era = era;
    this.layout = new Layout(subject, description.columns, description.keyCount, (convert, column) =>
      withLimits(subject, convert, column),
    );
    this.#shape = shapeOf(description, mode);
    this.format = this.#shape.format;
    this.keyFormat = this.#shape.keyFormat;
    this.hasBlobs = this.#shape.blobs.length > 0;
  }

  isConfirmedOn(connection: Connection): boolean {
    return connection.era <= this.era;
  }

  refuseIfPartitioned(feature: string): void {
    if (!this.isPartitioned) return;
    const message = `${this.layout.subject} is a partitioned table, which does not take ${feature}; use sql() or execute()`;
    throw new MillpondError('INVALID_VALUE', message);
  }

  is(other: Description | undefined): boolean {
    const { id, version, signature } = this.description;
    return other !== undefined && other.id === id && other.version === version && other.signature === signature;
  }

  /** Checks a whole row, as `put` needs it. */
  cells(row: unknown): Cells {
    const cells = this.layout.cells(row);
    for (const index of this.#shape.required) {
      if (cells[index] === undefined) throw this.layout.invalid(index, 'cannot be null, and must be given');
    }
    let blobBytes = 0;
    for (const index of this.#shape.blobs) {
      blobBytes += (cells[index] as Uint8Array | null | undefined)?.length ?? 0;
      if (blobBytes > MOST_BLOB_BYTES) throw this.layout.invalid(index, "brings the row's blobs to 1 GiB or more");
    }
    return cells;
  }

  key(key: unknown): RowBlock {
    return keyBlock(this.#shape.keyFormat, this.layout.key(key));
  }
}

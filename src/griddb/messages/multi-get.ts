import type { Int64 } from '../../rows/int64.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import { Code, type Field, type Format } from '../wire/columns.js';
import { out, type Reader, Statement } from '../wire/frames.js';
import { type ContainerName, writeName } from '../wire/names.js';
import type { BlockReader } from '../wire/row-reader.js';
import { BlockWriter, writeBareKey } from '../wire/row-writer.js';
import { writeOptions } from './options.js';
import { NO_SESSION } from './rows.js';

const LISTED_KEYS = 1;

/** The keys that are wanted from one container. */
export interface KeyList {
  readonly container: {
    readonly name: ContainerName;
    readonly description: { readonly signature: string };
    readonly keyFormat: Format;
    readonly readRows: BlockReader;
  };
  readonly keys: readonly Cell[][];
}

/** A type, a count and the bare keys; or for composite keys "any", the columns' types, and a block of a count and rows. */
function writeKeys({ container: { keyFormat }, keys }: KeyList): void {
  const { fields } = keyFormat;
  const first = fields[0] as Field;
  out.byte(fields.length === 1 ? first.code : Code.any);
  out.byte(LISTED_KEYS);
  if (fields.length === 1) {
    out.int32(keys.length);
    for (const key of keys) writeBareKey(out, first, key[0] as Cell);
    return;
  }
  out.int32(fields.length);
  for (const { code } of fields) out.byte(code);
  const block = new BlockWriter(keyFormat);
  for (const key of keys) block.add(key);
  const { fixed, variable } = block.finish();
  out.block(() => {
    out.int32(keys.length);
    out.raw(fixed);
    out.raw(variable);
  });
}

/** Gets rows from containers of one partition: first the lists of keys, then each container's name and its list's index. */
export function multiGetRequest(id: number, partition: number, database: Int64, lists: readonly KeyList[]): Buffer {
  out.begin(Statement.multiGet, partition, id).raw(NO_SESSION.client);
  writeOptions(out, { features: true });
  out.int32(lists.length);
  lists.forEach(writeKeys);
  out.int32(lists.length);
  lists.forEach(({ container }, index) => {
    writeOptions(out);
    writeName(out, container.name, database);
    out.int32(index);
  });
  return out.frame();
}

/** A container's type and columns, as in its description. */
function readSignature(reply: Reader): string {
  const start = reply.advance(1);
  for (let left = reply.count(reply.int32(), 6); left > 0; left--) reply.advance(reply.int32() + 2);
  reply.advance(2 * reply.int16());
  return reply.bytes.toString('latin1', start, reply.at);
}

/**
 * The reply has the schemas, then for each key its container's name, the index of its schema, and one row or none.
 * Gives a row or undefined for each key in turn; or nothing, if a container has gone or has other columns by now.
 */
export function readMultiGet(reply: Reader, lists: readonly KeyList[]): (Row | undefined)[] | undefined {
  const signatures: string[] = [];
  for (let left = reply.count(reply.int32(), 7); left > 0; left--) signatures.push(readSignature(reply));
  if (reply.int32() !== lists.reduce((count, { keys }) => count + keys.length, 0)) return undefined;
  const rows: (Row | undefined)[] = [];
  for (const { container, keys } of lists) {
    for (let index = 0; index < keys.length; index++) {
      reply.advance(reply.size());
      const schema = reply.int32();
      if (index === 0 && signatures[schema] !== container.description.signature) return undefined;
      rows.push(container.readRows(reply, reply.int64())[0]);
    }
  }
  return rows;
}

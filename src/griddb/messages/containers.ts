import { quote } from '../../base/text.js';
import type { Int64 } from '../../rows/int64.js';
import { readSchema, type Schema, writeSchema } from '../wire/columns.js';
import { type ContainerName, readName, writeName } from '../wire/names.js';
import { out, protocolError, type Reader, Statement, UNLIMITED } from '../wire/frames.js';
import { writeOptions } from './options.js';

export type ContainerType = 'collection' | 'timeSeries';

const TYPES: readonly ContainerType[] = ['collection', 'timeSeries'];
const ANY_TYPE = 255;
const IDENTITY = 0;
const SCHEMA = 1;
const ATTRIBUTE = 5;
/** A container's attribute says what it is. The others are views, the parts of tables, and the server's own. */
const PLAIN = 0x10;
const PARTITIONED = 0x20;
const WITH_FEATURES = { features: true };
const WITH_TABLES = { features: true, showsTables: true };

export interface Description extends Schema {
  /** As it was spelt when it was created. */
  readonly name: string;
  readonly type: ContainerType;
  /** Unique only within its partition. */
  readonly id: Int64;
  readonly version: number;
  /** Equal for containers of the same type and columns. */
  readonly signature: string;
  /** It is a table that SQL has partitioned. As the NoSQL port describes one, its columns are not the table's. */
  readonly isPartitioned: boolean;
}

/** Where a named container is, or would be. */
export interface Place {
  readonly name: ContainerName;
  readonly partition: number;
  readonly database: Int64;
}

function begin(statement: Statement, id: number, { name, partition, database }: Place, options = WITH_FEATURES): void {
  writeOptions(out.begin(statement, partition, id), options);
  writeName(out, name, database);
}

/** Succeeds if the container is already there with the same definition. It never alters one. */
export function createRequest(id: number, place: Place, type: ContainerType, schema: Schema): Buffer {
  begin(Statement.putContainer, id, place);
  out.byte(TYPES.indexOf(type));
  out.byte(0);
  writeSchema(out, schema);
  // No data affinity, and for a time series no further properties.
  out.string('');
  if (type === 'timeSeries') out.byte(0);
  return out.frame();
}

export function dropRequest(id: number, place: Place): Buffer {
  begin(Statement.dropContainer, id, place);
  out.byte(ANY_TYPE);
  return out.frame();
}

export function describeRequest(id: number, place: Place): Buffer {
  begin(Statement.describeContainer, id, place, WITH_TABLES);
  out.int32(3);
  out.byte(IDENTITY);
  out.byte(SCHEMA);
  out.byte(ATTRIBUTE);
  return out.frame();
}

export function readExists(reply: Reader): boolean {
  return reply.byte() !== 0;
}

/** All of a description but its columns, which are left in `definition`. Views and the like count as absent. */
export function readIdentity(
  reply: Reader,
): (Pick<Description, 'name' | 'id' | 'version' | 'isPartitioned'> & { definition: Reader }) | undefined {
  if (!readExists(reply)) return undefined;
  const blocks = new Map<number, Reader>();
  for (let left = reply.count(reply.int32(), 5); left > 0; left--) blocks.set(reply.byte(), reply.part(reply.int32()));
  const [identity, definition, attribute] = [blocks.get(IDENTITY), blocks.get(SCHEMA), blocks.get(ATTRIBUTE)?.int32()];
  if (identity === undefined || definition === undefined || attribute === undefined)
    throw protocolError("a container's description is incomplete");
  if (attribute !== PLAIN && attribute !== PARTITIONED) return undefined;
  const [version, id, name] = [identity.int32(), identity.int64(), readName(identity)];
  return { name, id, version, isPartitioned: attribute === PARTITIONED, definition };
}

export function readDescription(reply: Reader): Description | undefined {
  const found = readIdentity(reply);
  if (found === undefined) return undefined;
  const { definition, name, id, version, isPartitioned } = found;
  const start = definition.at;
  const type = TYPES[definition.byte()];
  if (type === undefined) throw protocolError(`container ${quote(name)} is of an unknown type`);
  const { columns, keyCount } = readSchema(definition, name);
  const signature = definition.bytes.toString('latin1', start, definition.at);
  return { name, type, id, version, isPartitioned, columns, keyCount, signature };
}

export function namesRequest(id: number, partition: number): Buffer {
  writeOptions(out.begin(Statement.containerNames, partition, id), WITH_TABLES);
  out.int64(0);
  out.int64(UNLIMITED);
  out.int32(2);
  out.int32(PLAIN);
  out.int32(PARTITIONED);
  return out.frame();
}

export function readNames(reply: Reader): string[] {
  reply.advance(8);
  return Array.from({ length: reply.count(reply.int32(), 3) }, () => readName(reply));
}

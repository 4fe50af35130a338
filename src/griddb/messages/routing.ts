import { out, protocolError, type Reader, Statement } from '../wire/frames.js';
import { writeOptions } from './options.js';

/** The server's own limit. */
const MOST_PARTITIONS = 10_000;

export interface MasterAnswer {
  readonly partitions: number;
  /** The master's address, as it advertises it. */
  readonly master: string;
  /** The node that answered is the master. */
  readonly isSelf: boolean;
}

function readAddress(reply: Reader): string {
  const host = reply.bytes.subarray(reply.advance(4), reply.at).join('.');
  const port = reply.int32();
  if (port < 1 || port > 65_535) throw protocolError(`the server advertises the impossible port ${port}`);
  return `${host}:${port}`;
}

export function masterRequest(id: number): Buffer {
  writeOptions(out.begin(Statement.partitionAddress, 0, id));
  out.byte(1);
  return out.frame();
}

export function readMaster(reply: Reader): MasterAnswer {
  const partitions = reply.int32();
  if (partitions < 1 || partitions > MOST_PARTITIONS) throw protocolError(`the server claims ${partitions} partitions`);
  reply.advance(2);
  const isSelf = reply.byte() !== 0;
  // The server does not check our hash, so a wrong one would hide containers in silence.
  if (reply.byte() !== 0) throw protocolError('the cluster places containers by a hash that millpond does not support');
  return { partitions, master: readAddress(reply), isSelf };
}

/** Only the master answers this. */
export function ownerRequest(id: number, partition: number): Buffer {
  writeOptions(out.begin(Statement.partitionAddress, partition, id));
  return out.frame();
}

/** A partition has no owner while it is being moved. */
export function readOwner(reply: Reader): string | undefined {
  reply.advance(4);
  return reply.byte() === 0 ? undefined : readAddress(reply);
}

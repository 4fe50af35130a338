import { crc32 } from 'node:zlib';
import { MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import { checkName } from '../../rows/read-options.js';
import type { Int64 } from '../../rows/int64.js';
import { type Reader, Writer } from './frames.js';

const NAME = /^([\w./=-]+)(?:@([\w./=-]+))?$/;
/** The most that any block size allows; the server knows its own limit. */
const LONGEST_NAME = 128 * 1024;
const HAS_DATABASE = 1;
const HAS_LARGE_ID = 2;
const HAS_AFFINITY_NUMBER = 4;
const HAS_AFFINITY_TEXT = 8;

const body = new Writer();

/** `base@affinity`: containers with the same affinity share a partition. */
export interface ContainerName {
  readonly base: string;
  readonly affinity: string | bigint | undefined;
}

export function parseName(name: string): ContainerName {
  checkName(name);
  const [, base, affinity] = (name.length <= LONGEST_NAME && NAME.exec(name)) || [];
  const number = affinity !== undefined && /^\d+$/.test(affinity) ? BigInt(affinity) : undefined;
  if (base === undefined || (number !== undefined && (number >= 2n ** 62n || String(number) !== affinity))) {
    const rule = 'ASCII letters, digits and _ - . / =, then perhaps @ and more of them or a plain number';
    throw new MillpondError('INVALID_VALUE', `${quote(name)} is no container name, which has ${rule}`);
  }
  return { base, affinity: number ?? affinity };
}

/** The one spelling under which a container is cached and its writes are ordered. */
export function foldName(name: string): string {
  checkName(name);
  const folded = name.toLowerCase();
  // The Kelvin sign would fold into a "k".
  if (folded !== name) parseName(name);
  return folded;
}

export function partitionOf({ base, affinity }: ContainerName, partitions: number): number {
  if (typeof affinity === 'bigint') return Number(affinity % BigInt(partitions));
  return crc32((affinity ?? base).toLowerCase()) % partitions;
}

export function writeName(writer: Writer, { base, affinity }: ContainerName, database: Int64): void {
  const affinityFlag =
    affinity === undefined ? 0 : typeof affinity === 'bigint' ? HAS_AFFINITY_NUMBER : HAS_AFFINITY_TEXT;
  body.byte(affinityFlag | (database === 0 ? 0 : HAS_DATABASE));
  if (database !== 0) body.int64(database);
  body.sizedString(base.toLowerCase());
  if (typeof affinity === 'bigint') body.size(affinity);
  else if (affinity !== undefined) body.sizedString(affinity.toLowerCase());
  // One bit for each letter says that it was upper case.
  const letters = typeof affinity === 'string' ? base + affinity : base;
  for (let at = 0; at < letters.length; at += 8) {
    let bits = 0;
    for (let bit = 0; bit < 8; bit++) {
      const code = letters.charCodeAt(at + bit);
      if (code >= 65 && code <= 90) bits |= 1 << bit;
    }
    body.byte(bits);
  }
  writer.size(body.length);
  writer.raw(body.finish());
}

export function readName(reply: Reader): string {
  const key = reply.part(reply.size());
  const flags = key.byte();
  if (flags & HAS_DATABASE) key.advance(8);
  const base = key.text(key.size());
  if (flags & HAS_LARGE_ID) key.longSize();
  const number = flags & HAS_AFFINITY_NUMBER ? `@${key.longSize()}` : '';
  const affinity = flags & HAS_AFFINITY_TEXT ? key.text(key.size()) : '';
  const bits = key.advance((base.length + affinity.length + 7) >> 3);
  const letters = (base + affinity).replace(/[a-z]/g, (letter, at: number) =>
    ((key.bytes[bits + (at >> 3)] as number) >> (at & 7)) & 1 ? letter.toUpperCase() : letter,
  );
  return affinity === '' ? letters + number : `${letters.slice(0, base.length)}@${letters.slice(base.length)}`;
}

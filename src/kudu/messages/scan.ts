import { cellBytes, type KuduColumn } from '../wire/cells.js';
import type { Reply } from '../wire/frames.js';
import { badReply, type Message, Out } from '../wire/protobuf.js';
import { RowBlock } from '../wire/row-block.js';
import type { Cell } from '../../rows/values.js';
import { tabletRefusal } from './refusals.js';
import { methodField, type Rpc, TABLET_SERVER } from './rpc.js';
import { openColumn } from './schema.js';
import type { Session, Target } from './session.js';

const SCAN = methodField(TABLET_SERVER, 'Scan');
const KEEP_ALIVE = methodField(TABLET_SERVER, 'ScannerKeepAlive');
/** The one mode that misses no finished write, even on a replica that has stepped down from the lead. */
const READ_AT_SNAPSHOT = 2;
const ORDERED = 2;
/** First replies are small, because several tablets are opened ahead of the reader. */
const FIRST_BATCH_BYTES = 128 * 1024;
const BATCH_BYTES = 1024 * 1024;
/** A server sets aside twice what is asked for, and sends a row whole whatever its size. */
const ONE_ROW_BYTES = 64;

/** A test of the column at `index` that a server can make. A range includes `lower` and excludes `upper`. */
export type Predicate =
  | { index: number; test: 'in'; cells: Cell[] }
  | { index: number; test: 'range'; lower?: Cell; upper?: Cell }
  | { index: number; test: 'null' | 'notNull' };

/** What is asked of each tablet. */
export interface Query {
  readonly columns: readonly KuduColumn[];
  readonly projection: Uint8Array;
  readonly predicates: readonly Predicate[];
  /** It names a whole key. Other reads come in key order, so that they can be taken up again after the last row. */
  readonly atMostOne: boolean;
}

/** Where a scan that was cut off goes on. */
export interface Bookmark {
  snapshot: Buffer | undefined;
  lastKey: Buffer | undefined;
  /** Rows still wanted. */
  limit: number;
}

export interface ScanBatch {
  block: RowBlock | undefined;
  hasMore: boolean;
  /** These three are read only if there is more. */
  scannerId: Buffer | undefined;
  snapshot: Buffer | undefined;
  lastKey: Buffer | undefined;
}

export function projectionFields(columns: readonly KuduColumn[]): Uint8Array {
  const out = new Out();
  for (const column of columns) openColumn(out, 4, column, false).join();
  return out.finish();
}

function writePredicate(out: Out, column: KuduColumn, predicate: Predicate): void {
  out.open(13).text(1, column.name);
  if (predicate.test === 'in') {
    out.open(predicate.cells.length === 1 ? 3 : 5);
    for (const cell of predicate.cells) out.blob(1, cellBytes(column, cell));
  } else if (predicate.test === 'range') {
    out.open(2);
    if (predicate.lower !== undefined) out.blob(1, cellBytes(column, predicate.lower));
    if (predicate.upper !== undefined) out.blob(2, cellBytes(column, predicate.upper));
  } else out.open(predicate.test === 'null' ? 6 : 4);
  out.join().join();
}

function readBlock(reply: Reply, data: Message | undefined): RowBlock | undefined {
  if (data === undefined || data.number(1) === 0) return undefined;
  const rows = data.number(2);
  // With no text or bytes to hold, the second sidecar is left out.
  const indirect = reply.sidecars > 1 ? data.number(3) : undefined;
  const [start, end] = indirect === undefined ? [0, 0] : [reply.edge(indirect), reply.edge(indirect + 1)];
  return new RowBlock(reply.bytes, data.number(1), reply.edge(rows), reply.edge(rows + 1), start, end);
}

function readBatch(session: Session, reply: Reply, node: string): ScanBatch {
  const { body } = reply;
  const error = body.message(1);
  if (error !== undefined) throw tabletRefusal(error, node);
  session.observe(body.eightBytes(9));
  const block = readBlock(reply, body.message(4));
  if (body.number(3) === 0)
    return { block, hasMore: false, scannerId: undefined, snapshot: undefined, lastKey: undefined };
  const snapshot = body.eightBytes(6);
  return {
    block,
    hasMore: true,
    scannerId: body.copy(2),
    snapshot: snapshot && Buffer.from(snapshot),
    lastKey: body.copy(7),
  };
}

function scanHeader(out: Out): void {
  out.raw(SCAN);
}

export function openScan(target: Target, query: Query, { snapshot, lastKey, limit }: Bookmark): Rpc<ScanBatch> {
  return {
    header: scanHeader,
    write(out) {
      out.open(2).blob(1, target.id).raw(query.projection).number(5, READ_AT_SNAPSHOT);
      for (const predicate of query.predicates)
        writePredicate(out, query.columns[predicate.index] as KuduColumn, predicate);
      if (limit !== Infinity) out.number(2, limit);
      if (!query.atMostOne) out.number(11, ORDERED).eightBytes(6, snapshot).blob(12, lastKey);
      out.eightBytes(7, target.session.latest).blob(15, target.token).join();
      out.number(3, 0).number(4, query.atMostOne ? ONE_ROW_BYTES : FIRST_BATCH_BYTES);
    },
    read(reply, node) {
      const batch = readBatch(target.session, reply, node);
      if (batch.hasMore && !(batch.scannerId && batch.snapshot)) throw badReply('has more rows but no way to get them');
      return batch;
    },
  };
}

export function continueScan(session: Session, scannerId: Buffer, sequence: number): Rpc<ScanBatch> {
  return {
    header: scanHeader,
    write: (out) => out.blob(1, scannerId).number(3, sequence).number(4, BATCH_BYTES),
    read: (reply, node) => readBatch(session, reply, node),
  };
}

export function closeScan(scannerId: Buffer): Rpc<void> {
  return { header: scanHeader, write: (out) => out.blob(1, scannerId).number(4, 0).flag(5, true), read() {} };
}

export function keepScanAlive(scannerId: Buffer): Rpc<void> {
  return { header: (out) => out.raw(KEEP_ALIVE), write: (out) => out.blob(1, scannerId), read() {} };
}

// Scan, which opens, continues and closes a scanner, and ScannerKeepAlive.
import type { Cell } from '../../rows/values.js';
import { cellBytes, type KuduColumn } from '../wire/cells.js';
import type { Reply } from '../wire/frames.js';
import { badReply, type Message, MessageWriter } from '../wire/protobuf.js';
import { RowBlock } from '../wire/row-block.js';
import { openColumn } from './columns.js';
import { tabletRefusal } from './refusals.js';
import { empty, methodField, type Rpc, TABLET_SERVER } from './rpc.js';
import type { Session, Target } from './session.js';

const ScanRequest = { scannerId: 1, newScan: 2, sequence: 3, batchBytes: 4, close: 5 } as const;
const NewScan = {
  tabletId: 1,
  limit: 2,
  projection: 4,
  readMode: 5,
  snapshot: 6,
  latestTime: 7,
  orderMode: 11,
  lastKey: 12,
  predicates: 13,
  token: 15,
} as const;
const ColumnPredicate = { column: 1, range: 2, equality: 3, notNull: 4, inList: 5, null: 6 } as const;
const Range = { lower: 1, upper: 2 } as const;
/** Where both `Equality` and `InList` have their values. */
const VALUES = 1;
const ScanResponse = { error: 1, scannerId: 2, hasMore: 3, rows: 4, snapshot: 6, lastKey: 7, serverTime: 9 } as const;
const RowwiseRowBlock = { count: 1, rowsSidecar: 2, indirectSidecar: 3 } as const;
const KeepAliveRequest = { scannerId: 1 } as const;

const SCAN = methodField(TABLET_SERVER, 'Scan');
const KEEP_ALIVE = methodField(TABLET_SERVER, 'ScannerKeepAlive');
/** The one read mode in which a replica that is behind waits until it has caught up. */
const READ_AT_SNAPSHOT = 2;
const ORDERED = 2;

/** A test of the column at `index` that a server can make. A range includes `lower` and excludes `upper`. */
export type Predicate =
  | { index: number; test: 'in'; cells: Cell[] }
  | { index: number; test: 'range'; lower?: Cell | undefined; upper?: Cell | undefined }
  | { index: number; test: 'null' | 'notNull' };

/** What is asked of each tablet. */
export interface Query {
  readonly columns: readonly KuduColumn[];
  readonly projection: Uint8Array;
  readonly predicates: readonly Predicate[];
  /** Rows come in key order, so that a scan can be taken up again after the last. */
  readonly ordered: boolean;
}

/** Where in a tablet a scanner begins. */
export interface ScanStart {
  /** A hybrid time, as its 8 bytes. By default the server takes its own. */
  snapshot?: Buffer | undefined;
  /** An encoded key, which is excluded. */
  lastKey?: Buffer | undefined;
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

/** A hybrid time is microseconds since 1970, with 12 more bits for a counter. */
export function hybridTime(micros: bigint): Buffer {
  const time = Buffer.alloc(8);
  time.writeBigUInt64LE(micros << 12n);
  return time;
}

export function projectionFields(columns: readonly KuduColumn[]): Uint8Array {
  const out = new MessageWriter();
  for (const column of columns) openColumn(out, NewScan.projection, column, false).join();
  return out.finish();
}

function writePredicate(out: MessageWriter, column: KuduColumn, predicate: Predicate): void {
  out.open(NewScan.predicates).text(ColumnPredicate.column, column.name);
  if (predicate.test === 'in') {
    out.open(predicate.cells.length === 1 ? ColumnPredicate.equality : ColumnPredicate.inList);
    for (const cell of predicate.cells) out.blob(VALUES, cellBytes(column, cell));
  } else if (predicate.test === 'range') {
    out.open(ColumnPredicate.range);
    if (predicate.lower !== undefined) out.blob(Range.lower, cellBytes(column, predicate.lower));
    if (predicate.upper !== undefined) out.blob(Range.upper, cellBytes(column, predicate.upper));
  } else out.open(ColumnPredicate[predicate.test]);
  out.join().join();
}

function readBlock(reply: Reply, data: Message | undefined): RowBlock | undefined {
  const count = data?.number(RowwiseRowBlock.count) ?? 0;
  if (data === undefined || count === 0) return undefined;
  const rows = data.number(RowwiseRowBlock.rowsSidecar);
  // With no text or bytes to hold, the second sidecar is left out.
  const indirect = reply.sidecars > 1 ? data.number(RowwiseRowBlock.indirectSidecar) : undefined;
  const start = indirect === undefined ? 0 : reply.edge(indirect);
  const end = indirect === undefined ? 0 : reply.edge(indirect + 1);
  return new RowBlock(reply.bytes, count, reply.edge(rows), reply.edge(rows + 1), start, end);
}

function readBatch(session: Session, reply: Reply, node: string): ScanBatch {
  const { body } = reply;
  const error = body.message(ScanResponse.error);
  if (error !== undefined) throw tabletRefusal(error, node);
  session.observe(body.eightBytes(ScanResponse.serverTime));
  const block = readBlock(reply, body.message(ScanResponse.rows));
  if (body.number(ScanResponse.hasMore) === 0)
    return { block, hasMore: false, scannerId: undefined, snapshot: undefined, lastKey: undefined };
  const snapshot = body.eightBytes(ScanResponse.snapshot);
  return {
    block,
    hasMore: true,
    scannerId: body.copy(ScanResponse.scannerId),
    snapshot: snapshot && Buffer.from(snapshot),
    lastKey: body.copy(ScanResponse.lastKey),
  };
}

function scanHeader(out: MessageWriter): void {
  out.raw(SCAN);
}

function writeOpenScan(out: MessageWriter, target: Target, query: Query, start: ScanStart, batchBytes: number): void {
  out.open(ScanRequest.newScan).blob(NewScan.tabletId, target.id).raw(query.projection);
  for (const predicate of query.predicates)
    writePredicate(out, query.columns[predicate.index] as KuduColumn, predicate);
  if (start.limit !== Infinity) out.number(NewScan.limit, start.limit);
  if (query.ordered) out.number(NewScan.orderMode, ORDERED).blob(NewScan.lastKey, start.lastKey);
  out.number(NewScan.readMode, READ_AT_SNAPSHOT).eightBytes(NewScan.snapshot, start.snapshot);
  out.eightBytes(NewScan.latestTime, target.session.latest).blob(NewScan.token, target.token).join();
  out.number(ScanRequest.sequence, 0).number(ScanRequest.batchBytes, batchBytes);
}

/** `batchBytes` is a hint: a server sets aside twice as much, and sends rows by the hundred whatever their size. */
export function openScan(target: Target, query: Query, start: ScanStart, batchBytes: number): Rpc<ScanBatch> {
  return {
    header: scanHeader,
    write: (out) => writeOpenScan(out, target, query, start, batchBytes),
    read(reply, node) {
      const batch = readBatch(target.session, reply, node);
      if (batch.hasMore && !(batch.scannerId && batch.snapshot)) throw badReply('has more rows but no way to get them');
      return batch;
    },
  };
}

export function continueScan(
  session: Session,
  scannerId: Buffer,
  sequence: number,
  batchBytes: number,
): Rpc<ScanBatch> {
  return {
    header: scanHeader,
    write(out) {
      out.blob(ScanRequest.scannerId, scannerId);
      out.number(ScanRequest.sequence, sequence).number(ScanRequest.batchBytes, batchBytes);
    },
    read: (reply, node) => readBatch(session, reply, node),
  };
}

export function closeScan(scannerId: Buffer): Rpc<void> {
  const write = (out: MessageWriter): MessageWriter =>
    out.blob(ScanRequest.scannerId, scannerId).number(ScanRequest.batchBytes, 0).flag(ScanRequest.close, true);
  return { header: scanHeader, write, read: empty };
}

export function keepScanAlive(scannerId: Buffer): Rpc<void> {
  const write = (out: MessageWriter): MessageWriter => out.blob(KeepAliveRequest.scannerId, scannerId);
  return { header: (out) => out.raw(KEEP_ALIVE), write, read: empty };
}

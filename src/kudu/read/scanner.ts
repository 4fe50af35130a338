import { hasCode } from '../../base/errors.js';
import { later, now, type Timer } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import { badReply } from '../wire/protobuf.js';
import type { RowBlock } from '../wire/row-block.js';
import { cureFor, Refusal } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';
import {
  type Bookmark,
  closeScan,
  continueScan,
  keepScanAlive,
  openScan,
  type Query,
  type ScanBatch,
} from '../messages/scan.js';
import type { Task } from '../../driver/background.js';
import type { Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';

/** A server drops a scanner after 60 s without a word. */
const KEEP_ALIVE_MS = 15_000;
/** A reader that is away for longer may never come back. If it does, the scan is opened again. */
const MOST_KEEP_ALIVES = 40;
/** A follower waits for its leader's heartbeat before it answers, so a read this slow suggests that the lead has moved. */
const SLOW_READ_MS = 100;

/** Reads one tablet at one snapshot. If a batch is lost, it opens a new scanner after the last row that arrived. */
export class Scanner implements Bookmark {
  readonly tablet: Tablet;
  snapshot: Buffer | undefined = undefined;
  lastKey: Buffer | undefined = undefined;
  limit: number;
  readonly #tables: Tables;
  readonly #query: Query;
  #exhausted = false;
  /** The scanner that a server holds for us. */
  #open: { id: Buffer; node: string; sequence: number } | undefined;
  #ahead: { task: Task | undefined; block: Promise<RowBlock | undefined> } | undefined;
  #timer: Timer | undefined;

  constructor(tables: Tables, tablet: Tablet, query: Query, limit: number) {
    this.#tables = tables;
    this.tablet = tablet;
    this.#query = query;
    this.limit = query.atMostOne ? 1 : limit;
  }

  get finished(): boolean {
    return this.#exhausted && this.#ahead === undefined;
  }

  /** The next batch, which may hold no rows. */
  next(operation: Operation): Promise<RowBlock | undefined> {
    const ahead = this.#ahead;
    if (ahead === undefined) return this.#fetch(operation);
    this.#ahead = undefined;
    ahead.task?.follow(operation);
    // Time that passed before the reader asked does not count against it.
    return ahead.block.catch((error) =>
      !operation.done && hasCode(error, 'CALL_TIMEOUT') ? this.#fetch(operation) : Promise.reject(error),
    );
  }

  /** Asks for the next batch before it is wanted. */
  fetchAhead(): void {
    if (this.#exhausted || this.#ahead !== undefined) return;
    const { background, settings } = this.#tables.servers;
    let task: Task | undefined;
    const block = background.run(settings.callTimeoutMs, (started) => this.#fetch((task = started)));
    block.catch(() => {});
    this.#ahead = { task, block };
  }

  /** Frees what the server holds. It never rejects: the server would time the scanner out anyway. */
  async close(): Promise<void> {
    // A batch under way is let in first, since it may bring the id of the scanner to close.
    const { task, block } = this.#ahead ?? {};
    const timer = task && later(this.#tables.servers.silenceMs, () => task.cancel(new Error('the reader left')));
    await block?.catch(() => {});
    clearTimeout(timer);
    await this.#letGo();
  }

  #fetch(operation: Operation): Promise<RowBlock | undefined> {
    clearTimeout(this.#timer);
    return this.#tables.call(
      operation,
      this.tablet,
      (connection) => (this.#open ? this.#continue(operation, connection) : this.#begin(operation, connection)),
      {
        route: () => this.#open?.node,
        // The scanner's server may be out of reach before any request could go there.
        onTrouble: (cure) => cure === 'move' && this.#letGo(),
      },
    );
  }

  async #begin(operation: Operation, connection: Connection): Promise<RowBlock | undefined> {
    const { tablet } = this;
    const began = tablet.nodes.length > 1 ? now() : Infinity;
    const batch = await connection.ask(openScan(tablet, this.#query, this), operation);
    if (began !== Infinity && now() - began > SLOW_READ_MS) this.#tables.locate(tablet);
    if (batch.scannerId !== undefined) this.#open = { id: batch.scannerId, node: connection.node, sequence: 1 };
    this.snapshot ??= batch.snapshot;
    return this.#accept(batch);
  }

  async #continue(operation: Operation, connection: Connection): Promise<RowBlock | undefined> {
    const open = this.#open as { id: Buffer; node: string; sequence: number };
    let batch: ScanBatch;
    try {
      batch = await connection.ask(continueScan(this.tablet.session, open.id, open.sequence), operation);
    } catch (error) {
      // Unless the server turned the request away unread, the batch is lost with it.
      if (!(error instanceof Refusal && cureFor(error) === 'wait')) void this.#letGo();
      throw error;
    }
    open.sequence++;
    return this.#accept(batch);
  }

  #accept({ block, hasMore, lastKey }: ScanBatch): RowBlock | undefined {
    this.limit -= block?.count ?? 0;
    if (!hasMore) this.#open = undefined;
    this.#exhausted = !hasMore || this.limit <= 0;
    if (this.#exhausted) {
      if (hasMore) void this.#letGo();
      return block;
    }
    if (block !== undefined) {
      if (lastKey === undefined) throw badReply('does not say where its rows end');
      this.lastKey = lastKey;
    }
    this.#keepAlive(MOST_KEEP_ALIVES);
    return block;
  }

  #keepAlive(times: number): void {
    if (times === 0) return;
    this.#timer = later(KEEP_ALIVE_MS, () => {
      if (this.#tables.servers.executor.calls.closed) return;
      void this.#tell(keepScanAlive);
      this.#keepAlive(times - 1);
    });
  }

  #letGo(): Promise<void> {
    clearTimeout(this.#timer);
    const told = this.#tell(closeScan);
    this.#open = undefined;
    return told;
  }

  async #tell(rpc: (id: Buffer) => Rpc<void>): Promise<void> {
    const open = this.#open;
    if (open === undefined) return;
    const { servers } = this.#tables;
    await servers.background
      .run(servers.silenceMs, (task) => servers.ask(task, open.node, rpc(open.id)))
      .catch(() => {});
  }
}

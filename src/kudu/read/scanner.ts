import { later, type Timer } from '../../base/time.js';
import type { Task } from '../../driver/background.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import { type Cure, cureFor } from '../messages/refusals.js';
import type { Rpc } from '../messages/rpc.js';
import { closeScan, continueScan, keepScanAlive, openScan, type ScanBatch } from '../messages/scan.js';
import type { Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import { badReply } from '../wire/protobuf.js';
import type { RowBlock } from '../wire/row-block.js';
import type { Plan } from './plan.js';
import { ReadCommand } from './read-command.js';

/** A server drops a scanner after 60 s without a word. */
const KEEP_ALIVE_MS = 15_000;
/** A reader that is away for longer may never come back. If it does, the scan is opened again. */
const MOST_KEEP_ALIVES = 40;

/** For the whole client. With this many its servers are busy, and more would only take memory while they wait. */
const MOST_FETCHES_AHEAD = 1024;

/** The request for one batch. */
interface Fetch {
  readonly operation: Operation;
  readonly bytes: number;
  sent: boolean;
}

/** Reads one tablet at one snapshot. If a batch is lost, it opens a new scanner after the last row that arrived. */
export class Scanner extends ReadCommand<void> {
  /** Those that have arrived and still hold rows. */
  readonly blocks: RowBlock[] = [];
  /** No more will arrive. */
  exhausted = false;
  receivedBytes = 0;
  readonly #plan: Plan;
  readonly #limit: number;
  #snapshot: Buffer | undefined;
  #lastKey: Buffer | undefined;
  #receivedRows = 0;
  /** A scan with no order begins anew when it is opened again, and repeats this many rows. */
  #repeatedRows = 0;
  /** The scanner that a server holds for us. */
  #open: { id: Buffer; node: string; sequence: number } | undefined = undefined;
  #fetch: Fetch | undefined = undefined;
  #ahead: { task: Task | undefined; ended: Promise<void> } | undefined = undefined;
  /** A fetch ahead has failed, so the next is left to the reader, who can be told why. */
  #stalled = false;
  #timer: Timer | undefined = undefined;

  constructor(tables: Tables, tablet: Tablet, plan: Plan, limit: number, snapshot: Buffer | undefined) {
    super(tables, tablet);
    this.#plan = plan;
    this.#limit = limit;
    this.#snapshot = snapshot;
    this.#lastKey = plan.lastKey;
  }

  /** What is on its way, or has arrived and is yet to be read. */
  get heldBytes(): number {
    return this.blocks.reduce((total, { count, meanBytes }) => total + count * meanBytes, this.#fetch?.bytes ?? 0);
  }

  /** Waits for one more batch, which may hold no rows. */
  fetch(operation: Operation, bytes: number): Promise<void> {
    const ahead = this.#ahead;
    if (ahead === undefined) return this.#run(operation, bytes);
    ahead.task?.follow(operation);
    return ahead.ended.then(() => (this.#stalled ? this.#run(operation, bytes) : undefined));
  }

  /** Asks for a batch before it is wanted, unless one is on its way. False if the client has no room for more. */
  fetchAhead(bytes: number, priority: Operation['priority'], onArrival: () => void): boolean {
    if (this.exhausted || this.#fetch !== undefined || this.#ahead !== undefined || this.#stalled) return true;
    const { servers } = this.tables;
    const { background, settings } = servers;
    if (servers.fetchesAhead === MOST_FETCHES_AHEAD) return false;
    servers.fetchesAhead++;
    let task: Task | undefined;
    const end = (failed: boolean): void => {
      servers.fetchesAhead--;
      this.#ahead = undefined;
      this.#stalled = failed;
      if (!failed) onArrival();
    };
    const ended = background
      .run(settings.callTimeoutMs, (started) => this.#run((task = started), bytes), priority)
      .then(
        () => end(false),
        () => end(true),
      );
    this.#ahead = { task, ended };
    return true;
  }

  /** Frees what the server holds. It never rejects: the server would time the scanner out anyway. */
  async close(): Promise<void> {
    const { task, ended } = this.#ahead ?? {};
    const cancel = (): void => task?.cancel(new Error('the reader left'));
    // A batch under way is let in first, since it may bring the id of the scanner to close.
    if (!this.#fetch?.sent) cancel();
    const timer = task && later(this.tables.servers.silenceMs, cancel);
    await ended;
    clearTimeout(timer);
    this.blocks.length = 0;
    await this.#letGo();
  }

  override route(): string | Promise<string> {
    if (this.#open !== undefined) return this.routeTo(this.#open.node);
    if (this.#snapshot !== undefined) return super.route();
    return this.routeToPresent((this.#fetch as Fetch).operation, this.#plan.projection);
  }

  async attempt(connection: Connection): Promise<void> {
    const fetch = this.#fetch as Fetch;
    fetch.sent = true;
    try {
      const batch = await connection.ask(this.#nextRpc(fetch.bytes), fetch.operation);
      if (!batch.hasMore) this.#open = undefined;
      else if (this.#open !== undefined) this.#open.sequence++;
      else this.#open = { id: batch.scannerId as Buffer, node: connection.node, sequence: 1 };
      this.#accept(batch);
    } catch (error) {
      fetch.sent = false;
      // Unless the server turned the request away unread, the batch is lost with it.
      if (cureFor(error) !== 'wait') void this.#letGo();
      throw error;
    }
  }

  protected override apply(cure: Cure): void {
    super.apply(cure);
    // The scanner's server may be out of reach before any request could go there.
    if (cure === 'move') void this.#letGo();
  }

  async #run(operation: Operation, bytes: number): Promise<void> {
    clearTimeout(this.#timer);
    this.#stalled = false;
    this.#fetch = { operation, bytes, sent: false };
    try {
      await this.tables.servers.executor.execute(operation, this);
    } finally {
      this.#fetch = undefined;
    }
  }

  #nextRpc(bytes: number): Rpc<ScanBatch> {
    const { tablet } = this;
    const plan = this.#plan;
    if (this.#open !== undefined) return continueScan(tablet.session, this.#open.id, this.#open.sequence, bytes);
    this.#repeatedRows = plan.ordered ? 0 : this.#receivedRows;
    // A server would count the rows that we drop against the limit.
    const limit = plan.filters.length > 0 ? Infinity : this.#limit - this.#receivedRows + this.#repeatedRows;
    return openScan(tablet, plan, { snapshot: this.#snapshot, lastKey: this.#lastKey, limit }, bytes);
  }

  #accept({ block, hasMore, snapshot, lastKey }: ScanBatch): void {
    this.#snapshot ??= snapshot;
    if (block !== undefined) {
      if (hasMore && this.#plan.ordered && lastKey === undefined) throw badReply('does not say where its rows end');
      this.#plan.admit(block);
      const repeated = Math.min(this.#repeatedRows, block.count);
      this.#repeatedRows -= repeated;
      block.count -= repeated;
      this.#lastKey = lastKey;
      this.#receivedRows += block.count;
      this.receivedBytes += block.bytes.length;
      if (block.count > 0) this.blocks.push(block);
    }
    this.exhausted = !hasMore || this.#receivedRows >= this.#limit;
    if (!this.exhausted) this.#keepAlive(MOST_KEEP_ALIVES);
    else if (hasMore) void this.#letGo();
  }

  #keepAlive(times: number): void {
    if (times === 0) return;
    this.#timer = later(KEEP_ALIVE_MS, () => {
      if (this.tables.servers.executor.calls.closed) return;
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
    const { servers } = this.tables;
    await servers.background
      .run(servers.silenceMs, (task) => servers.ask(task, open.node, rpc(open.id)))
      .catch(() => {});
  }
}

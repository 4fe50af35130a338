import { detached, later, nextTick, now } from '../base/time.js';
import type { Call } from '../driver/call.js';
import type { Calls } from '../driver/calls.js';
import { notRun } from '../driver/errors.js';
import { Operation } from '../driver/operation.js';
import { Batch, SPOILT } from './batch.js';
import { Lanes } from './lanes.js';
import { GATHER_MS, type Line } from './line.js';
import { RowList } from './row-list.js';
import { isMisfit, type Known, type SchemaCache } from './schemas.js';
import type { WriteRequest, WriteStore } from './store.js';
import type { QueuedRow, RowHolder } from './write.js';

/** With this many rows parked, the schema is surely old, and nothing is sent until it has been read. */
const MOST_PARKED = 1000;
/** A request of more rows, however small, would keep the server from other callers for too long. */
const MOST_ROWS = 16_384;
/** Rows that are over may outnumber the others by this much before they are swept out. */
const SLACK_ROWS = 1024;

/** Why rows are parked. They fail with `error` if a schema fetched after the cache's clock read `since` is the same. */
interface Doubt {
  readonly error: unknown;
  readonly ownFault: boolean;
  readonly since: number;
}

/** The fetch of a schema, on behalf of a queue's rows. */
class SchemaWait<Op> extends Operation {
  readonly #rows: () => QueuedRow<Op>[];
  override readonly requeued: (error: unknown) => void;

  constructor(rows: () => QueuedRow<Op>[], onDelay: (error: unknown) => void) {
    super();
    this.#rows = rows;
    this.requeued = onDelay;
  }

  remainingMs(): number {
    return this.#rows().reduce((longest, { write }) => Math.max(longest, write.call.remainingMs()), 0);
  }
}

/** The rows of one table, from their call until they are over. A row that is held up holds up only those with its key. */
export class TableQueue<Schema, Lane, Op> implements RowHolder {
  readonly #name: string;
  readonly #calls: Calls;
  readonly #store: WriteStore<Schema, Lane, Op>;
  readonly #schemas: SchemaCache<Schema>;
  /** All rows in call order: those that have been routed, then those that have not. */
  readonly #routed = new RowList<Op>();
  readonly #inbox = new RowList<Op>();
  readonly #lanes = new Lanes<Lane, Op>();
  /** The schema by which they were routed. */
  #known: Known<Schema> | undefined = undefined;
  readonly #parked = new Map<QueuedRow<Op>, Doubt>();
  #look: Operation | undefined = undefined;
  readonly #barriers: { order: number; pass(): void }[] = [];
  #order = 0;
  #newest: Call | undefined = undefined;
  /** Rows that are not over, and those that were abandoned since the last sweep. */
  #open = 0;
  #abandoned = 0;
  #busyLines = 0;
  #scheduled = false;
  #isGathering = false;
  /** What a time-out will name. */
  #delay: unknown = undefined;

  constructor(name: string, calls: Calls, store: WriteStore<Schema, Lane, Op>, schemas: SchemaCache<Schema>) {
    this.#name = name;
    this.#calls = calls;
    this.#store = store;
    this.#schemas = schemas;
  }

  /** It holds nothing, and may be thrown away. */
  get idle(): boolean {
    return this.#open === 0 && !this.#scheduled;
  }

  push(row: QueuedRow<Op>): void {
    row.holder = this;
    row.order = ++this.#order;
    row.write.call.lastError = this.#delay;
    this.#newest = row.write.call;
    this.#inbox.push(row);
    this.#open++;
    this.#schedule();
  }

  /** Calls `pass` once the rows that have come so far are over. The queue must not be idle. */
  whenDrained(pass: () => void): void {
    this.#barriers.push({ order: this.#order, pass });
  }

  abandoned(row: QueuedRow<Op>, reason: unknown): void {
    if (row.batch !== undefined) return row.batch.left(reason);
    this.#abandoned++;
    this.#end(row);
    this.#schedule();
  }

  /** The writes of this tick travel together, with those that callers make on hearing of a reply. */
  #schedule(): void {
    if (this.#scheduled) return;
    this.#scheduled = true;
    detached(() => nextTick(this.#flush));
  }

  readonly #flush = (): void => {
    this.#scheduled = false;
    this.#advance();
  };

  readonly #rows = (): QueuedRow<Op>[] => [...this.#routed.toArray(), ...this.#inbox.toArray()];

  readonly #noteDelay = (error: unknown): void => {
    this.#delay = notRun(error);
    for (const { batch, write } of this.#rows()) if (batch === undefined) write.call.lastError = this.#delay;
  };

  #advance(): void {
    if (this.#open > 0) {
      const known = this.prepare();
      if (known !== undefined && this.#inbox.length === 0) this.#sendDue(known);
      if (this.#look === undefined && this.#open > 0 && (known === undefined || this.#parked.size > 0))
        this.#lookAgain();
    }
    this.#tidy();
  }

  /** Routes the rows by the current schema, if there is one, and gives that. */
  prepare(): Known<Schema> | undefined {
    const known = this.#schemas.peek(this.#name);
    if (known === undefined) return undefined;
    if (known !== this.#known) {
      this.#known = known;
      for (const row of this.#parked.keys()) row.parked = false;
      this.#parked.clear();
      this.#routeAnew();
    } else if (this.#abandoned > this.#open + SLACK_ROWS) this.#routeAnew();
    if (this.#parked.size > 0) {
      for (const [row, { error, ownFault, since }] of this.#parked)
        if (known.stamp > since) this.#fail(row, error, ownFault);
    }
    this.#route(known);
    return known;
  }

  /** Frees what is over, and tells those who wait for that. */
  #tidy(): void {
    const oldest = (this.#routed.first() ?? this.#inbox.first())?.order ?? Infinity;
    while ((this.#barriers[0]?.order ?? Infinity) < oldest) this.#barriers.shift()?.pass();
    if (this.#routed.length + this.#inbox.length > 2 * this.#open + SLACK_ROWS) {
      for (const list of [this.#routed, this.#inbox]) list.reset(list.toArray());
    }
    if (this.#open > 0) return;
    if (this.#abandoned > 0) this.#routeAnew();
    this.#lanes.keys.clear();
    this.#delay = this.#newest = undefined;
    this.#look?.cancel(undefined);
  }

  #lookAgain(): void {
    const [look, last] = [new SchemaWait(this.#rows, this.#noteDelay), this.#order];
    const isUnknown = (): boolean => this.#schemas.peek(this.#name) === undefined;
    let since = isUnknown() ? this.#schemas.clock : 0;
    for (const doubt of this.#parked.values()) since = Math.max(since, doubt.since);
    const refuse = (error: unknown): void => {
      // Rows that came during the look get one of their own.
      const rows = isUnknown() ? this.#rows() : [...this.#parked.keys()];
      for (const row of rows) if (row.order <= last && row.batch === undefined) this.#fail(row, error, false);
    };
    this.#look = look;
    void this.#schemas
      .fresh(this.#name, look, since)
      .then(() => (this.#delay = undefined), refuse)
      .then(() => {
        this.#look = undefined;
        this.#advance();
      });
  }

  /** Rows under way are routed too, so that later ones with their keys still wait for them. */
  #routeAnew(): void {
    const rows = this.#rows();
    this.#lanes.clear(rows);
    this.#routed.reset([]);
    this.#inbox.reset(rows);
    this.#abandoned = 0;
  }

  #route(known: Known<Schema>): void {
    if (this.#inbox.length === 0 || this.#parked.size >= MOST_PARKED) return;
    const store = this.#store;
    const rows = this.#inbox.takeAll();
    this.#lanes.keys.reserve(rows.length);
    let count = 0;
    while (count < rows.length && this.#parked.size < MOST_PARKED) {
      const row = rows[count++] as QueuedRow<Op>;
      if (row.isOver) continue;
      try {
        const key = store.key(known.schema, row.op, row.values);
        this.#lanes.add(row, key, store.route(known.schema, key), store.groupOf?.(row.op) ?? 0);
      } catch (error) {
        if (row.batch === undefined && !row.parked) this.#refuse(known, row, error);
      }
    }
    if (count < rows.length) this.#inbox.reset([...rows.splice(count), ...this.#inbox.takeAll()]);
    this.#routed.pushAll(rows);
  }

  /** Fails a row that cannot be encoded, unless it is owed a fresh look at the schema first. */
  #refuse(known: Known<Schema>, row: QueuedRow<Op>, error: unknown): void {
    const { since } = row.write;
    if (known.stamp > since || !(isMisfit(error) || this.#schemas.source.isStale(error))) this.#fail(row, error, true);
    else this.#park(row, { error, ownFault: true, since });
  }

  #park(row: QueuedRow<Op>, doubt: Doubt): void {
    row.parked = true;
    row.write.call.lastError = doubt.error;
    this.#parked.set(row, doubt);
  }

  #fail(row: QueuedRow<Op>, error: unknown, ownFault: boolean): void {
    if (row.settled) return;
    row.write.fail(row, error, ownFault);
    this.#end(row);
  }

  #end(row: QueuedRow<Op>): void {
    // The row itself stays in lists for a while, where maxQueuedBytes no longer counts it.
    row.values = undefined;
    if (row.parked) this.#parked.delete(row);
    this.#lanes.release(row);
    this.#open--;
  }

  /** Lines take turns, a request each. One that has no room is due again when a request of its own ends. */
  #sendDue(known: Known<Schema>): void {
    const { due } = this.#lanes;
    for (const line of due) {
      if (this.#parked.size >= MOST_PARKED) return;
      if (line.rows.first() === undefined || !line.hasRoom(this.#busyLines)) due.delete(line);
      else if (line.isGathering(now())) this.#gather();
      else {
        due.delete(line);
        this.#send(known, line);
        if (line.rows.length > 0) due.add(line);
      }
    }
  }

  #gather(): void {
    if (this.#isGathering) return;
    this.#isGathering = true;
    later(GATHER_MS, () => {
      this.#isGathering = false;
      this.#advance();
    });
  }

  #send(known: Known<Schema>, line: Line<Lane, Op>): void {
    const request = this.#store.begin(known.schema, line.lane, line.group);
    const batch = new Batch<Op>(this.#noteDelay);
    const wasFull = this.#fill(known, line, request, batch);
    const sentAt = now();
    line.filled(sentAt, wasFull);
    if (batch.rows.length === 0) return;
    const isAlone = line.inFlight++ === 0;
    if (isAlone) this.#busyLines++;
    request.send(batch).then(
      () => {
        this.#delay = undefined;
        for (let position = 0; position < batch.rows.length; position++) batch.succeed(position);
        line.succeeded(now() - sentAt, isAlone);
        this.#sent(line, batch);
      },
      (error) => {
        this.#failed(known, batch, error);
        this.#sent(line, batch);
      },
    );
  }

  /** Takes the line's rows, each with those that follow it on its key. Returns true if the request is full. */
  #fill(known: Known<Schema>, line: Line<Lane, Op>, request: WriteRequest<Op>, batch: Batch<Op>): boolean {
    const [time, { neededMs }] = [now(), line];
    // Failing a call early helps only if newer ones have the time that it lacks.
    const sheds = neededMs > 0 && !this.#isLate(this.#newest as Call, time, neededMs);
    for (let first = line.rows.first(); first !== undefined; first = line.rows.first()) {
      if (this.#parked.size >= MOST_PARKED) break;
      for (let row: QueuedRow<Op> | undefined = first; row !== undefined; row = row.next) {
        if (row.isOver) continue;
        if (row.parked || row.batch !== undefined || row.line?.group !== line.group) break;
        try {
          const { call } = row.write;
          if (sheds && call.attempts === 0 && this.#isLate(call, time, neededMs)) row.write.shed(this.#calls, neededMs);
          else if (batch.rows.length < MOST_ROWS && request.add(row.op, row.values)) batch.add(row);
          else {
            if (row !== first) line.rows.shift();
            return true;
          }
        } catch (error) {
          this.#refuse(known, row, error);
          if (row.parked) break;
        }
      }
      line.rows.shift();
    }
    return false;
  }

  #isLate(call: Call, time: number, neededMs: number): boolean {
    return this.#calls.dueAt(call, time) < time + neededMs;
  }

  #failed(known: Known<Schema>, batch: Batch<Op>, error: unknown): void {
    if (error === SPOILT) return;
    if (!this.#schemas.source.isStale(error)) {
      for (let position = 0; position < batch.rows.length; position++) batch.fail(position, error, false);
      return;
    }
    batch.requeued(error);
    if (known !== this.#known) return;
    const doubt = { error, ownFault: false, since: this.#schemas.sinceRefusal(this.#name, known.schema) };
    for (const row of batch.rows) if (!row.settled) this.#park(row, doubt);
  }

  #sent(line: Line<Lane, Op>, batch: Batch<Op>): void {
    const { rows } = batch;
    let unsettled: QueuedRow<Op>[] | undefined;
    for (const row of rows) {
      row.batch = undefined;
      if (!row.settled) (unsettled ??= []).push(row);
    }
    if (unsettled !== undefined) this.#lanes.putBack(unsettled);
    for (const row of rows) if (row.settled) this.#end(row);
    if (batch.wasLate) line.wasLate();
    if (--line.inFlight === 0) this.#busyLines--;
    if (line.rows.length > 0) this.#lanes.due.add(line);
    // Before the callers write again, or these rows would live long enough for V8 to move them to old space.
    this.#tidy();
    if (this.#open > 0) this.#schedule();
  }
}

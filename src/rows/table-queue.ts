import { notRun } from '../driver/errors.js';
import { Operation } from '../driver/operation.js';
import { Batch, SPOILT } from './batch.js';
import { isMisfit, type Known, type SchemaCache } from './schemas.js';
import type { QueuedRow, RowHolder } from './write.js';

/** One request being filled with rows, then sent. */
export interface WriteRequest<Op> {
  /**
   * Checks and encodes a row. Returns false, having added nothing, if the request is full or cannot mix this
   * row with those before; it always takes a first row. If it throws, it must have added nothing.
   */
  add(op: Op, values: unknown): boolean;
  /**
   * Sends it, with retries. It may settle single rows on the batch; the rest are written if it resolves and
   * fail if it rejects. After an error that `isStale` accepts they are encoded anew, so none of them may have run.
   */
  send(batch: Batch<Op>): Promise<unknown>;
}

/** How a store writes. */
export interface WriteStore<Schema, Lane, Op> {
  /** Names a row's lane, the same one for the same key. A lane has one request under way at a time. */
  route(schema: Schema, op: Op, values: unknown): Lane;
  begin(schema: Schema, lane: Lane): WriteRequest<Op>;
}

/** Rows in call order. */
class Line<Op> {
  rows: QueuedRow<Op>[] = [];
  next = 0;
  busy = false;

  /** Drops the rows that have been passed, once that costs no more than passing them did. */
  trim(): void {
    if (this.next * 2 < this.rows.length) return;
    this.rows = this.next === this.rows.length ? [] : this.rows.slice(this.next);
    this.next = 0;
  }

  waiting(): QueuedRow<Op>[] {
    return this.rows.filter((row, at) => at >= this.next && !row.settled);
  }

  reset(rows: QueuedRow<Op>[]): void {
    this.rows = rows;
    this.next = 0;
  }
}

/** The fetch of a schema on behalf of a table's unsent rows. */
class SchemaWait extends Operation {
  readonly #queue: Pick<Operation, 'remainingMs' | 'requeued'>;

  constructor(queue: Pick<Operation, 'remainingMs' | 'requeued'>) {
    super();
    this.#queue = queue;
  }

  remainingMs(): number {
    return this.#queue.remainingMs();
  }

  override requeued(error: unknown): void {
    this.#queue.requeued(error);
  }
}

/** The unsent rows of one table. */
export class TableQueue<Schema, Lane, Op> implements RowHolder {
  readonly name: string;
  readonly #store: WriteStore<Schema, Lane, Op>;
  readonly #schemas: SchemaCache<Schema>;
  /** Rows not yet routed. All came later than those in the lanes. */
  readonly #inbox = new Line<Op>();
  readonly #lanes = new Map<Lane, Line<Op>>();
  /** The schema by which the rows in the lanes were routed. */
  #known: Known<Schema> | undefined = undefined;
  /** Rows that the server turned away, and that fail if the schema turns out not to have changed. */
  #refusals: { rows: QueuedRow<Op>[]; error: unknown }[] = [];
  /** Set while a schema fetched after this reading of the clock is needed. Nothing is sent meanwhile. */
  #needsSince: number | undefined = undefined;
  #looking: SchemaWait | undefined = undefined;
  #scheduled = false;
  #sending = 0;
  /** Rows in no batch that someone waits for, and those that nobody does but that are still held. */
  #queued = 0;
  #dead = 0;
  #delay: unknown = undefined;

  constructor(name: string, store: WriteStore<Schema, Lane, Op>, schemas: SchemaCache<Schema>) {
    this.name = name;
    this.#store = store;
    this.#schemas = schemas;
  }

  /** It holds nothing, and may be thrown away. */
  get idle(): boolean {
    return this.#queued === 0 && this.#sending === 0 && !this.#scheduled && !this.#looking;
  }

  remainingMs(): number {
    return this.#waiting().reduce((longest, { write }) => Math.max(longest, write.call.remainingMs()), 0);
  }

  /** Lets the time-outs of waiting rows name what holds them up. */
  readonly requeued = (error: unknown): void => {
    this.#delay = notRun(error);
    for (const { write } of this.#waiting()) write.call.lastError = this.#delay;
  };

  /** Returns true if `flush` must now be called. */
  push(row: QueuedRow<Op>): boolean {
    row.holder = this;
    row.write.call.lastError = this.#delay;
    this.#inbox.rows.push(row);
    this.#queued++;
    return !this.#scheduled && (this.#scheduled = true);
  }

  abandoned(row: QueuedRow, error: unknown): void {
    if (row.batch !== undefined) return row.batch.left(error);
    row.values = undefined;
    if (--this.#queued === 0) this.#looking?.cancel(error);
    if (++this.#dead <= this.#queued) return;
    this.#dead = 0;
    for (const line of [this.#inbox, ...this.#lanes.values()]) line.reset(line.waiting());
  }

  flush(): void {
    this.#scheduled = false;
    this.#advance();
  }

  #waiting(): QueuedRow<Op>[] {
    return [...this.#lanes.values(), this.#inbox].flatMap((line) => line.waiting());
  }

  #advance(): void {
    if (this.#looking) return;
    if (this.#queued === 0) {
      if (this.#sending === 0) this.#delay = undefined;
      return;
    }
    const known = this.#schemas.peek(this.name);
    if (known === undefined) this.#needsSince = this.#schemas.clock;
    else if (known.stamp > (this.#needsSince ?? -1)) {
      // Rows may change lanes now, and must not overtake those that are under way.
      if (known !== this.#known && this.#sending > 0) return;
      this.#adopt(known);
      this.#route(known);
      for (const [lane, line] of this.#lanes) if (!line.busy) this.#send(known, lane, line);
      if (this.#queued === 0) return;
    }
    if (this.#needsSince !== undefined) void this.#look(this.#needsSince);
  }

  async #look(since: number): Promise<void> {
    const last = this.#waiting().reduce((order, row) => Math.max(order, row.order), 0);
    this.#looking = new SchemaWait(this);
    try {
      await this.#schemas.fresh(this.name, this.#looking, since);
      this.#delay = undefined;
    } catch (error) {
      // Rows that came during the look get one of their own.
      for (const row of this.#waiting()) if (row.order <= last) this.#fail(row, error, false);
    }
    this.#looking = undefined;
    this.#advance();
  }

  #adopt(known: Known<Schema>): void {
    if (known === this.#known) {
      for (const { rows, error } of this.#refusals) for (const row of rows) this.#fail(row, error, false);
    } else if (this.#lanes.size > 0) {
      this.#inbox.reset(this.#waiting().sort((a, b) => a.order - b.order));
      this.#lanes.clear();
    }
    if (this.#refusals.length > 0) this.#refusals = [];
    this.#known = known;
    this.#needsSince = undefined;
  }

  #route(known: Known<Schema>): void {
    const inbox = this.#inbox;
    for (; inbox.next < inbox.rows.length; inbox.next++) {
      const row = inbox.rows[inbox.next] as QueuedRow<Op>;
      if (row.settled) continue;
      try {
        const lane = this.#store.route(known.schema, row.op, row.values);
        let line = this.#lanes.get(lane);
        if (line === undefined) this.#lanes.set(lane, (line = new Line()));
        line.rows.push(row);
      } catch (error) {
        if (!this.#refuse(known, row, error)) break;
      }
    }
    inbox.trim();
  }

  /** Fails a row that cannot be encoded, unless it is owed a fresh look at the schema first. */
  #refuse(known: Known<Schema>, row: QueuedRow<Op>, error: unknown): boolean {
    if (known.stamp > row.write.since || !(isMisfit(error) || this.#schemas.source.isStale(error))) {
      this.#fail(row, error, true);
      return true;
    }
    this.#needsSince = Math.max(this.#needsSince ?? 0, row.write.since);
    row.write.call.lastError = error;
    return false;
  }

  #fail(row: QueuedRow<Op>, error: unknown, ownFault: boolean): void {
    if (row.settled) return;
    this.#queued--;
    row.write.fail(row, error, ownFault);
  }

  #send(known: Known<Schema>, lane: Lane, line: Line<Op>): void {
    if (line.next === line.rows.length) return void this.#lanes.delete(lane);
    const request = this.#store.begin(known.schema, lane);
    const batch = new Batch<Op>(this.requeued);
    for (; line.next < line.rows.length; line.next++) {
      const row = line.rows[line.next] as QueuedRow<Op>;
      if (row.settled) continue;
      try {
        if (!request.add(row.op, row.values)) break;
        batch.add(row);
      } catch (error) {
        if (!this.#refuse(known, row, error)) break;
      }
    }
    line.trim();
    if (batch.rows.length === 0) return;
    line.busy = true;
    this.#sending++;
    this.#queued -= batch.rows.length;
    request.send(batch).then(
      () => {
        this.#delay = undefined;
        for (let position = 0; position < batch.rows.length; position++) batch.succeed(position);
        this.#sent(line);
      },
      (error) => {
        this.#failed(batch, line, error, known);
        this.#sent(line);
      },
    );
  }

  #sent(line: Line<Op>): void {
    line.busy = false;
    this.#sending--;
    if (!this.#scheduled) this.#advance();
  }

  #failed(batch: Batch<Op>, line: Line<Op>, error: unknown, known: Known<Schema>): void {
    if (error !== SPOILT && !this.#schemas.source.isStale(error)) {
      for (let position = 0; position < batch.rows.length; position++) batch.fail(position, error, false);
      return;
    }
    const rows = batch.rows.filter((row) => !row.settled);
    if (error !== SPOILT) {
      batch.requeued(error);
      this.#refusals.push({ rows, error });
      this.#needsSince = Math.max(this.#needsSince ?? 0, this.#schemas.sinceRefusal(this.name, known.schema));
    }
    for (const row of rows) row.batch = undefined;
    this.#queued += rows.length;
    line.reset(rows.concat(line.waiting()));
  }
}

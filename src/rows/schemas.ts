import { hasCode } from '../base/errors.js';
import { detached, nextTick } from '../base/time.js';
import { notRun } from '../driver/errors.js';
import { Operation } from '../driver/operation.js';

const MOST_SCHEMAS = 100_000;

/** How a store reads schemas. A schema is whatever it needs to encode and route a row. */
export interface SchemaSource<Schema> {
  /** Asks the server, with retries. Rejects with `UNKNOWN_TABLE` if there is none. */
  fetch(name: string, operation: Operation): Promise<Schema>;
  /** Whether a new look changes nothing. The cache then keeps the object that it had. */
  same(old: Schema, fresh: Schema): boolean;
  /** Whether the server refused a request, without running it, in a way that a newer schema may cure. */
  isStale(error: unknown): boolean;
  /** Asked at each use of a cached schema. One that has expired is fetched again first. */
  hasExpired?(schema: Schema): boolean;
}

/** A schema, and the cache's clock when the look that last confirmed it began. */
export interface Known<Schema> {
  readonly schema: Schema;
  stamp: number;
}

interface Asker<Schema> {
  readonly operation: Operation;
  readonly since: number;
  resolve(schema: Schema): void;
  reject(error: unknown): void;
}

/** The fetch of one schema, on behalf of everyone who waits for it. */
class Look<Schema> extends Operation {
  readonly askers = new Set<Asker<Schema>>();

  remainingMs(): number {
    let longest = 0;
    for (const { operation } of this.askers) longest = Math.max(longest, operation.remainingMs());
    return longest;
  }

  override requeued(error: unknown): void {
    const cause = notRun(error);
    for (const { operation } of this.askers) operation.requeued(cause);
  }
}

/** Whether the arguments did not suit the schema, which may be the schema's fault. */
export function isMisfit(error: unknown): boolean {
  return hasCode(error, 'UNKNOWN_COLUMN') || hasCode(error, 'INVALID_VALUE');
}

/** Schemas by name. However many callers need one, it is fetched once. */
export class SchemaCache<Schema> {
  /** Rises with each fetch. A schema stamped above the value read at a call's start was fetched after it. */
  clock = 0;
  readonly source: SchemaSource<Schema>;
  readonly #known = new Map<string, Known<Schema>>();
  readonly #looks = new Map<string, Look<Schema>>();

  constructor(source: SchemaSource<Schema>) {
    this.source = source;
  }

  peek(name: string): Known<Schema> | undefined {
    const known = this.#known.get(name);
    if (known === undefined || !this.source.hasExpired?.(known.schema)) return known;
    this.forget(name);
    return undefined;
  }

  forget(name: string): void {
    this.#known.delete(name);
  }

  /** A schema whose fetch began after the clock read `since`; by default, after now. */
  fresh(name: string, operation: Operation, since: number = this.clock): Promise<Schema> {
    const known = this.#known.get(name);
    if (known !== undefined && known.stamp > since) return Promise.resolve(known.schema);
    const look = this.#looks.get(name) ?? this.#begin(name);
    return new Promise((resolve, reject) => {
      const cancelled = (reason: unknown): void => {
        if (!look.askers.delete(asker)) return;
        reject(reason);
        if (look.askers.size > 0) return;
        this.#looks.delete(name);
        look.cancel(reason);
      };
      const asker = { operation, since, resolve, reject, cancelled };
      look.askers.add(asker);
      operation.onCancel(asker);
    });
  }

  /** What `fresh` needs once the server has refused a schema. A look made while the request travelled proves nothing. */
  sinceRefusal(name: string, refused: Schema): number {
    return this.#known.get(name)?.schema === refused ? this.clock : 0;
  }

  /** Runs `work` with the cached schema, and again if it fails in a way that a changed schema explains. */
  async use<R>(name: string, operation: Operation, work: (schema: Schema) => R | Promise<R>): Promise<R> {
    const began = this.clock;
    let schema = this.peek(name)?.schema ?? (await this.fresh(name, operation));
    for (;;) {
      try {
        return await work(schema);
      } catch (error) {
        schema = await this.newer(name, operation, schema, error, began);
      }
    }
  }

  /** A later schema that may cure what failed on `schema`, for a call that `began` at this clock. Else it rejects with `error`. */
  async newer(name: string, operation: Operation, schema: Schema, error: unknown, began: number): Promise<Schema> {
    const stale = this.source.isStale(error);
    if (operation.done || !(stale || isMisfit(error))) throw error;
    operation.requeued(error);
    const next = await this.fresh(name, operation, stale ? this.sinceRefusal(name, schema) : began);
    if (next === schema) throw error;
    return next;
  }

  #begin(name: string): Look<Schema> {
    const look = new Look<Schema>();
    // Callers of any priority may come to wait for it.
    look.priority = 'high';
    this.#looks.set(name, look);
    // On the next tick, so that one fetch is fresh for all the callers of this one.
    detached(() => nextTick(() => void this.#serve(name, look)));
    return look;
  }

  async #serve(name: string, look: Look<Schema>): Promise<void> {
    while (look.askers.size > 0) {
      const stamp = ++this.clock;
      let settle: (asker: Asker<Schema>) => void;
      try {
        const schema = this.#learn(name, await this.source.fetch(name, look), stamp);
        settle = (asker) => asker.resolve(schema);
      } catch (error) {
        if (hasCode(error, 'UNKNOWN_TABLE')) this.forget(name);
        settle = (asker) => asker.reject(notRun(error));
      }
      for (const asker of look.askers) if (asker.since < stamp && look.askers.delete(asker)) settle(asker);
    }
    if (!look.done) this.#looks.delete(name);
  }

  #learn(name: string, schema: Schema, stamp: number): Schema {
    const known = this.#known.get(name);
    if (known !== undefined && (known.stamp > stamp || this.source.same(known.schema, schema))) {
      known.stamp = Math.max(known.stamp, stamp);
      return known.schema;
    }
    // The oldest go, many at a time: finding the first key of a Map is slow after many deletions.
    if (this.#known.size >= MOST_SCHEMAS) {
      for (const oldest of this.#known.keys()) {
        if (this.#known.size <= MOST_SCHEMAS * 0.9) break;
        this.#known.delete(oldest);
      }
    }
    this.#known.set(name, { schema, stamp });
    return schema;
  }
}

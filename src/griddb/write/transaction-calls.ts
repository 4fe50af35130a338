import type { CallOptions } from '../../base/options.js';
import type { Int64Mode } from '../../rows/int64.js';
import { checkReadOptions, type ReadOptions } from '../../rows/read-options.js';
import { isRows, pull, type Rows } from '../../rows/iterables.js';
import { snapshot, snapshotRow } from '../../rows/snapshot.js';
import { type RowStream, streamOf } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import { readExists } from '../messages/containers.js';
import { type Query, queryRequest, readAnswer } from '../messages/query.js';
import { rowsRequest } from '../messages/rows.js';
import { BlockWriter, type RowBlock } from '../wire/row-writer.js';
import { exactly } from '../read/aggregates.js';
import { planSearch } from '../read/search.js';
import { Tql } from '../read/tql.js';
import type { Transaction } from './transaction.js';
import { ignore, type RequestBytes, Statement } from '../wire/frames.js';
import { BATCH_BYTES } from './writer.js';

const LOCKING = { forUpdate: true };

/** The row calls that a transaction's work is given. Its schema cannot change, so arguments are encoded at once. */
export class TransactionCalls {
  readonly #transaction: Transaction;
  readonly #mode: Int64Mode;

  constructor(transaction: Transaction, mode: Int64Mode) {
    this.#transaction = transaction;
    this.#mode = mode;
  }

  put(rows: unknown, options?: CallOptions): Promise<void> {
    if (!Array.isArray(rows) && isRows(rows)) return this.#inBatches(rows, (batch) => this.put(batch, options));
    const transaction = this.#transaction;
    const { container, session } = transaction;
    return transaction.enqueue('put', options, () => {
      const blocks: RowBlock[] = [];
      let block = new BlockWriter(container.format);
      for (const row of Array.isArray(rows) ? rows : [rows]) {
        block.add(container.cells(snapshotRow(row)));
        if (block.bytes < BATCH_BYTES) continue;
        blocks.push(block.finish());
        block = new BlockWriter(container.format);
      }
      if (block.count > 0) blocks.push(block.finish());
      return async () => {
        for (const part of blocks) {
          await transaction.ask(
            (id) => rowsRequest(Statement.putRow, id, container, session, part),
            ignore,
            part.count,
          );
        }
      };
    });
  }

  remove(keys: unknown, options?: CallOptions): Promise<boolean | void> {
    if (!Array.isArray(keys) && isRows(keys)) return this.#inBatches(keys, (batch) => this.remove(batch, options));
    const transaction = this.#transaction;
    const { container, session } = transaction;
    return transaction.enqueue('remove', options, () => {
      const isArray = Array.isArray(keys);
      const blocks = Array.from(isArray ? keys : [keys], (key) => container.key(snapshot(key)));
      return async () => {
        let existed: boolean | undefined;
        for (const key of blocks) {
          existed = await transaction.ask(
            (id) => rowsRequest(Statement.removeRow, id, container, session, key),
            readExists,
          );
        }
        return isArray ? undefined : existed;
      };
    });
  }

  get(key: unknown, options?: CallOptions): Promise<Row | undefined> {
    const transaction = this.#transaction;
    const { container, session } = transaction;
    return transaction.enqueue('get', options, () => {
      const block = container.key(snapshot(key));
      const request = (id: number): RequestBytes =>
        rowsRequest(Statement.getRow, id, container, session, block, LOCKING);
      return () => transaction.ask(request, container.readRow);
    });
  }

  search(where: unknown, options: ReadOptions = {}): Promise<Row[]> {
    const { layout } = this.#transaction.container;
    return this.#transaction.enqueue('search', options, () => {
      const plan = planSearch(layout, snapshot(where), checkReadOptions(options));
      return async () => {
        const pages: Row[][] = [];
        for (const text of plan.texts) {
          if (plan.limit() > 0) pages.push(plan.finish(await this.#run({ text, limit: plan.limit(), ...LOCKING })));
        }
        return pages.flat();
      };
    });
  }

  /** The whole result is one page. */
  query(query: unknown, options?: CallOptions): RowStream<Row> {
    const transaction = this.#transaction;
    const fetch = (): Promise<Row[]> =>
      transaction.enqueue('query', options, () => {
        const { container, session } = transaction;
        const asked = exactly(container, Tql.render(query, container.layout));
        if (typeof asked === 'string') return () => this.#run({ text: asked, limit: Infinity });
        return () =>
          transaction.ask(
            (id) => asked.request(id, session),
            (reply) => asked.read(reply, this.#mode),
            asked.statements,
          );
      });
    return streamOf(fetch);
  }

  /** Each batch is a call of its own, so the source may itself read through the transaction. */
  #inBatches(rows: Rows, write: (batch: unknown[]) => Promise<unknown>): Promise<void> {
    const batch: unknown[] = [];
    const tally = { bytes: 0 };
    const flush = (): Promise<unknown> => {
      tally.bytes = 0;
      return write(batch.splice(0));
    };
    const take = (row: unknown): Promise<unknown> | undefined => {
      batch.push(snapshotRow(row, tally));
      return tally.bytes < BATCH_BYTES ? undefined : flush();
    };
    return this.#transaction.track(async () => {
      const pulling = pull(rows, take);
      // What a source gave at once keeps its place among the transaction's calls.
      await Promise.all([pulling, flush()]);
      await flush();
    });
  }

  async #run(query: Query): Promise<Row[]> {
    const { container, session } = this.#transaction;
    const { rows } = await this.#transaction.ask(
      (id) => queryRequest(id, container, session, query),
      (reply) => readAnswer(reply, container.readRows, this.#mode),
    );
    return rows;
  }
}

import { MillpondError, messageOf } from '../../base/errors.js';
import { branch, branchAll } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import type { Batch } from '../../rows/batch.js';
import { notRun } from '../../driver/errors.js';
import type { WriteRequest, WriteStore } from '../../rows/table-queue.js';
import type { Connection } from '../connection/connection.js';
import type { Container } from '../routing/container.js';
import { readExists } from '../messages/containers.js';
import { blamesRow, Fault, faultOf, isStale, ServerError, unrepeatable } from '../messages/errors.js';
import { rowsRequest, type Session } from '../messages/rows.js';
import type { Context } from '../context.js';
import { BlockWriter, type RowBlock, sliceBlock } from '../wire/row-writer.js';
import type { Witness } from './sessions.js';
import { ignore, type RequestBytes, Statement } from '../wire/frames.js';

export type Op = 'put' | 'remove';

/** A request is cut here: the server works on nothing else of that partition meanwhile. */
export const BATCH_BYTES = 256 * 1024;
/** Removes that travel together. Each is a statement, and needs a session so as not to overtake another. */
const BATCH_REMOVES = 32;

/** What the writes to one container share. */
interface Lane extends Context {
  readonly container: Container;
  /** Puts use the first. */
  readonly own: Session[];
  witness: Witness | undefined;
  /** Removes that were given up on, and might yet arrive. Each `id` is above theirs and below any later write's. */
  strays: { session: Session; key: RowBlock; id: number }[];
}

function sessionAt({ own, sessions }: Lane, index: number): Session {
  return (own[index] ??= sessions.make());
}

/** A read in a stray's session moves its id on, so that it cannot run after later writes. */
async function fenceStrays(lane: Lane, operation: Operation, connection: Connection): Promise<void> {
  await branchAll(operation, lane.strays, ({ session, key, id }, one) => {
    const request = (): RequestBytes => rowsRequest(Statement.getRow, id, lane.container, session, key);
    return lane.sessions.run(one, connection, session, id, request, ignore);
  }).catch((error) => Promise.reject(notRun(error)));
  lane.strays = [];
}

function send<R>(lane: Lane, operation: Operation, work: (connection: Connection) => Promise<R>): Promise<R> {
  if (lane.strays.length === 0) return lane.catalog.send(operation, lane.container, work);
  return lane.catalog.send(operation, lane.container, async (connection) => {
    await fenceStrays(lane, operation, connection);
    return work(connection);
  });
}

/** Puts as one request. Each row has a statement id, so sending any of them again stores only what is missing. */
class Puts {
  readonly #lane: Lane;
  readonly #batch: Batch<Op>;
  readonly #block: RowBlock;
  readonly #firstId: number;
  /** Why some of the rows may already be stored. */
  #doubt: unknown = undefined;

  constructor(lane: Lane, batch: Batch<Op>, block: RowBlock) {
    this.#lane = lane;
    this.#batch = batch;
    this.#block = block;
    this.#firstId = lane.router.nextId(block.count);
  }

  send(from: number, to: number): Promise<unknown> {
    const { container } = this.#lane;
    const whole = this.#block;
    const block = to - from === whole.count ? whole : sliceBlock(container.format, whole, from, to);
    const put = (connection: Connection): Promise<unknown> => this.#put(connection, this.#firstId + from, block);
    const attempt = container.layout.keyCount > 0 ? put : (connection: Connection) => this.#once(connection, put);
    return send(this.#lane, this.#batch, attempt).catch((error) => this.#recover(error, from, to));
  }

  #put(connection: Connection, id: number, block: RowBlock): Promise<unknown> {
    const { container, sessions } = this.#lane;
    const session = sessionAt(this.#lane, 0);
    const request = (): RequestBytes => rowsRequest(Statement.putRow, id, container, session, block);
    return sessions.run(this.#batch, connection, session, id, request, ignore);
  }

  /** A row with a key can only replace itself. One without is sent again only if a witness vouches for the session. */
  async #once(connection: Connection, put: (connection: Connection) => Promise<unknown>): Promise<void> {
    const lane = this.#lane;
    const { sessions, container } = lane;
    try {
      if (this.#doubt === undefined)
        lane.witness = await sessions.witness(this.#batch, connection, container, lane.witness);
      else await sessions.testify(this.#batch, connection, container, lane.witness as Witness, this.#doubt);
    } catch (error) {
      // No row was in that request.
      throw blamesRow(error) ? new MillpondError('SERVER_ERROR', messageOf(error), { cause: error }) : error;
    }
    await put(connection).catch((error) => {
      if (error instanceof MillpondError && error.mayHaveRun) this.#doubt ??= error;
      throw error;
    });
  }

  /**
   * The server stops at the first bad row and does not say which, so halves are tried until it is alone. That also
   * finds what was stored before a change of schema: a lone row is skipped if it was, and refused as stale if not.
   */
  async #recover(error: unknown, from: number, to: number): Promise<void> {
    const batch = this.#batch;
    if (batch.done) throw error;
    if (this.#doubt !== undefined && isStale(error)) {
      if (!(error instanceof ServerError)) {
        throw this.#lane.container.layout.keyCount > 0 ? error : unrepeatable(this.#doubt, 'its container has changed');
      }
      if (to - from === 1) throw error;
    } else if (!blamesRow(error)) {
      if (to - from === 1 || faultOf(error) !== Fault.lockTimedOut) throw error;
      throw new MillpondError('SERVER_ERROR', messageOf(error), { serverCode: Fault.lockTimedOut, mayHaveRun: true });
    }
    if (to - from === 1) return batch.fail(from, error);
    this.#doubt ??= error;
    const middle = (from + to) >> 1;
    for (const [start, end] of [
      [from, middle],
      [middle, to],
    ] as const) {
      await this.send(start, end).catch((later) => {
        // Rows before the bad one are stored, whatever this error says.
        if (!isStale(later)) batch.requeued(unrepeatable(error, 'a row of it was refused'));
        throw later;
      });
      for (let position = start; position < end; position++) batch.succeed(position);
    }
  }
}

/** Removes, side by side on one socket, where the server keeps their order. */
async function sendRemoves(lane: Lane, batch: Batch<Op>, keys: readonly RowBlock[]): Promise<void> {
  const { container, router, sessions } = lane;
  const left = new Set(
    keys.map((key, position) => ({ key, position, id: router.nextId(), session: sessionAt(lane, position) })),
  );
  let isRepeat = false;
  const attempt = async (connection: Connection): Promise<void> => {
    const mayHaveRun = isRepeat && batch.inDoubt;
    isRepeat = true;
    const outcomes = await branch(
      batch,
      [...left],
      async (remove, one) => {
        const { key, position, id, session } = remove;
        const request = (): RequestBytes => rowsRequest(Statement.removeRow, id, container, session, key);
        try {
          const existed = await sessions.run(one, connection, session, id, request, readExists);
          // A skipped repeat always says that there was no row.
          batch.succeed(position, existed || (mayHaveRun ? undefined : false));
        } catch (error) {
          if (!blamesRow(error)) throw error;
          batch.fail(position, error);
        }
        left.delete(remove);
      },
      (all) => Promise.allSettled(all),
    );
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find((error) => error?.mayHaveRun) ?? errors[0];
  };
  try {
    await send(lane, batch, attempt);
  } finally {
    if (isRepeat) for (const { session, key } of left) lane.strays.push({ session, key, id: router.nextId() });
  }
}

class Draft implements WriteRequest<Op> {
  readonly #lane: Lane;
  #rows: BlockWriter | undefined = undefined;
  #keys: RowBlock[] | undefined = undefined;

  constructor(lane: Lane) {
    this.#lane = lane;
  }

  add(op: Op, values: unknown): boolean {
    const { container } = this.#lane;
    if (op === 'put') {
      if (this.#keys !== undefined || (this.#rows !== undefined && this.#rows.bytes >= BATCH_BYTES)) return false;
      const cells = container.cells(values);
      (this.#rows ??= new BlockWriter(container.format)).add(cells);
    } else {
      if (this.#rows !== undefined || this.#keys?.length === BATCH_REMOVES) return false;
      const key = container.key(values);
      (this.#keys ??= []).push(key);
    }
    return true;
  }

  send(batch: Batch<Op>): Promise<unknown> {
    if (this.#rows === undefined) return sendRemoves(this.#lane, batch, this.#keys ?? []);
    return new Puts(this.#lane, batch, this.#rows.finish()).send(0, this.#rows.count);
  }
}

/** GridDB's side of write merging: each container is one lane. */
export function writeStore(context: Context): WriteStore<Container, Container, Op> {
  const lanes = new WeakMap<Container, Lane>();
  return {
    route: (container) => container,
    begin(container) {
      let lane = lanes.get(container);
      if (lane === undefined)
        lanes.set(container, (lane = { ...context, container, own: [], witness: undefined, strays: [] }));
      return new Draft(lane);
    },
  };
}

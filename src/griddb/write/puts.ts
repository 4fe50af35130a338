import { MillpondError, messageOf } from '../../base/errors.js';
import type { Batch } from '../../rows/batch.js';
import type { Connection } from '../connection/connection.js';
import { blamesRow, Fault, faultOf, isStale, ServerError, unrepeatable } from '../messages/errors.js';
import { rowsRequest, type Session } from '../messages/rows.js';
import { ignore, type RequestBytes, Statement } from '../wire/frames.js';
import { type RowBlock, sliceBlock } from '../wire/row-writer.js';
import type { Lane } from './lane.js';
import type { Witness } from './sessions.js';

/** Puts as one request. Each row has a statement id, so sending any of them again stores only what is missing. */
export class Puts {
  readonly #lane: Lane;
  readonly #batch: Batch;
  readonly #block: RowBlock;
  readonly #firstId: number;
  readonly #session: Session;
  #wasSent = false;
  /** Why some of the rows may already be stored. */
  #doubt: unknown = undefined;

  constructor(lane: Lane, batch: Batch, block: RowBlock) {
    this.#lane = lane;
    this.#batch = batch;
    this.#block = block;
    this.#firstId = lane.context.router.nextId(block.count);
    this.#session = lane.takeSession();
  }

  async send(): Promise<void> {
    try {
      await this.#send(0, this.#block.count);
    } catch (error) {
      this.#lane.endSession(this.#session, this.#wasSent && !isStale(error));
      throw error;
    }
    this.#lane.endSession(this.#session, false);
  }

  #send(from: number, to: number): Promise<unknown> {
    const { container } = this.#lane;
    const whole = this.#block;
    const block = to - from === whole.count ? whole : sliceBlock(container.format, whole, from, to);
    const put = (connection: Connection): Promise<unknown> => this.#put(connection, this.#firstId + from, block);
    const attempt = container.layout.keyCount > 0 ? put : (connection: Connection) => this.#once(connection, put);
    return this.#lane.send(this.#batch, attempt).catch((error) => this.#recover(error, from, to));
  }

  #put(connection: Connection, id: number, block: RowBlock): Promise<unknown> {
    const { container, context } = this.#lane;
    const session = this.#session;
    const request = (): RequestBytes => rowsRequest(Statement.putRow, id, container, session, block);
    this.#wasSent = true;
    return context.sessions.run(this.#batch, connection, session, id, request, ignore);
  }

  /** A row with a key can only replace itself. One without is sent again only if a witness vouches for the session. */
  async #once(connection: Connection, put: (connection: Connection) => Promise<unknown>): Promise<void> {
    const lane = this.#lane;
    const { container } = lane;
    const { sessions } = lane.context;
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
      await this.#send(start, end).catch((later) => {
        // Rows before the bad one are stored, whatever this error says.
        if (!isStale(later)) batch.requeued(unrepeatable(error, 'a row of it was refused'));
        throw later;
      });
      for (let position = start; position < end; position++) batch.succeed(position);
    }
  }
}

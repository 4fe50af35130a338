import { branch } from '../../driver/branches.js';
import type { Batch } from '../../rows/batch.js';
import type { Connection } from '../connection/connection.js';
import { readExists } from '../messages/containers.js';
import { blamesRow, isStale } from '../messages/errors.js';
import { rowsRequest } from '../messages/rows.js';
import { type RequestBytes, Statement } from '../wire/frames.js';
import type { RowBlock } from '../wire/row-writer.js';
import type { Lane } from './lane.js';

/** Removes, side by side on one socket, where the server keeps their order. */
export async function sendRemoves(lane: Lane, batch: Batch, keys: readonly RowBlock[]): Promise<void> {
  const { container } = lane;
  const { router, sessions } = lane.context;
  const left = new Set(
    keys.map((key, position) => ({ key, position, id: router.nextId(), session: lane.takeSession() })),
  );
  let wasSent = false;
  const attempt = async (connection: Connection): Promise<void> => {
    const mayHaveRun = wasSent && batch.inDoubt;
    wasSent = true;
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
        lane.endSession(session, false);
      },
      (all) => Promise.allSettled(all),
    );
    const errors = outcomes.flatMap((outcome) => (outcome.status === 'rejected' ? [outcome.reason] : []));
    if (errors.length > 0) throw errors.find((error) => error?.mayHaveRun) ?? errors[0];
  };
  try {
    await lane.send(batch, attempt);
  } catch (error) {
    for (const { session } of left) lane.endSession(session, wasSent && !isStale(error));
    throw error;
  }
}

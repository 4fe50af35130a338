import { branch, branchAll, Preliminary } from '../../driver/branches.js';
import type { Operation } from '../../driver/operation.js';
import type { Connection } from '../connection/connection.js';
import type { Rpc } from '../messages/rpc.js';
import { openScan } from '../messages/scan.js';
import type { Tablet } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import { TabletCommand } from '../routing/tablet-command.js';

/** A scan of no rows. Its reply tells the session the server's time, which every later request passes on. */
function readClock(tablet: Tablet, projection: Uint8Array): Rpc<unknown> {
  return openScan(tablet, { columns: [], projection, predicates: [], ordered: false }, { limit: 0 }, 0);
}

/** Resolves once more than half have, and rejects once they cannot. */
function majority(outcomes: Promise<unknown>[]): Promise<void> {
  let successesNeeded = (outcomes.length >> 1) + 1;
  let failuresAllowed = outcomes.length - successesNeeded;
  return new Promise((resolve, reject) => {
    for (const outcome of outcomes) {
      outcome.then(
        () => --successesNeeded === 0 && resolve(),
        (error) => failuresAllowed-- === 0 && reject(error),
      );
    }
  });
}

/**
 * A command that reads a tablet as it is now. A replica takes "now" from its own clock, and a follower's may be behind a
 * finished write that has yet to reach it. A majority has that write, so their latest clock is past it.
 */
export abstract class ReadCommand<Result> extends TabletCommand<Result> {
  protected routeToPresent(operation: Operation, projection: Uint8Array): string | Promise<string> {
    const { tablet } = this;
    const node = this.routeTo(tablet.node);
    if (node === tablet.leader || tablet.nodes.length === 1) return node;
    const { servers } = this.tables;
    const ask = (replica: string, own: Operation): Promise<unknown> =>
      servers.ask(new Preliminary(own), replica, readClock(tablet, projection));
    this.tables.locate(tablet);
    return branch(operation, tablet.nodes, ask, majority).then(() => this.routeTo(tablet.node));
  }
}

class ClockRead extends ReadCommand<unknown> {
  readonly #operation: Operation;
  readonly #projection: Uint8Array;

  constructor(tables: Tables, tablet: Tablet, operation: Operation, projection: Uint8Array) {
    super(tables, tablet);
    this.#operation = operation;
    this.#projection = projection;
  }

  override route(): string | Promise<string> {
    return this.routeToPresent(this.#operation, this.#projection);
  }

  attempt(connection: Connection): Promise<unknown> {
    return connection.ask(readClock(this.tablet, this.#projection), this.#operation);
  }
}

/** A hybrid time that is past every finished write to these tablets, however their servers' clocks differ. */
export async function presentOf(
  tables: Tables,
  operation: Operation,
  tablets: readonly Tablet[],
  projection: Uint8Array,
): Promise<Buffer | undefined> {
  await branchAll(operation, tablets, (tablet, branched) => {
    const own = new Preliminary(branched);
    return tables.servers.executor.execute(own, new ClockRead(tables, tablet, own, projection));
  });
  const { latest } = tables.session;
  return latest && Buffer.from(latest);
}

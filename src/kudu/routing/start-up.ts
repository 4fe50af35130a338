import { isPermanent, MillpondError, messageOf } from '../../base/errors.js';
import { keepAlive } from '../../base/time.js';
import type { Operation } from '../../driver/operation.js';
import { connectToMaster } from '../messages/cluster.js';
import { cureFor, Refusal } from '../messages/refusals.js';
import type { Servers } from './servers.js';

/** How long start-up waits for the masters to elect a leader. */
const ELECTION_MS = 10_000;

/**
 * Finds the leading master and refuses a cluster that is too old. Pings each tablet server in the background, so that
 * monitors see any that is out of reach.
 */
export async function findServers(servers: Servers): Promise<void> {
  await findLeader(servers);
  try {
    const { tabletServers } = await keepAlive(
      servers.background.run(servers.silenceMs, (task) => servers.releases(task)),
    );
    for (const { node } of tabletServers) servers.probe(node);
  } catch (error) {
    // An answer is no condition of starting: the first call asks again.
    if (isPermanent(error)) throw error;
  }
}

/** Asks all the masters at once, so that a frozen one delays nothing. */
async function findLeader({ masters, executor, settings }: Servers): Promise<void> {
  const { nodes } = masters;
  const timeoutMs = Math.min(ELECTION_MS, settings.callTimeoutMs);
  const problems = new Map<string, unknown>();
  let found = false;
  const ask = (operation: Operation, node: string): Promise<void> =>
    executor.execute(operation, {
      route: () => node,
      async attempt(connection) {
        const leads = await connection.ask(connectToMaster(), operation);
        if (!leads) throw new Refusal('SERVER_ERROR', 'it is a follower', 'wait');
        found = true;
        masters.node = node;
      },
      mayRetry(error) {
        problems.set(node, error);
        return !found && cureFor(error) !== undefined;
      },
    });
  const searches = nodes.map((node) => executor.background.run(timeoutMs, (task) => ask(task, node)));
  await keepAlive(Promise.any(searches)).catch(({ errors }: AggregateError) => {
    const lines = nodes.map((node, index) => `${node}: ${messageOf(problems.get(node) ?? errors[index])}`);
    const message = `${executor.cluster.subject}: found no leading master; list them all in masters (${lines.join('; ')})`;
    throw errors.find(isPermanent) ?? new MillpondError('CONNECT_FAILED', message, { cause: errors[0] });
  });
}

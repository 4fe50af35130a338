import { parseDnsQuery } from '../base/address.js';
import { MillpondError, messageOf } from '../base/errors.js';
import { quote } from '../base/text.js';
import type { NodeOptions } from '../cluster/options.js';
import type { KeyedPool } from '../keyed/types.js';
import type { Change } from './changes.js';
import { workingKeys } from './own-types.js';
import type { Prepared } from './prepare.js';
import { probe } from './probe.js';

/** Settings that have no say in whether a connection can be made. */
const LIMITS = ['pool', 'callTimeoutMs', 'maxQueuedBytes'];
const LONGEST_PROOF_MS = 60_000;

/** A client's failure, under the name of its service. */
function serviceError(name: string, what: string, error: unknown): MillpondError {
  const known = error instanceof MillpondError ? error : undefined;
  const why = messageOf(error).replace(`pool ${quote(name)}: `, '');
  const details = { ...(known as object), cause: known ? known.cause : error };
  return new MillpondError(known?.code ?? 'CONNECT_FAILED', `service ${quote(name)} ${what}: ${why}`, details);
}

/** A keyed pool has no key to connect with. */
export async function start({ name, kind, settings, client }: Prepared): Promise<void> {
  try {
    if (!settings.lazy && kind.accessor !== 'keyedPool') await client.start();
  } catch (error) {
    throw serviceError(name, 'cannot start', error);
  }
}

function addressesOf({ kind, settings }: Prepared): string[] {
  const nodes = kind.nodesKey === undefined ? [] : (settings[kind.nodesKey] as NodeOptions[]);
  return nodes.map(({ address }) => address);
}

/** One key's outage must not hold up the others' change, so any key will do. */
async function proveByKey({ running, wanted }: Change): Promise<void> {
  const spare = wanted.client as KeyedPool<unknown>;
  const tries = workingKeys(running.client).map((key) => spare.use(() => {}, { key, timeoutMs: LONGEST_PROOF_MS }));
  if (tries.length === 0) return;
  await Promise.any(tries).catch(({ errors }) => Promise.reject(serviceError(wanted.name, 'cannot change', errors[0])));
}

/** Each new address must answer, and a new name by one of its addresses. */
async function proveByStart({ running, wanted }: Change, signal: AbortSignal): Promise<void> {
  const listed = new Set(addressesOf(running));
  const added = new Set(addressesOf(wanted).filter((address) => !listed.has(address)));
  const known = new Set(running.client.stats().nodes?.map(({ node }) => node));
  const hasNewName = [...added].some((address) => parseDnsQuery(address) !== undefined);
  const isFound = (node: string): boolean => hasNewName && !known.has(node) && !added.has(node);

  // The running client still holds its connections, and the server may have few more to give.
  wanted.client.resize({ min: 0 });
  const awaited = (node: string): boolean => added.has(node) || isFound(node);
  const { whole, nodes } = await probe(wanted.client, LONGEST_PROOF_MS, { awaited, signal });
  if (!whole.ok) throw serviceError(wanted.name, 'cannot change', whole.error);
  const nameWorks = [...nodes].some(([node, { ok }]) => ok && isFound(node));
  for (const [node, verdict] of nodes) {
    if (verdict.ok || !(added.has(node) || (isFound(node) && !nameWorks))) continue;
    throw serviceError(wanted.name, `cannot change: cannot connect to ${node}`, verdict.error);
  }
}

/** Connects with a changed service's settings, on its spare client. */
export async function prove(change: Change, signal: AbortSignal): Promise<void> {
  const { wanted, keys } = change;
  if (wanted.settings.lazy || keys.every((key) => LIMITS.includes(key))) return;
  return wanted.kind.accessor === 'keyedPool' ? proveByKey(change) : proveByStart(change, signal);
}

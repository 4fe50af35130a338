import { connectHint } from '../hints.js';
import type { Alert, AlertKind, AlertsOptions } from '../types.js';
import { codeOf, count, describe, duration, leakSite } from '../words.js';
import { diagnose } from './diagnosis.js';
import { ailingNodes, type PoolRecord } from './record.js';

export type Thresholds = Required<Omit<AlertsOptions, 'console' | 'onAlert' | 'webhook'>>;

/** Some alerts watch for one more tick first: to find the cause, or to see whether the other nodes follow. */
const WATCH_MS = 900;

/** Something that is wrong now. */
export interface Finding {
  kind: AlertKind;
  node?: string;
  /** Bad enough to fire. Short of that, a finding only keeps an open alert open. */
  fires: boolean;
  /** How long it must be so before it fires. */
  forMs?: number;
  explain(): Pick<Alert, 'message' | 'hint' | 'diagnosis'>;
}

function reachability(record: PoolRecord): Finding[] {
  const { down, nodes = [] } = record.stats;
  const cause = record.lastConnectFailure;
  const because = (trouble: unknown): string => (trouble === undefined ? '' : `: ${describe(trouble)}`);
  const whole: Finding = {
    kind: 'unreachable',
    fires: true,
    explain: () => ({ message: `unreachable${because(cause)}`, hint: connectHint(cause) }),
  };
  const ailing = ailingNodes(record.stats);
  const parts = ailing.map(({ node }): Finding => {
    const { cause: trouble, connecting = false } = record.troubleByNode.get(node) ?? {};
    return {
      kind: 'nodeSetAside',
      node,
      forMs: WATCH_MS,
      // When no node can be connected to, the alert for the whole service says it all.
      fires: ailing.length < nodes.length || !(down || connecting),
      explain: () => ({
        message: `set aside${because(trouble)}`,
        hint: connecting ? connectHint(trouble) : 'Its calls fail or go unanswered: look at its load and its log.',
      }),
    };
  });
  return down ? [whole, ...parts] : parts;
}

function failingCalls(record: PoolRecord, { failedCalls, failedCallRatio, windowMs }: Thresholds): Finding | false {
  const failures = record.inWindow('failures');
  const calls = Math.max(record.inWindow('calls'), failures);
  const ratio = failures / calls;
  return (
    failures > 0 &&
    ratio >= failedCallRatio / 2 && {
      kind: 'callsFailing',
      forMs: WATCH_MS,
      fires: failures >= failedCalls && ratio >= failedCallRatio,
      explain() {
        const { method, error } = record.lastFailure ?? {};
        const code = codeOf(error) ?? 'an error';
        const message = `${failures} of ${count(calls, 'call')} failed within ${duration(windowMs)}; the last was ${method}, with ${code}: ${describe(error)}`;
        if (code === 'ACQUIRE_TIMEOUT') return { message, ...diagnose(record) };
        if (code === 'CALL_TIMEOUT')
          return {
            message,
            hint: 'Answers come late or never: look at the load on the server, then at callTimeoutMs.',
          };
        if (code === 'CONNECT_FAILED' || code === 'CONNECTION_LOST') return { message, hint: connectHint(error) };
        return { message, hint: "Look at what the callers send, and at the server's log." };
      },
    }
  );
}

function crowding(
  record: PoolRecord,
  { timeouts, queueWaitMs, queueForMs, windowMs }: Thresholds,
): (Finding | false)[] {
  const { waiting } = record.stats;
  const timedOut = record.inWindow('timeouts');
  const refused = record.inWindow('refused');
  const clearingMs = (waiting * record.lately('time')) / Math.max(record.lately('calls'), record.lately('borrows'));
  const explain = (message: string) => () => ({ message, ...diagnose(record) });
  const within = `within ${duration(windowMs)}`;
  return [
    timedOut > 0 && {
      kind: 'timeouts',
      forMs: WATCH_MS,
      fires: timedOut >= timeouts,
      explain: explain(`${count(timedOut, 'caller')} timed out ${within}`),
    },
    refused > 0 && {
      kind: 'queueFull',
      forMs: WATCH_MS,
      fires: true,
      explain: explain(`the queue is full: ${count(refused, 'caller')} refused ${within}`),
    },
    clearingMs > queueWaitMs / 2 && {
      kind: 'longQueue',
      fires: clearingMs >= queueWaitMs,
      forMs: queueForMs,
      explain: explain(`the queue has been long for ${duration(queueForMs)}, with ${waiting} waiting now`),
    },
  ];
}

function deaths(record: PoolRecord, { deadConnections, windowMs }: Thresholds): Finding | false {
  const dead = record.inWindow('deaths');
  return (
    dead > 0 && {
      kind: 'deadConnections',
      fires: dead >= deadConnections,
      explain: () => ({
        message: `${count(dead, 'connection')} died within ${duration(windowMs)}${record.lastDeath ? `; the last: ${describe(record.lastDeath)}` : ''}`,
        hint: 'Look for a server that restarts, or a firewall or server that drops idle connections sooner than idleTimeoutMs.',
      }),
    }
  );
}

function leaks({ stats: { overdue }, lastLeak }: PoolRecord): Finding | false {
  return (
    overdue > 0 && {
      kind: 'leak',
      fires: true,
      explain: () => ({
        message: `${count(overdue, 'lease')} held past leakAfterMs${leakSite(lastLeak?.stack)}`,
        hint: `Look for an acquire() with no release()${lastLeak?.stack ? '' : '; captureStacks: true shows where it was taken'}.`,
        diagnosis: 'leasesLeaked',
      }),
    }
  );
}

/** Everything that is wrong with a pool now. */
export function examine(record: PoolRecord, limits: Thresholds): Finding[] {
  const symptoms = record.stats.down
    ? []
    : [failingCalls(record, limits), ...crowding(record, limits), deaths(record, limits)];
  return [...reachability(record), ...symptoms, leaks(record)].filter((finding) => finding !== false);
}

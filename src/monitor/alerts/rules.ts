import type { Activity, Counts } from '../activity.js';
import { connectHint } from '../hints.js';
import { ailingNodes } from '../nodes.js';
import type { AlertKind, AlertsOptions } from '../types.js';
import { because, codeOf, count, describe, duration, failureOf, figure, leakSite, summarize } from '../words.js';
import { type Advice, diagnose } from './diagnosis.js';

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
  /** How bad it is, to tell an alert's worst moment. */
  size: number;
  /** It has stopped, and is only still within the window. The present figures no longer explain it. */
  fading?: boolean;
  message(lastedMs: number): string;
  advise(): Advice;
}

function reachability(activity: Activity): Finding[] {
  const { down, nodes = [] } = activity.stats;
  const cause = activity.lastConnectFailure;
  const whole: Finding = {
    kind: 'unreachable',
    fires: true,
    size: 1,
    message: () => `unreachable${because(cause)}`,
    advise: () => ({ hint: connectHint(cause) }),
  };
  const ailing = ailingNodes(activity.stats);
  const parts = ailing.map(({ node }): Finding => {
    const { cause: trouble, connecting = false } = activity.troubleByNode.get(node) ?? {};
    return {
      kind: 'nodeSetAside',
      node,
      forMs: WATCH_MS,
      // When no node can be connected to, the alert for the whole service says it all.
      fires: ailing.length < nodes.length || !(down || connecting),
      size: 1,
      message: () => `set aside${because(trouble, connecting ? describe : summarize)}`,
      advise: () => ({
        hint: connecting ? connectHint(trouble) : 'Its calls fail or go unanswered: look at its load and its log.',
      }),
    };
  });
  return down ? [whole, ...parts] : parts;
}

function adviseOnFailure(activity: Activity): Advice {
  const error = activity.lastFailure?.error;
  switch (codeOf(error)) {
    case 'ACQUIRE_TIMEOUT':
    case 'QUEUE_FULL':
      return diagnose(activity);
    case 'CALL_TIMEOUT': {
      // A call's deadline covers its wait too, so a queue may be the cause.
      const queue = activity.stats.waiting > 0 ? diagnose(activity) : undefined;
      if (queue?.diagnosis !== undefined) return queue;
      return { hint: 'Answers come late or never: look at the load on the server, then at callTimeoutMs.' };
    }
    case 'CONNECT_FAILED':
    case 'CONNECTION_LOST':
    case 'AUTH_FAILED':
      return { hint: connectHint(error) };
    default:
      return { hint: "Look at what the callers send, and at the server's log." };
  }
}

function failingCalls(activity: Activity, window: Counts, limits: Thresholds): Finding | false {
  const { failedCalls: failed } = window;
  const calls = Math.max(window.ended, failed);
  const { method, error } = activity.lastFailure ?? {};
  return (
    failed > 0 &&
    failed / calls >= limits.failedCallRatio / 2 && {
      kind: 'callsFailing',
      forMs: WATCH_MS,
      fires: failed >= limits.failedCalls && failed / calls >= limits.failedCallRatio,
      size: failed,
      fading: activity.lately.failedCalls === 0,
      message: () =>
        `${figure(failed)} of ${count(calls, 'call')} failed within ${duration(limits.windowMs)}; the last was ${method}, with ${failureOf(error)}`,
      advise: () => adviseOnFailure(activity),
    }
  );
}

function crowding(activity: Activity, { timeouts, refused }: Counts, limits: Thresholds): (Finding | false)[] {
  const { waiting } = activity.stats;
  const { clearingMs, lately } = activity;
  const advise = (): Advice => diagnose(activity);
  const within = `within ${duration(limits.windowMs)}`;
  return [
    timeouts > 0 && {
      kind: 'timeouts',
      forMs: WATCH_MS,
      fires: timeouts >= limits.timeouts,
      size: timeouts,
      fading: lately.timeouts === 0 || waiting === 0,
      message: () => `${count(timeouts, 'caller')} timed out ${within}`,
      advise,
    },
    refused > 0 && {
      kind: 'queueFull',
      forMs: WATCH_MS,
      fires: true,
      size: refused,
      fading: lately.refused === 0,
      message: () => `${count(refused, 'caller')} refused by a full queue ${within}`,
      advise,
    },
    clearingMs > limits.queueWaitMs / 2 && {
      kind: 'longQueue',
      forMs: limits.queueForMs,
      fires: clearingMs >= limits.queueWaitMs,
      size: waiting,
      message: (lastedMs) => `the queue has been long for ${duration(lastedMs)}, with ${figure(waiting)} waiting`,
      advise,
    },
  ];
}

function deaths({ lastDeath }: Activity, { deaths: dead }: Counts, limits: Thresholds): Finding | false {
  return (
    dead > 0 && {
      kind: 'deadConnections',
      fires: dead >= limits.deadConnections,
      size: dead,
      message: () =>
        `${count(dead, 'connection')} died within ${duration(limits.windowMs)}${lastDeath ? `; the last${because(lastDeath, summarize)}` : ''}`,
      advise: () => ({
        hint: 'Look for a server that restarts, or a firewall or server that drops idle connections sooner than idleTimeoutMs.',
      }),
    }
  );
}

function leaks({ stats: { overdue }, lastLeak, excused }: Activity): Finding | false {
  return (
    overdue > 0 && {
      kind: 'leak',
      fires: !excused,
      size: overdue,
      message: () => `${count(overdue, 'lease')} held past leakAfterMs${leakSite(lastLeak?.stack)}`,
      advise: () => ({
        hint: `Look for an acquire() with no release()${lastLeak?.stack ? '' : '; captureStacks: true shows where it was taken'}.`,
        diagnosis: 'leasesLeaked',
      }),
    }
  );
}

/** Everything that is wrong with a service now. */
export function examine(activity: Activity, limits: Thresholds): Finding[] {
  const { down, closed } = activity.stats;
  if (closed) return [];
  const window = activity.within(limits.windowMs);
  const symptoms = down
    ? []
    : [failingCalls(activity, window, limits), ...crowding(activity, window, limits), deaths(activity, window, limits)];
  return [...reachability(activity), ...symptoms, leaks(activity)].filter((finding) => finding !== false);
}

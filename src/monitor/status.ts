import type { Activity, Counts } from './activity.js';
import { ailingNodes } from './nodes.js';
import type { Health, MonitoredStats, ServiceStatus } from './types.js';
import { because, codeOf, count, duration, figure } from './words.js';

/** Outcomes are judged over the last few seconds or, when they are few, as far back as `LOOK_BACK_MS`. */
const RECENT_MS = 5000;
const ENOUGH_OUTCOMES = 10;
export const LOOK_BACK_MS = 30_000;
const DEGRADED_SHARE = 0.05;
const FAILING_SHARE = 0.5;
/** One or two failures make a large share of a quiet service's calls, and prove little. */
const FAILING_COUNT = 3;
/** A queue is long when it has stood for this many samples, and would take this long to clear. */
const LONG_QUEUE = { ticks: 3, ms: 100 };
const SILENT_MS = 1900;

/** Callers who got an error, and all callers who got an outcome. */
function outcomes(counts: Counts, isDriver: boolean): { failed: number; all: number } {
  // A driver's caller who gets no connection may be in both counts.
  const failed = Math.max(counts.failedCalls, counts.timeouts + counts.refused);
  return { failed, all: isDriver ? Math.max(counts.ended, failed) : counts.borrows + failed };
}

function failures(activity: Activity, stats: MonitoredStats): ServiceStatus | undefined {
  const isDriver = stats.calls !== undefined;
  if (outcomes(activity.within(LOOK_BACK_MS), isDriver).failed === 0) return undefined;
  const counts = activity.until(
    (span) => span.time >= LOOK_BACK_MS || (span.time >= RECENT_MS && outcomes(span, isDriver).all >= ENOUGH_OUTCOMES),
  );
  const { failed, all } = outcomes(counts, isDriver);
  if (failed === 0 || failed < all * DEGRADED_SHARE) return undefined;
  const span = `in ${duration(counts.time)}`;
  const reason =
    counts.failedCalls === failed
      ? `${figure(failed)} of ${count(all, 'call')} failed ${span} (${codeOf(activity.lastFailure?.error) ?? 'an error'})`
      : `${figure(failed)} of ${count(all, 'caller')} got no connection ${span}`;
  return { state: failed >= FAILING_COUNT && failed >= all * FAILING_SHARE ? 'failing' : 'degraded', reason };
}

function backlog(activity: Activity): string | undefined {
  const { waiting, pendingCalls = 0 } = activity.stats;
  const { silentMs, queuedTicks, clearingMs, endedBeforeSilence } = activity;
  const silence = silentMs >= SILENT_MS && `nothing has come back for ${duration(silentMs)}`;
  if (waiting > 0 && silence) return `${count(waiting, 'caller')} waiting, and ${silence}`;
  // Long calls are some services' normal work, so silence counts only where they used to be quick.
  if (pendingCalls > 0 && endedBeforeSilence >= Math.max(pendingCalls, ENOUGH_OUTCOMES) && silence)
    return `${count(pendingCalls, 'call')} under way, and ${silence}`;
  if (waiting === 0 || queuedTicks < LONG_QUEUE.ticks || clearingMs < LONG_QUEUE.ms) return undefined;
  return `${count(waiting, 'caller')} waiting${Number.isFinite(clearingMs) ? `, a queue of about ${duration(clearingMs)}` : ''}`;
}

function lostCapacity(activity: Activity, stats: MonitoredStats): string | undefined {
  const ailing = ailingNodes(stats);
  if (ailing.length > 0) {
    const how = ailing.every(({ down }) => down) ? 'down' : 'out of use';
    return `${ailing.length} of ${count(stats.nodes?.length ?? 0, 'node')} ${ailing.length === 1 ? 'is' : 'are'} ${how}`;
  }
  if (stats.overdue > 0) return `${count(stats.overdue, 'lease')} held past leakAfterMs`;
  return activity.lately.connectFailures > 0 ? `connects fail${because(activity.lastConnectFailure)}` : undefined;
}

/** The one judgement of a service, which the page, `/health`, `/stats` and the metrics all show. */
export function statusOf(activity: Activity, stats: MonitoredStats, phase: Health['phase']): ServiceStatus {
  const cause = because(activity.lastConnectFailure);
  const connecting: ServiceStatus = { state: 'starting', reason: `no connection has been made yet${cause}` };
  if (stats.closed || phase === 'closing') return { state: 'closed', reason: 'it takes no more callers' };
  if (phase === 'starting')
    return stats.size === 0 ? connecting : { state: 'starting', reason: 'the services are still starting' };
  if (stats.down) return { state: 'down', reason: `cannot connect${cause}` };

  const failed = failures(activity, stats);
  const isFirstConnect = stats.created === 0 && (stats.creating > 0 || activity.lately.connectFailures > 0);
  if (isFirstConnect && failed === undefined) return connecting;
  const reasons = [failed?.reason, backlog(activity), lostCapacity(activity, stats)].filter(Boolean);
  if (reasons.length > 0) return { state: failed?.state ?? 'degraded', reason: reasons.join('; ') };
  return { state: 'well', reason: stats.created === 0 ? 'no connection has been needed yet' : 'no sign of trouble' };
}

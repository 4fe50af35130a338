import { guarded } from '../../base/events.js';
import { now } from '../../base/time.js';
import type { BuiltInMonitor, MonitorContext } from '../context.js';
import { Journal } from '../journal.js';
import type { MonitoredService } from '../service.js';
import type { Alert, AlertKind, AlertsOptions } from '../types.js';
import { describe, duration, placeOf } from '../words.js';
import { examine, type Thresholds } from './rules.js';
import { AlertTracker } from './tracker.js';

const MOST_KEPT = 100;

const RESOLVED: Record<AlertKind, string> = {
  unreachable: 'reachable again',
  nodeSetAside: 'no longer set aside',
  callsFailing: 'calls have stopped failing',
  timeouts: 'callers have stopped timing out',
  queueFull: 'the queue has room again',
  longQueue: 'the queue is short again',
  deadConnections: 'connections have stopped dying',
  leak: 'the overdue leases have ended',
};

/** `ending` says why an alert is over, where that is not a recovery. */
function wordsOf(alert: Alert, ending = RESOLVED[alert.kind]): string {
  if (alert.resolvedAt === undefined) return `ALERT ${placeOf(alert)}: ${alert.message}. ${alert.hint}`;
  const lastedMs = Date.parse(alert.resolvedAt) - Date.parse(alert.firedAt);
  return `RESOLVED ${placeOf(alert)}: ${ending}, after ${duration(lastedMs)}`;
}

/** Examines the services each second, and tells of each trouble once when it begins and once when it is over. */
export async function alertsMonitor(
  { log }: MonitorContext,
  settings: AlertsOptions & Thresholds,
): Promise<BuiltInMonitor> {
  const webhook =
    settings.webhook === undefined ? undefined : new (await import('./webhook.js')).Webhook(settings.webhook, log);
  const trackers = new Map<MonitoredService, AlertTracker>();
  const resolved = new Journal<Alert>(MOST_KEPT);

  function announce(alert: Alert, service: MonitoredService): void {
    const isGone = !trackers.has(service) || service.activity.stats.closed;
    const text = wordsOf(alert, isGone ? 'the service was closed' : undefined);
    const { message: _, ...fields } = alert;
    if (settings.console) log[alert.state === 'firing' ? 'error' : 'info']({ event: 'alert', ...fields }, text);
    webhook?.send(alert, text);
    if (alert.state === 'resolved') resolved.add(alert);
    void guarded(
      () => settings.onAlert?.(alert),
      (error) => log.error({ event: 'monitorFailed', monitor: 'alerts' }, `alerts: onAlert threw: ${describe(error)}`),
    );
  }

  return {
    onAdd(service) {
      service.activity.keep(settings.windowMs);
      trackers.set(service, new AlertTracker(service.name, (alert) => announce(alert, service)));
    },
    onRemove(service) {
      const tracker = trackers.get(service);
      trackers.delete(service);
      tracker?.resolveAll();
    },
    onTick() {
      const time = now();
      for (const [{ activity }, tracker] of trackers) {
        const { down, closed } = activity.stats;
        tracker.update(examine(activity, settings), time, down && !closed);
      }
    },
    alerts: () => [...trackers.values()].flatMap(({ open }) => open),
    resolvedAlerts: () => resolved.all(),
    close: () => webhook?.close(),
  };
}

import { guarded } from '../../base/events.js';
import { now } from '../../base/time.js';
import type { Part, Scene } from '../scene.js';
import type { Alert, AlertKind, AlertsOptions } from '../types.js';
import { describe, duration, log, placeOf } from '../words.js';
import { PoolRecord } from './record.js';
import { examine, type Thresholds } from './rules.js';

/** Trouble must be gone this long before its alert resolves, so that a flapping service fires once. */
const CALM_MS = 1900;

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

function wordsOf(alert: Alert): string {
  if (alert.resolvedAt === undefined) return `ALERT ${placeOf(alert)}: ${alert.message}. ${alert.hint}`;
  const lastedMs = Date.parse(alert.resolvedAt) - Date.parse(alert.firedAt);
  return `RESOLVED ${placeOf(alert)}: ${RESOLVED[alert.kind]}, after ${duration(lastedMs)}`;
}

interface Trouble {
  /** Since when it has been bad enough to fire. */
  badSince: number | undefined;
  seenAt: number;
  alert?: Alert;
}

/** Examines the pools each second, and tells of each trouble once when it begins and once when it is over. */
export async function alertsMonitor({ sources }: Scene, settings: AlertsOptions & Thresholds): Promise<Part> {
  const webhook =
    settings.webhook === undefined ? undefined : new (await import('./webhook.js')).Webhook(settings.webhook);
  const pools = new Map(
    sources.map(({ name, pool }) => [
      name,
      { record: new PoolRecord(pool.stats(), settings.windowMs, now()), troubles: new Map<string, Trouble>() },
    ]),
  );

  function announce(alert: Alert): Alert {
    const text = wordsOf(Object.freeze(alert));
    if (settings.console) log(text);
    webhook?.send(alert, text);
    void guarded(
      () => settings.onAlert?.(alert),
      (error) => log(`alerts: onAlert threw: ${describe(error)}`),
    );
    return alert;
  }

  function review(record: PoolRecord, troubles: Map<string, Trouble>, time: number): void {
    const { name: pool, down } = record.stats;
    for (const finding of examine(record, settings)) {
      const { kind, node, fires, forMs = 0 } = finding;
      const trouble = troubles.get(`${kind} ${node}`) ?? { badSince: undefined, seenAt: time };
      troubles.set(`${kind} ${node}`, trouble);
      trouble.seenAt = time;
      trouble.badSince = fires ? (trouble.badSince ?? time) : undefined;
      if (trouble.alert !== undefined || trouble.badSince === undefined || time - trouble.badSince < forMs) continue;
      const firedAt = new Date().toISOString();
      trouble.alert = announce({ state: 'firing', kind, pool, ...(node && { node }), ...finding.explain(), firedAt });
    }
    for (const [key, trouble] of troubles) {
      // Nothing has got better while the service is down.
      if (trouble.alert !== undefined && down) trouble.seenAt = time;
      if (time - trouble.seenAt < (trouble.alert === undefined ? 1 : CALM_MS)) continue;
      troubles.delete(key);
      if (trouble.alert) announce({ ...trouble.alert, state: 'resolved', resolvedAt: new Date().toISOString() });
    }
  }

  return {
    onEvent: (event) => pools.get(event.pool)?.record.note(event),
    onTick(all) {
      const time = now();
      for (const stats of all) {
        const pool = pools.get(stats.name);
        pool?.record.sample(stats, time);
        if (pool) review(pool.record, pool.troubles, time);
      }
    },
    alerts: () =>
      [...pools.values()].flatMap(({ troubles }) => [...troubles.values()].flatMap(({ alert }) => alert ?? [])),
    close: () => webhook?.close(),
  };
}

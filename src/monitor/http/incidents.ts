import type { Alert, AlertKind, Diagnosis } from '../types.js';
import { duration } from '../words.js';
import type { Incident } from './report.js';

const TITLES: Record<AlertKind, string> = {
  unreachable: 'Unreachable',
  nodeSetAside: 'Node out of use',
  callsFailing: 'Calls failing',
  timeouts: 'Time-outs',
  queueFull: 'Queue full',
  longQueue: 'Long queue',
  deadConnections: 'Connections dying',
  leak: 'Leases overdue',
};

const DIAGNOSES: Record<Diagnosis, string> = {
  poolTooSmall: 'pool too small',
  serverSlow: 'server slow',
  leasesLeaked: 'leases leaked',
  cannotConnect: 'cannot connect',
};

/** Callers are getting errors. In any other alert, they are only at risk. */
const HARMFUL: ReadonlySet<AlertKind> = new Set(['unreachable', 'callsFailing', 'timeouts', 'queueFull']);

export function incidentOf(alert: Alert): Incident {
  const { kind, pool, node, message, hint, diagnosis, startedAt, firedAt, resolvedAt } = alert;
  return {
    id: JSON.stringify([kind, pool, node, startedAt]),
    pool,
    node,
    tone: HARMFUL.has(kind) ? 'bad' : 'warn',
    title: TITLES[kind],
    text: message,
    hint,
    diagnosis: diagnosis && DIAGNOSES[diagnosis],
    from: Date.parse(startedAt),
    at: Date.parse(firedAt),
    to: resolvedAt === undefined ? undefined : Date.parse(resolvedAt),
  };
}

/** A stall of this process that has just ended. */
export function stallOf(stalledMs: number): Incident {
  const to = Date.now();
  return {
    id: `stall ${to}`,
    tone: 'plain',
    title: 'Stalled',
    text: `it ran no timer for at least ${duration(stalledMs)}`,
    hint: 'Look for blocking work, long garbage collections or a CPU limit. No service is to blame.',
    from: to - stalledMs,
    to,
  };
}

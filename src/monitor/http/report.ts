// What the process sends the live page each second. Both sides import this file.
import type { ServiceState } from '../states.js';

/** Five minutes, at one a second. */
export const MOST_POINTS = 300;

/** `state` is an index into `STATES`; `served` and `failed` are per second; the percentiles are of the wait, in ms. */
export const FIELDS = ['state', 'served', 'failed', 'active', 'idle', 'limit', 'waiting', 'p50', 'p95', 'p99'] as const;

export type Field = (typeof FIELDS)[number];

/** One second of a service or a node: its time, then a value for each of `FIELDS`. */
export type Point = [time: number, ...values: (number | null)[]];

export interface SeriesReport {
  /** Names the series in a request for all of its points. */
  id: number;
  name: string;
  points: Point[];
  /** The points are all that the process has, not only the newest. */
  whole: boolean;
}

export interface NodeReport extends SeriesReport {
  state: 'well' | 'setAside' | 'down';
}

export interface ServiceReport extends SeriesReport {
  state: ServiceState;
  reason: string;
  lazy: boolean;
  /** A driver counts calls; a plain pool, borrows. */
  unit: 'call' | 'borrow';
  /** Of a service with one node, which is then not listed. */
  address?: string | undefined;
  nodes: NodeReport[];
}

export type Tone = 'good' | 'warn' | 'bad' | 'plain';

/** A line of one of the page's two lists. With no `pool`, it is about the process. */
interface Entry {
  id: string;
  pool?: string | undefined;
  node?: string | undefined;
  tone: Tone;
  text: string;
  from: number;
  /** The moment that shows it best, if that is not its start. */
  at?: number;
}

export interface Incident extends Entry {
  title: string;
  hint?: string | undefined;
  diagnosis?: string | undefined;
  /** Absent while it is open. */
  to?: number | undefined;
}

/** An event, with the repeats that followed it closely. */
export interface EventLine extends Entry {
  to: number;
  times: number;
}

export interface Report {
  /** Changes when the process restarts. */
  run: string;
  startedAt: number;
  time: number;
  /** The number of the next point. */
  next: number;
  services: ServiceReport[];
  incidents: Incident[];
  events: EventLine[];
}

import type { PoolEvent } from '../../base/events.js';
import type { MonitoredStats } from '../types.js';
import { codeOf } from '../words.js';

/** Failures that are answers to the caller's question, and say nothing of the service. */
const ANSWERS = new Set(['NOT_FOUND', 'ALREADY_EXISTS']);
/** Fewer borrows than this say too little about how long leases usually last. */
const ENOUGH_BORROWS = 20;
/** The usual lease time fades over about five minutes. */
const MEMORY = 0.997;
/** The seconds that count as "now" for rates. */
const RECENT_TICKS = 3;

const TOTALS = [
  'borrows',
  'calls',
  'failures',
  'timeouts',
  'refused',
  'invalid',
  'connectFailures',
  'leaseMs',
] as const;

type Totals = Record<(typeof TOTALS)[number] | 'time', number>;

/** What one pool has been through lately. */
export class PoolRecord {
  stats: MonitoredStats;
  /** The last event of each kind that explains something. */
  lastFailure: Extract<PoolEvent, { type: 'callFailed' }> | undefined;
  lastLeak: Extract<PoolEvent, { type: 'leak' }> | undefined;
  lastDeath: unknown;
  lastConnectFailure: unknown;
  readonly troubleByNode = new Map<string, { cause: unknown; connecting: boolean }>();
  readonly #windowMs: number;
  #samples: Totals[] = [];
  #failures = 0;
  #leaseMs = 0;
  #usual = { leaseMs: 0, borrows: 0 };

  constructor(stats: MonitoredStats, windowMs: number, time: number) {
    this.stats = stats;
    this.#windowMs = windowMs;
    this.sample(stats, time);
  }

  note(event: PoolEvent): void {
    if (event.type === 'callFailed' && !ANSWERS.has(codeOf(event.error) as string)) {
      this.#failures++;
      this.lastFailure = event;
    } else if (event.type === 'leak') this.lastLeak = event;
    else if (event.type === 'invalid') this.lastDeath = event.cause;
    else if (event.type === 'connectFailed' || event.type === 'setAside') {
      if (event.type === 'connectFailed') this.lastConnectFailure = event.cause;
      const { type, node, cause } = event;
      // A failed connect that sets a node aside comes as both events, with one cause.
      if (node !== undefined)
        this.troubleByNode.set(node, {
          cause,
          connecting: type === 'connectFailed' || cause === this.lastConnectFailure,
        });
    }
  }

  sample(stats: MonitoredStats, time: number): void {
    const last = this.#samples.at(-1);
    const { borrows, calls = borrows, timeouts, refused, invalid, connectFailures, leases } = stats;
    if (last !== undefined) {
      // Little's law: leases held, times the time, over borrows is how long one lasts. No call reads a clock for it.
      const leaseMs = leases * (time - last.time);
      this.#leaseMs += leaseMs;
      if (stats.waiting === 0 && borrows > last.borrows) this.#learn(leaseMs, borrows - last.borrows);
    }
    // An outage has its own alert, and what failed during it must not fire others afterwards.
    if (stats.down || this.stats.down) this.#samples = [];
    this.stats = stats;
    const own = { failures: this.#failures, leaseMs: this.#leaseMs };
    this.#samples.push({ time, borrows, calls, timeouts, refused, invalid, connectFailures, ...own });
    while (this.#samples.length > 2 && time - (this.#samples[1] as Totals).time >= this.#windowMs)
      this.#samples.shift();
    const present = new Set(stats.nodes?.map(({ node }) => node));
    for (const node of this.troubleByNode.keys()) if (!present.has(node)) this.troubleByNode.delete(node);
  }

  /** How much a total has grown within the window. */
  inWindow(key: keyof Totals): number {
    return this.#growth(key, 0);
  }

  /** The same, within the last few seconds. */
  lately(key: keyof Totals): number {
    return this.#growth(key, Math.max(0, this.#samples.length - 1 - RECENT_TICKS));
  }

  /** The most that leases can have lasted on average while nobody had to wait, if that is known. */
  get usualLeaseMs(): number | undefined {
    const { leaseMs, borrows } = this.#usual;
    // Sampling may have missed every short lease, so one more sighting is assumed.
    return borrows < ENOUGH_BORROWS ? undefined : (leaseMs + 1000) / borrows;
  }

  #learn(leaseMs: number, borrows: number): void {
    this.#usual = { leaseMs: this.#usual.leaseMs * MEMORY + leaseMs, borrows: this.#usual.borrows * MEMORY + borrows };
  }

  #growth(key: keyof Totals, from: number): number {
    return (this.#samples.at(-1) as Totals)[key] - (this.#samples[from] as Totals)[key];
  }
}

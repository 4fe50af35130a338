import type { PoolEvent } from '../../base/events.js';
import type { NodeStats } from '../../cluster/types.js';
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

type Totals = Record<
  | 'time'
  | 'borrows'
  | 'returns'
  | 'calls'
  | 'failures'
  | 'timeouts'
  | 'refused'
  | 'deaths'
  | 'connectFailures'
  | 'leaseMs',
  number
>;

/** The nodes that get an alert of their own. A lone node's trouble is the service's. */
export function ailingNodes({ nodes = [] }: MonitoredStats): NodeStats[] {
  return nodes.length > 1 ? nodes.filter((node) => node.setAside || node.down) : [];
}

/** Connections that died between two samples, but for those that an ailing node took with it. */
function unexplainedDeaths(before: MonitoredStats, after: MonitoredStats): number {
  let deaths = after.invalid - before.invalid;
  if (deaths === 0) return 0;
  const earlier = new Map(before.nodes?.map(({ node, invalid }) => [node, invalid]));
  for (const { node, invalid } of ailingNodes(after)) deaths -= invalid - (earlier.get(node) ?? 0);
  return deaths;
}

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
  #deaths = 0;
  #leaseMs = 0;
  /** The latest samples in a row in which the pool was full. */
  #crowdedSamples = 0;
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
    const { borrows, calls = borrows, timeouts, refused, connectFailures, leases } = stats;
    if (last !== undefined) {
      // Little's law: leases held, times the time, over borrows is how long one lasts. No call reads a clock for it.
      const leaseMs = leases * (time - last.time);
      this.#leaseMs += leaseMs;
      if (stats.waiting === 0 && stats.active < stats.limit && borrows > last.borrows)
        this.#learn(leaseMs, borrows - last.borrows);
    }
    // An outage has its own alert, and what failed during it must not fire others afterwards.
    if (stats.down || this.stats.down) this.#samples = [];
    this.#deaths += unexplainedDeaths(this.stats, stats);
    this.stats = stats;
    this.#crowdedSamples = stats.waiting > 0 || stats.active >= stats.limit ? this.#crowdedSamples + 1 : 0;
    this.#samples.push({
      time,
      borrows,
      calls,
      timeouts,
      refused,
      connectFailures,
      returns: borrows - leases,
      failures: this.#failures,
      deaths: this.#deaths,
      leaseMs: this.#leaseMs,
    });
    while (this.#samples.length > 2 && time - (this.#samples[1] as Totals).time >= this.#windowMs)
      this.#samples.shift();
    if (this.troubleByNode.size === 0) return;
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

  /** The same, but not from before the pool filled up: what went well then would hide what goes badly now. */
  whileCrowded(key: keyof Totals): number {
    const ticks = Math.min(Math.max(this.#crowdedSamples - 1, 0), RECENT_TICKS);
    return this.#growth(key, Math.max(0, this.#samples.length - 1 - ticks));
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

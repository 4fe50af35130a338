import type { PoolEvent } from '../base/events.js';
import { ailingNodes, usableLimit } from './nodes.js';
import type { MonitoredStats } from './types.js';
import { codeOf } from './words.js';

/** Failures that are answers to the caller's question, and say nothing of the service. */
const ANSWERS = new Set(['NOT_FOUND', 'ALREADY_EXISTS']);
/** Failures that a stall of our own process can bring about. */
const DELAYS = new Set(['CALL_TIMEOUT', 'ACQUIRE_TIMEOUT', 'QUEUE_FULL']);
/** Fewer borrows than this say too little about how long leases usually last. */
const ENOUGH_BORROWS = 20;
/** The usual lease time fades over about five minutes. */
const MEMORY = 0.997;
/** The seconds that count as "now" for rates. */
const RECENT_TICKS = 3;

const NOTHING = {
  time: 0,
  borrows: 0,
  returns: 0,
  /** A driver's calls that ended, or a plain pool's leases. */
  ended: 0,
  failedCalls: 0,
  timeouts: 0,
  refused: 0,
  deaths: 0,
  connectFailures: 0,
  leaseMs: 0,
};

/** What happened over some span. */
export type Counts = Readonly<typeof NOTHING>;

/** Spelt out, since it runs several times a second for every service, and a loop over keys costs ten times as much. */
function combine(a: Counts, b: Counts, sign: 1 | -1): Counts {
  return {
    time: a.time + sign * b.time,
    borrows: a.borrows + sign * b.borrows,
    returns: a.returns + sign * b.returns,
    ended: a.ended + sign * b.ended,
    failedCalls: a.failedCalls + sign * b.failedCalls,
    timeouts: a.timeouts + sign * b.timeouts,
    refused: a.refused + sign * b.refused,
    deaths: a.deaths + sign * b.deaths,
    connectFailures: a.connectFailures + sign * b.connectFailures,
    leaseMs: a.leaseMs + sign * b.leaseMs,
  };
}

/** A call failed, and not by way of an answer. */
export function isFault(event: PoolEvent): boolean {
  return event.type === 'callFailed' && !ANSWERS.has(codeOf(event.error) ?? '');
}

const returnsOf = ({ borrows, leases }: MonitoredStats): number => borrows - leases;

/** How many calls have ended or, in a plain pool, how many leases. */
export function endedOf(stats: MonitoredStats): number {
  return stats.calls === undefined ? returnsOf(stats) : stats.calls - (stats.pendingCalls ?? 0);
}

/**
 * Connections that died between two samples, but for those that an ailing node took with it.
 * A node is found to ail only after its connections have gone, so that takes the `next` sample to tell.
 */
function unexplainedDeaths(before: MonitoredStats, after: MonitoredStats, next: MonitoredStats): number {
  let deaths = after.invalid - before.invalid;
  if (deaths <= 0) return 0;
  const earlier = new Map(before.nodes?.map(({ node, invalid }) => [node, invalid]));
  const ailing = new Set([after, next].flatMap(ailingNodes).map(({ node }) => node));
  for (const { node, invalid } of after.nodes ?? []) if (ailing.has(node)) deaths -= invalid - (earlier.get(node) ?? 0);
  return deaths;
}

/** What one service has been through lately, from its events and a sample of its figures each second. */
export class Activity {
  /** The latest sample. */
  stats: MonitoredStats;
  /** The last event of each kind that explains something. */
  lastFailure: Extract<PoolEvent, { type: 'callFailed' }> | undefined;
  lastLeak: Extract<PoolEvent, { type: 'leak' }> | undefined;
  /** A time-out during which no lease came back, kept for as long as the trouble lasts. */
  stuckTimeout: Extract<PoolEvent, { type: 'timeout' }> | undefined;
  lastDeath: unknown;
  lastConnectFailure: unknown;
  readonly troubleByNode = new Map<string, { cause: unknown; connecting: boolean }>();
  /** The latest sample came during or just after a stall of our own process. */
  excused = false;
  /** The latest samples in a row in which callers waited. */
  queuedTicks = 0;
  /** How long callers have been waiting or under way with nothing ending. */
  silentMs = 0;
  /** How many calls ended in the few seconds before that. */
  endedBeforeSilence = 0;
  #previous: MonitoredStats;
  #keptMs: number;
  /** Running totals, oldest first. */
  #samples: Counts[];
  #sinceSample = { failures: 0, delays: 0 };
  /** The latest samples in a row in which the pool was full. */
  #crowdedTicks = 0;
  #usual = { leaseMs: 0, borrows: 0 };

  constructor(stats: MonitoredStats, time: number, keptMs: number) {
    this.stats = this.#previous = stats;
    this.#keptMs = keptMs;
    this.#samples = [{ ...NOTHING, time }];
  }

  /** Keeps at least this much of the past. */
  keep(ms: number): void {
    this.#keptMs = Math.max(this.#keptMs, ms);
  }

  note(event: PoolEvent): void {
    if (event.type === 'callFailed') {
      if (!isFault(event)) return;
      this.#sinceSample[DELAYS.has(codeOf(event.error) ?? '') ? 'delays' : 'failures']++;
      this.lastFailure = event;
    } else if (event.type === 'timeout' && event.stalled) this.stuckTimeout = event;
    else if (event.type === 'leak') this.lastLeak = event;
    else if (event.type === 'invalid') this.lastDeath = event.cause;
    else if (event.type === 'connectFailed' || event.type === 'setAside') {
      const { type, node, cause } = event;
      if (type === 'connectFailed') this.lastConnectFailure = cause;
      // A failed connect that sets a node aside comes as both events, with one cause.
      if (node !== undefined) this.troubleByNode.set(node, { cause, connecting: cause === this.lastConnectFailure });
    }
  }

  sample(stats: MonitoredStats, time: number, excused: boolean): void {
    const before = this.stats;
    const step = this.#stepTo(stats, time, excused);
    const totals = combine(this.#latest, step, 1);
    const isCrowded = stats.waiting > 0 || stats.active >= usableLimit(stats);
    if (!isCrowded && !excused && step.borrows > 0) this.#learn(step);
    // An outage has its own alert, and what failed during it must not fire others afterwards.
    if (stats.down || before.down) this.#samples = [];
    this.#samples.push(totals);
    while (this.#samples.length > 2 && time - (this.#samples[1] as Counts).time >= this.#keptMs) this.#samples.shift();

    this.#previous = before;
    this.stats = stats;
    this.excused = excused;
    this.queuedTicks = stats.waiting > 0 && !excused ? this.queuedTicks + 1 : 0;
    this.#crowdedTicks = isCrowded ? this.#crowdedTicks + 1 : 0;
    const wasBusy = before.waiting > 0 || (before.pendingCalls ?? 0) > 0;
    this.silentMs = step.ended === 0 && wasBusy && !excused ? this.silentMs + step.time : 0;
    if (this.silentMs === 0) this.endedBeforeSilence = this.lately.ended;
    if (!isCrowded && this.lately.timeouts === 0) this.stuckTimeout = undefined;
    this.#forgetLeftNodes();
  }

  /** The shortest span up to now that is `enough`, or else all that is kept. */
  until(enough: (counts: Counts) => boolean): Counts {
    let counts: Counts = NOTHING;
    for (let ticks = 1; ticks < this.#samples.length && !enough(counts); ticks++) counts = this.#overTicks(ticks);
    return counts;
  }

  within(ms: number): Counts {
    const from = this.#latest.time - ms;
    const firstInside = this.#samples.findIndex(({ time }) => time > from);
    return this.#overTicks(this.#samples.length - firstInside);
  }

  /** The last few seconds. */
  get lately(): Counts {
    return this.#overTicks(RECENT_TICKS);
  }

  /** The same, but not from before the pool filled up: what went well then would hide what goes badly now. */
  get whileCrowded(): Counts {
    return this.#overTicks(Math.min(Math.max(this.#crowdedTicks - 1, 0), RECENT_TICKS));
  }

  /** How long the present queue would take to clear at the present pace. */
  get clearingMs(): number {
    const { time, ended, borrows } = this.lately;
    return this.stats.waiting === 0 || time === 0 ? 0 : (this.stats.waiting * time) / Math.max(ended, borrows);
  }

  /** The most that leases can have lasted on average while nobody had to wait, if that is known. */
  get usualLeaseMs(): number | undefined {
    const { leaseMs, borrows } = this.#usual;
    // Sampling may have missed every short lease, so one more sighting is assumed.
    return borrows < ENOUGH_BORROWS ? undefined : (leaseMs + 1000) / borrows;
  }

  get #latest(): Counts {
    return this.#samples.at(-1) as Counts;
  }

  #overTicks(ticks: number): Counts {
    return combine(this.#latest, this.#samples[Math.max(0, this.#samples.length - 1 - ticks)] as Counts, -1);
  }

  /** What has happened since the last sample. */
  #stepTo(stats: MonitoredStats, time: number, excused: boolean): Counts {
    const growth = (read: (stats: MonitoredStats) => number): number => Math.max(read(stats) - read(this.stats), 0);
    const unlessExcused = (amount: number): number => (excused ? 0 : amount);
    const { failures, delays } = this.#sinceSample;
    this.#sinceSample = { failures: 0, delays: 0 };
    const elapsedMs = time - this.#latest.time;
    return {
      time: elapsedMs,
      borrows: growth(({ borrows }) => borrows),
      returns: growth(returnsOf),
      ended: growth(endedOf),
      failedCalls: failures + unlessExcused(delays),
      timeouts: unlessExcused(growth(({ timeouts }) => timeouts)),
      refused: unlessExcused(growth(({ refused }) => refused)),
      deaths: unexplainedDeaths(this.#previous, this.stats, stats),
      connectFailures: growth(({ connectFailures }) => connectFailures),
      // Little's law: leases held, times the time, over borrows is how long one lasts. No call reads a clock for it.
      leaseMs: stats.leases * elapsedMs,
    };
  }

  #learn({ leaseMs, borrows }: Counts): void {
    this.#usual = { leaseMs: this.#usual.leaseMs * MEMORY + leaseMs, borrows: this.#usual.borrows * MEMORY + borrows };
  }

  #forgetLeftNodes(): void {
    if (this.troubleByNode.size === 0) return;
    const present = new Set(this.stats.nodes?.map(({ node }) => node));
    for (const node of this.troubleByNode.keys()) if (!present.has(node)) this.troubleByNode.delete(node);
  }
}

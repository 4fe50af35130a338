import { MillpondError } from '../base/errors.js';
import { guarded, type PoolEvent } from '../base/events.js';
import { formatPath } from '../base/options.js';
import { detached, later, type Timer } from '../base/time.js';
import { healthOf } from './health.js';
import type { Loaded } from './load.js';
import { Timings } from './metrics/timings.js';
import { type BuiltIn, MONITOR_OPTIONS } from './options.js';
import type { Part, Scene, Source } from './scene.js';
import type { Alert, Health, MonitoredStats, Monitoring } from './types.js';
import { describe, log } from './words.js';

const TICK_MS = 1000;
/** No monitor holds up closing for longer. */
const CLOSE_MS = 3000;

type Maker = (scene: Scene, settings: never) => Part | Promise<Part>;

/** Each is loaded only when it is on. */
const MAKERS: Record<BuiltIn, () => Promise<Maker>> = {
  console: async () => (await import('./console.js')).consoleMonitor,
  alerts: async () => (await import('./alerts/index.js')).alertsMonitor,
  http: async () => (await import('./http/index.js')).httpMonitor,
  prometheus: async () => (await import('./metrics/prometheus.js')).prometheusMonitor,
  opentelemetry: async () => (await import('./metrics/opentelemetry.js')).openTelemetryMonitor,
};

/** The page shows open alerts even where nobody asked to be told of them. */
function silentAlerts(): Loaded {
  const defaults = Object.entries(MONITOR_OPTIONS.alerts).map(([key, spec]) => [
    key,
    'default' in spec ? spec.default : undefined,
  ]);
  return { type: 'alerts', settings: { ...Object.fromEntries(defaults), console: false }, path: [] };
}

interface Seat {
  readonly name: string;
  readonly monitor: Part;
  readonly builtIn: boolean;
  complained: boolean;
}

/** Carries the pools' events and figures to the monitors, and keeps the monitors' failures from the pools. */
export class Hub implements Monitoring, Scene {
  readonly sources: readonly Source[];
  phase: Health['phase'];
  readonly #seats: Seat[] = [];
  readonly #undo: (() => void)[] = [];
  #timings: Timings[] | undefined;
  #timer: Timer | undefined;
  #lastTold = '';
  #closed: Promise<void> | undefined;

  private constructor(sources: readonly Source[], phase: Health['phase']) {
    this.sources = sources;
    this.phase = phase;
  }

  /** If one monitor cannot start, the others are closed again. */
  static async start(sources: readonly Source[], entries: readonly Loaded[], phase: Health['phase']): Promise<Hub> {
    const hub = new Hub(sources, phase);
    const isOn = (type: BuiltIn): boolean => entries.some((entry) => entry.type === type);
    try {
      for (const entry of isOn('http') && !isOn('alerts') ? [silentAlerts(), ...entries] : entries)
        await hub.#seat(entry);
    } catch (error) {
      await hub.close();
      throw error;
    }
    if (entries.length === 0) return hub;
    for (const { pool } of sources) {
      hub.#undo.push(pool.subscribe((event) => hub.#onEvent(event)));
      if (isOn('http') || isOn('alerts')) hub.#undo.push(pool.watch());
    }
    hub.#timer = later(TICK_MS, () => hub.#tick());
    return hub;
  }

  get url(): string | undefined {
    return this.#builtIns().find((part) => part.url !== undefined)?.url;
  }

  get handler(): Monitoring['handler'] {
    const handler = this.#builtIns().find((part) => part.handler !== undefined)?.handler;
    if (handler !== undefined) return handler;
    throw new MillpondError('INVALID_OPTION', "handler: needs the monitor { type: 'http', listen: false }");
  }

  health(): Health {
    return healthOf(this.sources, this.phase);
  }

  alerts(): Alert[] {
    return (
      this.#builtIns()
        .find((part) => part.alerts !== undefined)
        ?.alerts?.() ?? []
    );
  }

  timings(): readonly Timings[] {
    return (this.#timings ??= this.sources.map(({ pool }) => {
      const timings = new Timings();
      this.#undo.push(pool.measure(timings));
      return timings;
    }));
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #seat(entry: Loaded): Promise<void> {
    if (entry.type === 'custom') {
      this.#seats.push({ name: formatPath(entry.path), monitor: entry.monitor, builtIn: false, complained: false });
    } else {
      const make = await MAKERS[entry.type]();
      const monitor = await detached(() => make(this, entry.settings as never));
      this.#seats.push({ name: entry.type, monitor, builtIn: true, complained: false });
    }
  }

  #builtIns(): Part[] {
    return this.#seats.filter(({ builtIn }) => builtIn).map(({ monitor }) => monitor);
  }

  #call(seat: Seat, hook: string, work: (monitor: Part) => unknown): Promise<void> {
    return guarded(
      () => work(seat.monitor),
      (error) => {
        if (!seat.complained) log(`${seat.name}: ${hook} threw (its later errors are not shown): ${describe(error)}`);
        seat.complained = true;
      },
    );
  }

  #onEvent(event: PoolEvent): void {
    for (const seat of this.#seats) {
      if (seat.monitor.onEvent) void this.#call(seat, 'onEvent', (monitor) => monitor.onEvent?.(event));
    }
  }

  #tick(): void {
    const stats: MonitoredStats[] = this.sources.map(({ pool }) => pool.stats());
    this.#timings?.forEach((timings, index) => timings.keepOnly(stats[index]?.nodes));
    for (const seat of this.#seats) if (seat.builtIn) void this.#call(seat, 'onTick', (part) => part.onTick?.(stats));
    const listening = this.#seats.filter(({ monitor }) => monitor.onStats !== undefined);
    const told = listening.length === 0 ? '' : JSON.stringify(stats);
    if (told !== this.#lastTold) {
      this.#lastTold = told;
      // Each has figures of its own, to sort or keep as it likes.
      for (const seat of listening) void this.#call(seat, 'onStats', (monitor) => monitor.onStats?.(JSON.parse(told)));
    }
    if (this.#closed === undefined) this.#timer = later(TICK_MS, () => this.#tick());
  }

  async #close(): Promise<void> {
    this.phase = 'closing';
    clearTimeout(this.#timer);
    for (const undo of this.#undo) undo();
    // Events that were emitted just now are still on their way.
    await Promise.resolve();
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, CLOSE_MS);
      const closings = this.#seats.map((seat) => this.#call(seat, 'close', (monitor) => monitor.close?.()));
      void Promise.all(closings).then(() => resolve(clearTimeout(timer)));
    });
  }
}

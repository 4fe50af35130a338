import { MillpondError } from '../base/errors.js';
import { guarded, type PoolEvent } from '../base/events.js';
import { Checker, formatPath } from '../base/options.js';
import { detached, later, now, type Timer } from '../base/time.js';
import type { BuiltInMonitor, Guard, MonitorContext } from './context.js';
import { customMonitor } from './custom.js';
import type { Loaded } from './load.js';
import { createLog } from './log.js';
import { type BuiltIn, MONITOR_OPTIONS } from './options.js';
import { MonitoredService, type Source } from './service.js';
import { Stalls } from './stalls.js';
import type { Alert, Health, Logger, Monitoring } from './types.js';
import { describe } from './words.js';

export type { Source };

const TICK_MS = 1000;
/** No monitor holds up closing for longer. */
const CLOSE_MS = 3000;

type Factory = (context: MonitorContext, settings: never, guard: Guard) => BuiltInMonitor | Promise<BuiltInMonitor>;

/** Each is loaded only when it is on. */
const FACTORIES: Record<BuiltIn, () => Promise<Factory>> = {
  console: async () => (await import('./console.js')).consoleMonitor,
  alerts: async () => (await import('./alerts/index.js')).alertsMonitor,
  http: async () => (await import('./http/index.js')).httpMonitor,
  prometheus: async () => (await import('./metrics/prometheus.js')).prometheusMonitor,
  opentelemetry: async () => (await import('./metrics/opentelemetry.js')).openTelemetryMonitor,
};

/** The page shows alerts even where nobody asked to be told of them. */
function silentAlerts(): Loaded {
  const settings = new Checker().fields(MONITOR_OPTIONS.alerts, { console: false }, []) ?? {};
  return { type: 'alerts', settings, path: [] };
}

/** Carries the pools' events and figures to the monitors, and keeps the monitors' failures from the pools. */
export class Hub implements Monitoring, MonitorContext {
  services: readonly MonitoredService[] = [];
  phase: Health['phase'];
  readonly log: Logger;
  readonly #running: { monitor: BuiltInMonitor; guard: Guard }[] = [];
  readonly #stalls = new Stalls();
  /** Some monitor needs `down` to be true to life without traffic. */
  #probes = false;
  #timer: Timer | undefined;
  #closed: Promise<void> | undefined;

  private constructor(phase: Health['phase'], logger: Logger | undefined) {
    this.phase = phase;
    this.log = createLog(logger);
  }

  /** If one monitor cannot start, the others are closed again. */
  static async start(
    sources: readonly Source[],
    entries: readonly Loaded[],
    phase: Health['phase'],
    logger?: Logger,
  ): Promise<Hub> {
    const hub = new Hub(phase, logger);
    const isOn = (type: BuiltIn): boolean => entries.some((entry) => entry.type === type);
    hub.#probes = isOn('http') || isOn('alerts');
    hub.services = sources.map((source) => new MonitoredService(source, hub));
    try {
      for (const entry of isOn('http') && !isOn('alerts') ? [silentAlerts(), ...entries] : entries)
        await hub.#run(entry);
    } catch (error) {
      await hub.close();
      throw error;
    }
    for (const service of hub.services) hub.#attach(service);
    if (entries.length > 0) hub.#schedule();
    return hub;
  }

  /** Follows a reload. A source with the same name and pool as before keeps its history. */
  setSources(sources: readonly Source[]): void {
    if (this.#closed !== undefined) return;
    const before = new Map(this.services.map((service) => [service.name, service]));
    const added: MonitoredService[] = [];
    this.services = sources.map((source) => {
      const known = before.get(source.name);
      if (known?.pool === source.pool) {
        before.delete(source.name);
        return Object.assign(known, { lazy: source.lazy });
      }
      const service = new MonitoredService(source, this);
      added.push(service);
      return service;
    });
    for (const service of before.values()) {
      service.detach();
      this.#tell('onRemove', (monitor) => monitor.onRemove?.(service));
    }
    for (const service of added) this.#attach(service);
  }

  get url(): string | undefined {
    return this.#first('url');
  }

  get handler(): Monitoring['handler'] {
    const handler = this.#first('handler');
    if (handler !== undefined) return handler;
    throw new MillpondError('INVALID_OPTION', "handler: needs the monitor { type: 'http', listen: false }");
  }

  health(): Health {
    const { phase } = this;
    const services = this.services.map((service) => service.health());
    return { healthy: phase === 'running' && services.every(({ healthy, lazy }) => healthy || lazy), phase, services };
  }

  alerts(): Alert[] {
    return this.#first('alerts')?.() ?? [];
  }

  resolvedAlerts(): Alert[] {
    return this.#first('resolvedAlerts')?.() ?? [];
  }

  close(): Promise<void> {
    return (this.#closed ??= this.#close());
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #run(entry: Loaded): Promise<void> {
    const guard = this.#guardFor(entry.type === 'custom' ? formatPath(entry.path) : entry.type);
    if (entry.type === 'custom')
      return void this.#running.push({ monitor: customMonitor(this, entry.monitor, guard), guard });
    const create = await FACTORIES[entry.type]();
    this.#running.push({ monitor: await detached(() => create(this, entry.settings as never, guard)), guard });
  }

  #guardFor(monitor: string): Guard {
    let complained = false;
    return (hook, work) =>
      guarded(work, (error) => {
        const message = `${monitor}: ${hook} threw (its later errors are not shown): ${describe(error)}`;
        if (!complained) this.log.error({ event: 'monitorFailed', monitor }, message);
        complained = true;
      });
  }

  #first<Key extends keyof BuiltInMonitor>(key: Key): BuiltInMonitor[Key] | undefined {
    return this.#running.find(({ monitor }) => monitor[key] !== undefined)?.monitor[key];
  }

  #tell(hook: keyof BuiltInMonitor, work: (monitor: BuiltInMonitor) => unknown): void {
    for (const { monitor, guard } of this.#running) if (hook in monitor) void guard(hook, () => work(monitor));
  }

  #attach(service: MonitoredService): void {
    if (this.#running.length === 0) return;
    service.onDetach(service.pool.subscribe((event) => this.#onEvent(event, service)));
    if (this.#probes) service.onDetach(service.pool.watch());
    this.#tell('onAdd', (monitor) => monitor.onAdd?.(service));
  }

  #onEvent(event: PoolEvent, service: MonitoredService): void {
    service.note(event);
    this.#tell('onEvent', (monitor) => monitor.onEvent?.(event, service));
  }

  #schedule(): void {
    const dueAt = now() + TICK_MS;
    this.#timer = later(TICK_MS, () => {
      this.#schedule();
      this.#tick(now() - dueAt);
    });
  }

  #tick(lateMs: number): void {
    const stalls = this.#stalls;
    const time = now();
    stalls.tick(lateMs);
    for (const service of this.services) service.sample(time, stalls.excused);
    this.#tell('onTick', (monitor) => monitor.onTick?.(stalls.stalledMs));
    for (const service of this.services) service.endTick();
  }

  async #close(): Promise<void> {
    this.phase = 'closing';
    clearTimeout(this.#timer);
    for (const service of this.services) service.detach();
    // Events that were emitted just now are still on their way.
    await Promise.resolve();
    await new Promise<void>((resolve) => {
      const timer = setTimeout(resolve, CLOSE_MS);
      const closings = this.#running.map(({ monitor, guard }) => guard('close', () => monitor.close?.()));
      void Promise.all(closings).then(() => resolve(clearTimeout(timer)));
    });
  }
}

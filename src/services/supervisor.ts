import { setMaxListeners } from 'node:events';
import { MillpondError } from '../base/errors.js';
import { guarded } from '../base/events.js';
import { LONGEST_MS } from '../base/time.js';
import { Hub, type Source as Monitored } from '../monitor/hub.js';
import type { Loaded } from '../monitor/load.js';
import { type Change, type Changes, findChanges } from './changes.js';
import { type Config, closeAll, loadConfig } from './config.js';
import { Directory } from './directory.js';
import type { Source } from './layers.js';
import type { Prepared } from './prepare.js';
import { prove, start } from './start.js';
import type { OpenOptions, Reloaded } from './types.js';

function monitored(services: readonly Prepared[]): Monitored[] {
  return services.map(({ name, settings, client }) => ({ name, lazy: settings.lazy, pool: client }));
}

/** Gives a running client its new settings. */
function apply({ running, wanted, keys }: Change): Prepared {
  const service = { ...wanted, client: running.client };
  // Its user may have closed it.
  if (service.client.stats().closed) return service;
  service.kind.reconfigure(service.client, service.settings, keys);
  if (keys.includes('lazy')) void guarded(() => start(service));
  return service;
}

/** Starts a config's services and their monitors, brings them up to date with it, and closes them. */
export class Supervisor {
  directory: Directory;
  readonly hub: Hub;
  readonly #sources: readonly Source[];
  readonly #options: OpenOptions;
  readonly #monitors: readonly Loaded[];
  /** Removed services that still have work. */
  readonly #leaving = new Set<Prepared>();
  /** What the reload under way has made and not yet put in service. */
  #candidates: readonly Prepared[] = [];
  #reloads: Promise<unknown> = Promise.resolve();

  private constructor(sources: readonly Source[], options: OpenOptions, config: Config, hub: Hub) {
    this.#sources = sources;
    this.#options = options;
    this.#monitors = config.monitors;
    this.directory = new Directory(config.services);
    this.hub = hub;
  }

  static async open(sources: readonly Source[], options: OpenOptions): Promise<Supervisor> {
    const config = await loadConfig(sources, options);
    const { services, monitors } = config;
    let supervisor: Supervisor | undefined;
    try {
      const hub = await Hub.start(monitored(services), monitors, 'starting', options.logger);
      supervisor = new Supervisor(sources, options, config, hub);
      await Promise.all(services.map(start));
    } catch (error) {
      await (supervisor?.close(0) ?? closeAll(services, 0));
      throw error;
    }
    supervisor.hub.phase = 'running';
    return supervisor;
  }

  /** Reloads run one after another, each on the files as they are when its turn comes. */
  reload(): Promise<Reloaded> {
    const reloaded = this.#reloads.then(() => this.#reload());
    this.#reloads = reloaded.catch(() => {});
    return reloaded;
  }

  async close(timeoutMs: number): Promise<void> {
    this.hub.phase = 'closing';
    await Promise.all([
      closeAll([...this.directory.services, ...this.#leaving], timeoutMs),
      closeAll(this.#candidates, 0),
    ]);
    await this.hub.close();
  }

  async #reload(): Promise<Reloaded> {
    this.#checkOpen();
    const config = await loadConfig(this.#sources, this.#options, (name) => this.directory.find(name));
    const control = new AbortController();
    setMaxListeners(0, control.signal);
    this.#candidates = config.services;
    try {
      this.#checkOpen();
      const changes = findChanges(this.directory, this.#monitors, config);
      await Promise.all([
        ...changes.added.map(start),
        ...changes.changed.map((change) => prove(change, control.signal)),
      ]);
      this.#checkOpen();
      return this.#commit(config.services, changes);
    } finally {
      control.abort();
      await closeAll(this.#candidates, 0);
      this.#candidates = [];
    }
  }

  /** Nothing here waits or fails, so every service changes or none does. */
  #commit(wanted: readonly Prepared[], { added, changed, removed }: Changes): Reloaded {
    const updated = new Map(changed.map((change) => [change.wanted, apply(change)]));
    this.#candidates = wanted.filter(({ name }) => this.directory.find(name) !== undefined);
    this.directory = new Directory(
      wanted.map((service) => updated.get(service) ?? this.directory.find(service.name) ?? service),
    );
    this.hub.setSources(monitored(this.directory.services));
    for (const service of removed) {
      this.#leaving.add(service);
      // Its calls have deadlines of their own, and `close` can still cut it short.
      void service.client.close({ timeoutMs: LONGEST_MS }).then(() => this.#leaving.delete(service));
    }
    const names = (services: readonly Prepared[]): string[] => services.map(({ name }) => name);
    return { added: names(added), changed: names([...updated.values()]), removed: names(removed) };
  }

  #checkOpen(): void {
    if (this.hub.phase === 'closing') throw new MillpondError('POOL_CLOSED', 'the services are closed');
  }
}

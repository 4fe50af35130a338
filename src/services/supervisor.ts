import { Hub } from '../monitor/hub.js';
import { closeAll, loadConfig } from './config.js';
import { Directory } from './directory.js';
import type { Source } from './layers.js';
import type { Prepared } from './prepare.js';
import { start } from './start.js';
import type { OpenOptions } from './types.js';

const monitored = (services: readonly Prepared[]) =>
  services.map(({ name, settings, client }) => ({ name, lazy: settings.lazy, pool: client }));

/** Starts a config's services and their monitors, and closes them. */
export class Supervisor {
  directory: Directory;
  readonly hub: Hub;

  private constructor(services: readonly Prepared[], hub: Hub) {
    this.directory = new Directory(services);
    this.hub = hub;
  }

  static async open(sources: readonly Source[], options: OpenOptions): Promise<Supervisor> {
    const { services, monitors } = await loadConfig(sources, options);
    let supervisor: Supervisor | undefined;
    try {
      supervisor = new Supervisor(services, await Hub.start(monitored(services), monitors, 'starting'));
      await Promise.all(services.map(start));
    } catch (error) {
      await (supervisor?.close(0) ?? closeAll(services, 0));
      throw error;
    }
    supervisor.hub.phase = 'running';
    return supervisor;
  }

  async close(timeoutMs: number): Promise<void> {
    this.hub.phase = 'closing';
    await closeAll(this.directory.services, timeoutMs);
    await this.hub.close();
  }
}

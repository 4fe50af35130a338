import { MillpondError } from '../../base/errors.js';
import type { Server } from '../messages/cluster.js';

/** Before it, a master does not say where a moved tablet went, and a scan can crash a tablet server (KUDU-2980). */
const OLDEST_SUPPORTED = '1.11.0';

/** As in `1.17.0`. Vendors add to it, as in `1.10.0-cdh6.3.2`. */
function releaseOf({ version }: Server): string | undefined {
  return /\d+\.\d+\.\d+/.exec(version)?.[0];
}

/** The releases of the leading master and of the live tablet servers. */
export class Releases {
  readonly #master: Server | undefined;
  readonly tabletServers: readonly Server[];

  constructor(master: Server | undefined, tabletServers: readonly Server[]) {
    this.#master = master;
    this.tabletServers = tabletServers;
  }

  checkSupported(subject: string): void {
    const old = this.before(OLDEST_SUPPORTED);
    if (old === undefined) return;
    const message = `${subject}: ${old}, and the oldest release that is supported is ${OLDEST_SUPPORTED}`;
    throw new MillpondError('CONNECT_FAILED', message, { permanent: true });
  }

  /** Names a server that runs a release before this one, if any does. */
  before(release: string): string | undefined {
    const servers = this.#master ? [this.#master, ...this.tabletServers] : this.tabletServers;
    const old = servers.find((one) => (releaseOf(one) ?? release).localeCompare(release, 'en', { numeric: true }) < 0);
    return old && `${old.node} runs Kudu ${releaseOf(old)}`;
  }
}

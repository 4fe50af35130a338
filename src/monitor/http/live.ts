import { randomUUID } from 'node:crypto';
import type { PoolEvent } from '../../base/events.js';
import type { NodeStats } from '../../cluster/types.js';
import { endedOf, isFault } from '../activity.js';
import type { MonitorContext } from '../context.js';
import { Histogram } from '../metrics/histogram.js';
import type { Timings } from '../metrics/timings.js';
import type { MonitoredService } from '../service.js';
import type { MonitoredStats, ServiceState } from '../types.js';
import { isRoutine } from '../words.js';
import { EventLog } from './event-log.js';
import { Clock, Series } from './history.js';
import { incidentOf, stallOf } from './incidents.js';
import type { Incident, NodeReport, Report, SeriesReport, ServiceReport } from './report.js';

/** A page that is further behind than this asks for whole series. */
const MOST_NEW_POINTS = 5;
const MOST_STALLS = 20;

/** A service or a node. */
interface Charted {
  readonly id: number;
  series?: Series;
  /** Its failed calls, but for those that were answers. */
  failedCalls: number;
}

interface ChartedService extends Charted {
  state?: ServiceState;
  nodes: Map<string, Charted>;
}

/** A lone node's charts would be the service's own. */
const listedNodes = ({ nodes = [] }: MonitoredStats): NodeStats[] => (nodes.length > 1 ? nodes : []);

const stateOf = ({ down, setAside }: NodeStats): NodeReport['state'] =>
  down ? 'down' : setAside ? 'setAside' : 'well';

/** Gathers what the live page is sent. */
export class Live {
  readonly #context: MonitorContext;
  readonly #run = randomUUID();
  readonly #startedAt = Date.now();
  readonly #clock = new Clock();
  readonly #services = new WeakMap<MonitoredService, ChartedService>();
  readonly #events = new EventLog();
  #stalls: Incident[] = [];
  #ids = 0;

  constructor(context: MonitorContext) {
    this.#context = context;
    this.#clock.tick();
    this.#events.add({ tone: 'plain', text: 'started: nothing earlier is on record' });
  }

  add(service: MonitoredService): void {
    const charted = { id: this.#ids++, failedCalls: 0, nodes: new Map() };
    this.#services.set(service, charted);
    this.#sample(service, charted);
    if (this.#clock.next > 1) this.#events.add({ pool: service.name, tone: 'plain', text: 'added by a reload' });
  }

  remove({ name }: MonitoredService): void {
    this.#events.add({ pool: name, tone: 'plain', text: 'removed by a reload' });
  }

  note(event: PoolEvent, service: MonitoredService): void {
    if (!isRoutine(event)) this.#events.note(event);
    const charted = this.#services.get(service);
    if (charted === undefined || !isFault(event)) return;
    charted.failedCalls++;
    const node = charted.nodes.get(event.node as string);
    if (node !== undefined) node.failedCalls++;
  }

  tick(stalledMs: number): void {
    this.#clock.tick();
    if (stalledMs > 0) this.#stalls = [...this.#stalls, stallOf(stalledMs)].slice(-MOST_STALLS);
    for (const service of this.#context.services) {
      const charted = this.#services.get(service);
      if (charted !== undefined) this.#sample(service, charted);
    }
  }

  /** Every series gives its points from the number `from` on, and those in `whole` all that they have. */
  report(from: number, whole: ReadonlySet<number>): Report {
    const { next } = this.#clock;
    const first = Math.min(Math.max(from, next - MOST_NEW_POINTS), next - 1);
    const seriesOf = (name: string, { id, series }: Charted): SeriesReport => ({
      id,
      name,
      points: series?.from(whole.has(id) ? 0 : first) ?? [],
      whole: whole.has(id),
    });
    const services = this.#context.services.flatMap((service): ServiceReport | [] => {
      const charted = this.#services.get(service);
      if (charted === undefined) return [];
      const stats: MonitoredStats = service.pool.stats();
      const { state, reason } = service.status(stats);
      return Object.assign(seriesOf(service.name, charted), {
        state,
        reason,
        lazy: service.lazy,
        unit: stats.calls === undefined ? ('borrow' as const) : ('call' as const),
        address: stats.nodes?.length === 1 ? stats.nodes[0]?.node : undefined,
        nodes: listedNodes(stats).flatMap((own) => {
          const node = charted.nodes.get(own.node);
          return node ? Object.assign(seriesOf(own.node, node), { state: stateOf(own) }) : [];
        }),
      });
    });
    const alerts = [...this.#context.alerts(), ...this.#context.resolvedAlerts()];
    return {
      run: this.#run,
      startedAt: this.#startedAt,
      time: Date.now(),
      next,
      services,
      incidents: [...alerts.map(incidentOf), ...this.#stalls],
      events: this.#events.lines(),
    };
  }

  #sample(service: MonitoredService, charted: ChartedService): void {
    const { stats } = service.activity;
    const { timeouts, refused, borrows, calls } = stats;
    const status = service.status(stats);
    const timings = service.timings();
    if (status.state !== (charted.state ?? status.state)) this.#events.noteStatus(service.name, status);
    charted.state = status.state;

    const failed = calls === undefined ? timeouts + refused : charted.failedCalls;
    const ended = calls === undefined ? borrows + failed : endedOf(stats);
    charted.series ??= new Series(this.#clock);
    charted.series.add(stats, status.state, { ended, failed, waits: timings.waits.add(timings.vainWaits) });
    if (listedNodes(stats).length + charted.nodes.size > 0) this.#sampleNodes(stats, timings, charted);
  }

  #sampleNodes(service: MonitoredStats, timings: Timings, charted: ChartedService): void {
    const before = charted.nodes;
    charted.nodes = new Map();
    for (const stats of listedNodes(service)) {
      const node = before.get(stats.node) ?? { id: this.#ids++, failedCalls: 0 };
      const { calls, waits } = timings.at(stats.node);
      const totals = {
        ended: service.calls === undefined ? stats.borrows : calls,
        failed: node.failedCalls,
        waits: new Histogram().add(waits),
      };
      charted.nodes.set(stats.node, node);
      node.series ??= new Series(this.#clock);
      node.series.add(stats, stats.down ? 'down' : stats.setAside ? 'degraded' : 'well', totals);
    }
  }
}

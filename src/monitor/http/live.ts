import { randomUUID } from 'node:crypto';
import type { PoolEvent } from '../../base/events.js';
import type { Histogram } from '../metrics/histogram.js';
import type { Timings } from '../metrics/timings.js';
import type { Scene, Source } from '../scene.js';
import type { MonitoredStats } from '../types.js';
import { repeatKey, tell } from '../words.js';
import { Clock, Series } from './history.js';

const MOST_EVENTS = 100;
/** A repeat within this time is counted on the line that is already there. */
const FOLD_MS = 10_000;

/** A service or a node, as the page shows it. */
interface Panel {
  readonly id: number;
  readonly series: Series;
  stats: MonitoredStats & { setAside?: boolean };
  /** Calls, or else borrows, in the last second. */
  rate: number;
}

interface Line {
  at: number;
  times: number;
  event: PoolEvent;
}

function summary({ id, stats, rate }: Panel): object {
  const { active, idle, waiting, limit, timeouts, failedCalls, down, setAside, created } = stats;
  const state = down ? 'down' : setAside ? 'aside' : created === 0 ? 'untried' : 'up';
  return { id, state, active, idle, waiting, limit, timeouts, failedCalls, rate };
}

/** What the live page is sent: the present of everything, and the past of the panels that it has in view. */
export class Live {
  readonly #scene: Scene;
  /** Tells the page that the process is a new one. */
  readonly #run = randomUUID();
  readonly #clock = new Clock();
  readonly #byId = new Map<number, Panel>();
  readonly #services: { panel?: Panel; nodes: Map<string, Panel> }[];
  /** Oldest first. */
  readonly #lines = new Set<Line>();
  readonly #lineByKey = new Map<string, Line>();
  #ids = 0;

  constructor(scene: Scene) {
    this.#scene = scene;
    this.#services = scene.sources.map(() => ({ nodes: new Map() }));
    this.sample(scene.sources.map(({ pool }) => pool.stats()));
  }

  sample(all: readonly MonitoredStats[]): void {
    const { next } = this.#clock;
    this.#clock.tick();
    const seconds = next === 0 ? 1 : Math.max(this.#clock.timeOf(next) - this.#clock.timeOf(next - 1), 1000) / 1000;
    const update = (known: Panel | undefined, stats: MonitoredStats, waits: () => Histogram): Panel => {
      const panel = known ?? { id: this.#ids++, series: new Series(next, waits()), stats, rate: 0 };
      panel.rate = Math.round(((stats.calls ?? stats.borrows) - (panel.stats.calls ?? panel.stats.borrows)) / seconds);
      panel.series.add(stats, stats.borrows === panel.stats.borrows ? undefined : waits());
      panel.stats = stats;
      this.#byId.set(panel.id, panel);
      return panel;
    };
    this.#byId.clear();
    for (const [index, service] of this.#services.entries()) {
      const stats = all[index] as MonitoredStats;
      const timings = this.#scene.timings()[index] as Timings;
      service.panel = update(service.panel, stats, () => timings.waits);
      // A lone node's charts would be the service's own.
      const nodes = stats.nodes?.length === 1 ? [] : (stats.nodes ?? []);
      service.nodes = new Map(
        nodes.map((node) => [node.node, update(service.nodes.get(node.node), node, () => timings.waitsAt(node.node))]),
      );
    }
  }

  note(event: PoolEvent): void {
    if (event.type === 'created' || (event.type === 'destroyed' && event.cause === undefined)) return;
    const key = repeatKey(event);
    const at = Date.now();
    const before = this.#lineByKey.get(key);
    const repeats = before !== undefined && at - before.at < FOLD_MS;
    if (repeats) this.#lines.delete(before);
    const line = { at, times: repeats ? before.times + 1 : 1, event };
    this.#lineByKey.set(key, line);
    if (this.#lines.add(line).size <= MOST_EVENTS) return;
    const [oldest] = this.#lines as Iterable<Line> as [Line];
    this.#lines.delete(oldest);
    if (this.#lineByKey.get(repeatKey(oldest.event)) === oldest) this.#lineByKey.delete(repeatKey(oldest.event));
  }

  /** `wanted` is a list of `panel:point`, each asking for a panel's history from that point on. */
  report(wanted: string): object {
    const pairs = new Map(wanted.split(',').map((pair) => pair.split(':').map(Number) as [number, number]));
    const history = [...pairs].flatMap(([id, from]) => {
      const points = Number.isInteger(from) ? this.#byId.get(id)?.series.from(from, this.#clock) : undefined;
      return points ? [{ id, points }] : [];
    });
    const services = this.#services.map(({ panel, nodes }, index) => {
      const { name, lazy } = this.#scene.sources[index] as Source;
      return {
        ...summary(panel as Panel),
        name,
        lazy,
        address: panel?.stats.nodes?.length === 1 ? panel.stats.nodes[0]?.node : undefined,
        nodes: [...nodes].map(([address, node]) => ({ ...summary(node), name: address })),
      };
    });
    const events = [...this.#lines].reverse().map(({ at, times, event }) => {
      const { pool, node, type } = event;
      return { at, times, pool, node, type, text: tell(event) };
    });
    return {
      run: this.#run,
      time: Date.now(),
      next: this.#clock.next,
      services,
      history,
      alerts: this.#scene.alerts(),
      events,
    };
  }
}

import type { EventLine, Incident, Report } from '../http/report.js';
import { STATES } from '../states.js';

/** Of each list, this many lines from before a restart are kept. */
const MOST_KEPT = 100;

/** Open ones first, and otherwise the newest. */
const byUrgency = (a: Incident, b: Incident): number =>
  Number(a.to !== undefined) - Number(b.to !== undefined) || b.from - a.from;

function isListOf<Item>(list: Item[] | undefined, fits: (item: Item) => boolean): boolean {
  return Array.isArray(list) && list.every((item) => item && fits(item));
}

/** Anything may come to answer on the port: a proxy's error, or another program. */
export function isReport(answer: unknown): answer is Report {
  const { run, time, services, incidents, events } = (answer ?? {}) as Partial<Report>;
  return (
    typeof run === 'string' &&
    typeof time === 'number' &&
    isListOf(services, ({ state, points }) => STATES.includes(state) && Array.isArray(points)) &&
    isListOf(incidents, ({ from }) => Number.isFinite(from)) &&
    isListOf(events, ({ from }) => Number.isFinite(from))
  );
}

/** The incidents and events of the process, and of its earlier runs while this page has been open. */
export class Archive {
  incidents: Incident[] = [];
  events: EventLine[] = [];
  latest: Report | undefined;
  #earlier: Pick<Report, 'incidents' | 'events'> = { incidents: [], events: [] };

  add(report: Report): void {
    if (this.latest !== undefined && this.latest.run !== report.run) this.#endRun(this.latest, report);
    const events = report.events.map((line) => ({ ...line, id: `${report.run} ${line.id}` }));
    this.incidents = [...report.incidents, ...this.#earlier.incidents].sort(byUrgency);
    this.events = [...events, ...this.#earlier.events];
    this.latest = report;
  }

  #endRun({ time: from, incidents: own }: Report, { run, startedAt, time }: Report): void {
    const restart: Incident = {
      id: `restart ${run} ${time}`,
      tone: 'plain',
      title: 'Restarted',
      text: 'what came before is kept only while this page stays open',
      from,
      to: Math.max(startedAt, from),
    };
    const ended = [...own, ...this.#earlier.incidents].map((old) => ({ ...old, id: `${old.id}.`, to: old.to ?? from }));
    this.#earlier = {
      incidents: [restart, ...ended.sort(byUrgency)].slice(0, MOST_KEPT),
      events: this.events.slice(0, MOST_KEPT).map((old) => ({ ...old, id: `${old.id}.` })),
    };
  }
}

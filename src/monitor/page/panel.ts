import type { Incident, Point, SeriesReport } from '../http/report.js';
import { STATES } from '../states.js';
import { Chart, chartKinds } from './chart.js';
import { find, setText } from './dom.js';
import { amount, clockTime, plural } from './format.js';
import { History, valueOf } from './history.js';
import { timeline } from './timeline.js';

/** How far each key moves the moment that is being read. */
const STEPS_MS: Record<string, number> = { ArrowLeft: -1000, ArrowRight: 1000, PageDown: -10_000, PageUp: 10_000 };

const panelOf = new WeakMap<Element, Panel>();

/** The panels that are on the screen, or nearly. Only they have charts, so a thousand services stay cheap. */
export const inView = new Set<Panel>();

const observer = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) panelOf.get(target)?.setInView(isIntersecting);
    dispatchEvent(new Event('viewchange'));
  },
  { rootMargin: '400px' },
);

/** The figures and charts of a service or a node. */
export class Panel {
  readonly history = new History();
  readonly #unit: 'call' | 'borrow';
  readonly #figures: HTMLElement;
  readonly #area: HTMLElement;
  #charts: Chart[] = [];
  #incidents: readonly Incident[] = [];

  constructor(root: HTMLElement, name: string, unit: 'call' | 'borrow') {
    this.#unit = unit;
    this.#figures = find('.figures', root);
    this.#area = find('.charts', root);
    this.#area.ariaLabel = `The past of ${name}`;
    this.#area.addEventListener('keydown', (event) => this.#onKey(event));
    panelOf.set(this.#area, this);
    observer.observe(this.#area);
  }

  update(series: SeriesReport, incidents: readonly Incident[]): void {
    this.history.extend(series);
    this.#incidents = incidents;
    this.draw();
  }

  draw(): void {
    if (this.#charts.length > 0) {
      const from = timeline.now - timeline.spanMs;
      const points = this.history.since(from);
      const incidents = this.#incidents.filter(({ to = Infinity }) => to >= from);
      // The worse mark goes on top.
      incidents.sort((a, b) => Number(a.tone === 'bad') - Number(b.tone === 'bad'));
      for (const chart of this.#charts) chart.draw(points, incidents);
    }
    this.read();
  }

  /** Shows the figures of the moment that is being read, or else the newest. */
  read(): void {
    const { moment, now, spanMs } = timeline;
    const point = this.history.at(moment);
    const then = moment === undefined ? '' : `At ${clockTime(point?.[0] ?? moment)}: `;
    const state = point && STATES[valueOf(point, 'state') ?? -1];
    setText(this.#figures, point ? `${then && `${then}${state} · `}${this.#summary(point)}` : `${then}no figures`);
    if (this.#charts.length === 0) return;
    const readings = this.#charts.map((chart) => chart.read(point));
    this.#area.ariaValueMin = String(-spanMs / 1000);
    this.#area.ariaValueNow = String(Math.round(((moment ?? now) - now) / 1000));
    // A screen reader says each new value, so the present, which changes each second, is only named.
    this.#area.ariaValueText = moment === undefined ? 'now' : `${then}${readings.join(', ')}`;
  }

  setInView(isInView: boolean): void {
    if (isInView === inView.has(this)) return;
    for (const chart of this.#charts) chart.destroy();
    this.#charts = isInView ? chartKinds(this.#unit).map((kind) => new Chart(kind, this.#area)) : [];
    inView[isInView ? 'add' : 'delete'](this);
    this.draw();
  }

  destroy(): void {
    observer.unobserve(this.#area);
    this.setInView(false);
  }

  #summary(point: Point): string {
    const [served = 0, failed = 0, active = 0, limit = 0, waiting = 0] = (
      ['served', 'failed', 'active', 'limit', 'waiting'] as const
    ).map((field) => valueOf(point, field) ?? 0);
    const parts = [
      `${plural(served + failed, this.#unit)}/s`,
      failed > 0 && `${amount(failed)} failed`,
      `${amount(active)} of ${amount(limit)} in use`,
      waiting > 0 && `${amount(waiting)} waiting`,
    ];
    return parts.filter(Boolean).join(' · ');
  }

  #onKey(event: KeyboardEvent): void {
    const { moment, now, spanMs } = timeline;
    const oldest = this.history.points[0]?.[0] ?? now;
    const stepMs = STEPS_MS[event.key];
    if (event.altKey || event.metaKey) return;
    if (stepMs !== undefined) {
      const from = this.history.at(moment)?.[0] ?? moment ?? now;
      timeline.pin(Math.max(from + stepMs, oldest));
    } else if (event.key === 'Home') timeline.pin(Math.max(now - spanMs + 1000, oldest));
    else if (event.key === 'End') timeline.pin(undefined);
    else return;
    event.preventDefault();
  }
}

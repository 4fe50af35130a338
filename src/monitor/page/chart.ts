import uPlot from 'uplot';
import type { Field, Incident, Point } from '../http/report.js';
import { fill, find, fromTemplate, setText } from './dom.js';
import { amount, clockTime, millis } from './format.js';
import { valueOf } from './history.js';
import { timeline } from './timeline.js';

interface Line {
  field: Field;
  filled?: boolean;
  /** It is drawn on top of this other line. */
  on?: Field;
  dash?: number[];
  /** It is drawn only where it leaves zero. */
  sparse?: boolean;
}

export interface ChartKind {
  title: string;
  format: (value: number) => string;
  /** The steps that its axis may take. */
  steps: number[];
  lines: Line[];
}

const AXIS_WIDTH = 46;
/** A finger must move this far sideways before it is reading, and not scrolling. */
const DRAG_PX = 8;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

export function chartKinds(unit: 'call' | 'borrow'): ChartKind[] {
  const counted = { format: amount, steps: WHOLE_STEPS };
  return [
    {
      ...counted,
      title: unit === 'call' ? 'Calls a second' : 'Borrows a second',
      lines: [
        { field: 'served', filled: true },
        { field: 'failed', filled: true, sparse: true },
      ],
    },
    {
      ...counted,
      title: 'Connections',
      lines: [
        { field: 'active', filled: true },
        { field: 'idle', filled: true, on: 'active' },
        { field: 'limit', dash: [4, 4] },
      ],
    },
    { ...counted, title: 'Queue', lines: [{ field: 'waiting', filled: true }] },
    {
      title: 'Wait for a connection',
      format: millis,
      steps: [0.1, 0.2, 0.5, ...WHOLE_STEPS],
      lines: [{ field: 'p50' }, { field: 'p95' }, { field: 'p99' }],
    },
  ];
}

const colour = (name: string): string => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);

/** A second with a value between two without would otherwise draw nothing. */
function lonePoints(values: ArrayLike<number | null | undefined> = []): number[] {
  const indexes = Array.from(values, (_, index) => index);
  return indexes.filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
}

function column(points: Point[], { field, on, sparse }: Line): (number | null)[] {
  return points.map((point, index) => {
    const value = valueOf(point, field);
    if (sparse && [index - 1, index, index + 1].every((near) => !valueOf(points[near], field))) return null;
    return value === null || on === undefined ? value : value + (valueOf(point, on) ?? 0);
  });
}

/** One chart, with the readings of its lines above it. */
export class Chart {
  readonly #kind: ChartKind;
  readonly #root = fromTemplate('chart');
  readonly #box = find('.plot', this.#root);
  readonly #cursor = find('.cursor', this.#root);
  readonly #marks = find('.marks', this.#root);
  readonly #readings: HTMLElement[];
  readonly #plot: uPlot;

  constructor(kind: ChartKind, parent: HTMLElement) {
    this.#kind = kind;
    fill(this.#root, { title: kind.title });
    this.#readings = kind.lines.map(({ field }) => {
      const key = find('.keys', this.#root).appendChild(fromTemplate('key'));
      key.classList.add(field);
      key.style.setProperty('--swatch', `var(--${field})`);
      fill(key, { label: field });
      return find('b', key);
    });
    parent.append(this.#root);
    this.#plot = new uPlot({ width: 0, height: 0, ...this.#options() }, [], this.#box);
    this.#plot.under.append(this.#marks);
    this.#plot.over.append(this.#cursor);
    this.#followPointer(this.#plot.over);
  }

  draw(points: Point[], incidents: readonly Incident[]): void {
    const size = { width: this.#box.clientWidth, height: this.#box.clientHeight };
    if (size.width !== this.#plot.width || size.height !== this.#plot.height) this.#plot.setSize(size);
    // The last series is drawn on top, so the first line goes last.
    const columns = this.#kind.lines.map((line) => column(points, line)).reverse();
    this.#plot.setData([points.map(([time]) => time), ...columns]);
    fill(this.#root, { from: clockTime(timeline.now - timeline.spanMs), to: clockTime(timeline.now) });
    this.#marks.replaceChildren(...incidents.map(markOf));
  }

  /** Shows a point's values, and returns them in words. */
  read(point: Point | undefined): string {
    const { moment } = timeline;
    this.#cursor.hidden = moment === undefined;
    if (moment !== undefined) this.#cursor.style.left = percentAt(point?.[0] ?? moment);
    const words = this.#kind.lines.map(({ field }, index) => {
      const value = valueOf(point, field);
      const text = value === null ? '–' : this.#kind.format(value);
      setText(this.#readings[index] as HTMLElement, text);
      return `${field} ${text}`;
    });
    return words.join(', ');
  }

  destroy(): void {
    this.#plot.destroy();
    this.#root.remove();
  }

  #followPointer(area: HTMLElement): void {
    let downAt = 0;
    const timeAt = ({ clientX }: MouseEvent): number => {
      const { left, width } = area.getBoundingClientRect();
      return timeline.now - timeline.spanMs * (1 - Math.min(Math.max((clientX - left) / width, 0), 1));
    };
    area.addEventListener('pointerdown', ({ clientX }) => (downAt = clientX));
    area.addEventListener('pointermove', (event) => {
      if (event.pointerType === 'mouse') timeline.hover(timeAt(event));
      else if (Math.abs(event.clientX - downAt) > DRAG_PX) timeline.pin(timeAt(event));
    });
    area.addEventListener('pointerleave', () => timeline.hover(undefined));
    // uPlot stops clicks that it takes for the end of a drag, so this listens before it does.
    this.#root.addEventListener('click', (event) => event.target === area && timeline.pin(timeAt(event)), true);
  }

  #options(): Omit<uPlot.Options, 'width' | 'height'> {
    const { lines, format, steps } = this.#kind;
    const series = lines.toReversed().map(
      ({ field, filled, dash }): uPlot.Series => ({
        stroke: () => colour(field),
        fill: filled ? () => `${colour(field)}38` : undefined,
        width: 1.5,
        dash,
        points: { show: false, size: 4, fill: () => colour(field), filter: (plot, at) => lonePoints(plot.data[at]) },
      }),
    );
    return {
      ms: 1,
      padding: [8, 2, 6, 0],
      legend: { show: false },
      cursor: { show: false },
      scales: {
        x: { range: () => [timeline.now - timeline.spanMs, timeline.now] },
        y: { range: (_plot, _least, most) => [0, Math.max(most * 1.08, 1)] },
      },
      series: [{}, ...series],
      bands: lines.some(({ on }) => on) ? [{ series: [2, 3] }] : [],
      axes: [
        { show: false },
        {
          stroke: () => colour('soft'),
          font: `11px ${getComputedStyle(document.body).fontFamily}`,
          ticks: { show: false },
          gap: 4,
          size: AXIS_WIDTH,
          space: 22,
          incrs: steps,
          grid: { stroke: () => colour('grid'), width: 1 },
          values: (_plot, values) => values.map(format),
        },
      ],
    };
  }
}

/** How far across the charts a time lies. */
function percentAt(time: number): string {
  return `${100 * Math.max(1 - (timeline.now - time) / timeline.spanMs, 0)}%`;
}

function markOf({ tone, from, to = timeline.now }: Incident): HTMLElement {
  const mark = Object.assign(document.createElement('i'), { className: 'mark' });
  mark.dataset.tone = tone;
  mark.style.left = percentAt(from);
  mark.style.right = `calc(100% - ${percentAt(to)})`;
  return mark;
}

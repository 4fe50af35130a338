// The three charts of a panel. A point is [time, active, idle, waiting, limit, p50, p95, p99].

const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const amount = (value) => (value < 10_000 ? String(value) : compact.format(value));
const millis = (ms) => {
  if (ms === 0) return '0';
  return ms < 1000 ? `${Number(ms.toPrecision(2))} ms` : `${Number((ms / 1000).toPrecision(2))} s`;
};
const clockTime = (time) => new Date(time).toLocaleTimeString([], { hourCycle: 'h23' });
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const translucent = (name) => `${colour(name)}40`;

const AXIS_WIDTH = 46;
const WHOLE_STEPS = Array.from({ length: 10 }, (_, power) => [1, 2, 5].map((step) => step * 10 ** power)).flat();

const CHARTS = [
  {
    title: 'Connections',
    format: amount,
    steps: WHOLE_STEPS,
    lines: [
      { name: 'active', field: 1, filled: true },
      { name: 'idle', field: 2, filled: true, on: 1 },
      { name: 'limit', field: 4, dash: [4, 4] },
    ],
  },
  {
    title: 'Callers',
    nodeTitle: 'Own callers',
    format: amount,
    steps: WHOLE_STEPS,
    lines: [{ name: 'waiting', field: 3, filled: true }],
  },
  {
    title: 'Wait',
    format: millis,
    steps: [0.1, 0.2, 0.5, ...WHOLE_STEPS],
    lines: [
      { name: 'p50', field: 5 },
      { name: 'p95', field: 6 },
      { name: 'p99', field: 7 },
    ],
  },
];

function element(tag, className, text) {
  return Object.assign(document.createElement(tag), { className, textContent: text ?? '' });
}

// oxlint-disable-next-line no-unused-vars -- app.js follows in the same script
class Chart {
  static all = (parent, isNode) =>
    CHARTS.map((kind) => new Chart({ ...kind, title: (isNode && kind.nodeTitle) || kind.title }, parent));

  #kind;
  #box = element('div', 'plot');
  #title;
  #readings;
  #plot;
  #points = [];
  #range = [0, 1];

  constructor(kind, parent) {
    this.#kind = kind;
    const caption = element('figcaption', '');
    this.#title = caption.appendChild(element('span', 'title', kind.title));
    this.#readings = kind.lines.map(({ name }) => {
      const key = caption.appendChild(element('span', `key ${name}`, name));
      key.style.setProperty('--swatch', `var(--${name})`);
      return key.appendChild(element('b', '', '–'));
    });
    parent.appendChild(element('figure', '')).append(caption, this.#box);
  }

  draw(points, from, to) {
    this.#points = points.filter(([time]) => time >= from - 1500);
    this.#range = [from, to];
    const size = { width: this.#box.clientWidth, height: this.#box.clientHeight };
    this.#plot ??= new uPlot({ ...size, ...this.#options() }, [], this.#box);
    if (size.width !== this.#plot.width || size.height !== this.#plot.height) this.#plot.setSize(size);
    // Idle is stacked on active. The last line is drawn on top, so the first goes last.
    const columns = this.#kind.lines.map(({ field, on }) =>
      this.#points.map((point) => (on ? point[field] + point[on] : point[field])),
    );
    this.#plot.setData([this.#points.map(([time]) => time), ...columns.reverse()]);
    this.#read();
  }

  /** Frees the canvas of a chart that is out of view. */
  erase() {
    this.#plot?.destroy();
    this.#plot = undefined;
  }

  /** Shows the values under the pointer, or else the newest. */
  #read() {
    const pointed = this.#points[this.#plot?.cursor.idx];
    const point = pointed ?? this.#points.at(-1);
    this.#title.textContent = pointed ? clockTime(pointed[0]) : this.#kind.title;
    for (const [index, { field }] of this.#kind.lines.entries()) {
      this.#readings[index].textContent = point?.[field] == null ? '–' : this.#kind.format(point[field]);
    }
  }

  #options() {
    const { lines, format, steps } = this.#kind;
    const axis = {
      stroke: () => colour('soft'),
      font: `11px ${getComputedStyle(document.body).fontFamily}`,
      ticks: { show: false },
      gap: 4,
    };
    const series = lines.toReversed().map(({ name, filled, dash }) => ({
      stroke: () => colour(name),
      fill: filled ? () => translucent(name) : undefined,
      width: 1.5,
      dash,
      // A second with borrows between two without would otherwise draw nothing.
      points: { show: false, size: 4, fill: () => colour(name), filter: (plot, index) => lonePoints(plot.data[index]) },
    }));
    return {
      ms: 1,
      padding: [8, 2, 0, 0],
      legend: { show: false },
      cursor: { y: false, drag: { x: false }, points: { show: false }, sync: { key: 'all' } },
      scales: { x: { range: () => this.#range }, y: { range: (_plot, _least, most) => [0, Math.max(most * 1.08, 1)] } },
      series: [{}, ...series],
      bands: lines.some(({ on }) => on) ? [{ series: [2, 3] }] : [],
      axes: [
        {
          ...axis,
          size: 22,
          gap: 7,
          space: 64,
          incrs: [10, 15, 20, 30, 60, 120, 300].map((seconds) => seconds * 1000),
          grid: { show: false },
          values: (plot, times) =>
            times.map((time) => (plot.valToPos(time, 'x') > plot.width - AXIS_WIDTH - 28 ? '' : clockTime(time))),
        },
        {
          ...axis,
          size: AXIS_WIDTH,
          space: 22,
          incrs: steps,
          grid: { stroke: () => colour('grid'), width: 1 },
          values: (_plot, values) => values.map(format),
        },
      ],
      hooks: { setCursor: [() => this.#read()] },
    };
  }
}

function lonePoints(values) {
  return [...values.keys()].filter((at) => values[at] != null && values[at - 1] == null && values[at + 1] == null);
}

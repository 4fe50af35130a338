// Asks the process for its figures each second. Whatever it sends is shown through textContent alone.

const POLL_MS = 1000;
const PATIENCE_MS = 4000;
const MOST_POINTS = 300;
const FILTER_FROM = 5;
const STATES = {
  up: ['Up', 'good'],
  down: ['Down', 'bad'],
  aside: ['Set aside', 'warn'],
  untried: ['Not connected yet', 'plain'],
};
const EVENT_TONES = { up: 'good', restored: 'good', limit: 'good', down: 'bad', callFailed: 'bad', timeout: 'bad' };

const byId = (id) => document.getElementById(id);
const fromTemplate = (id) => byId(id).content.firstElementChild.cloneNode(true);
const plural = (count, noun) => `${amount(count)} ${noun}${count === 1 ? '' : 's'}`;
const placeOf = ({ pool, node }) => (node === undefined ? pool : `${pool} at ${node}`);

/** Leaves unchanged text alone, so that a selection in it survives. */
function fill(root, texts) {
  for (const [name, text] of Object.entries(texts)) {
    const target = root.querySelector(`.${name}`);
    if (target.textContent !== text) target.textContent = text;
  }
}

const panels = new Map();
const cards = new Map();
let latest;
let spanMs = 60_000;
let wake = () => {};

const sight = new IntersectionObserver(
  (changes) => {
    for (const { target, isIntersecting } of changes) panels.get(Number(target.dataset.id))?.setInView(isIntersecting);
    wake();
  },
  { rootMargin: '600px' },
);

/** A service or a node. Only those in view have history and canvases, so a thousand services stay cheap. */
class Panel {
  root = fromTemplate('panel');
  inView = false;
  /** The number of the first point that it lacks. */
  next = 0;
  #points = [];
  #charts;

  static of(id, isNode) {
    if (!panels.has(id)) panels.set(id, new Panel(id, isNode));
    return panels.get(id);
  }

  constructor(id, isNode) {
    this.#charts = Chart.all(this.root.querySelector('.charts'), isNode);
    this.root.dataset.id = id;
    sight.observe(this.root);
  }

  show({ name, state, lazy, address, rate, timeouts, failedCalls }) {
    const [label, tone] = STATES[state];
    const totals = [`${plural(rate, failedCalls === undefined ? 'borrow' : 'call')}/s`, plural(timeouts, 'time-out')];
    if (failedCalls !== undefined) totals.push(plural(failedCalls, 'failed call'));
    fill(this.root, {
      name,
      state: label,
      note: [address, lazy && 'lazy'].filter(Boolean).join(' · '),
      totals: totals.join(' · '),
    });
    this.root.querySelector('.state').dataset.tone = tone;
  }

  extend(points, next) {
    this.#points = [...this.#points, ...points].slice(-MOST_POINTS);
    this.next = next;
    this.draw();
  }

  draw() {
    const to = this.#points.at(-1)?.[0];
    if (this.inView && to !== undefined) for (const chart of this.#charts) chart.draw(this.#points, to - spanMs, to);
  }

  setInView(inView) {
    this.inView = inView;
    if (!inView) for (const chart of this.#charts) chart.erase();
  }

  remove() {
    this.setInView(false);
    sight.unobserve(this.root);
    this.root.remove();
    panels.delete(Number(this.root.dataset.id));
  }
}

function showService(service, alerted) {
  const panel = Panel.of(service.id);
  if (!cards.has(service.id)) {
    const made = byId('services').appendChild(fromTemplate('service'));
    made.prepend(panel.root);
    made.querySelector('details').open = !matchMedia('(max-width: 720px)').matches;
    cards.set(service.id, made);
  }
  const card = cards.get(service.id);
  panel.show(service);
  card.hidden = !service.name.toLowerCase().includes(byId('filter').value.trim().toLowerCase());
  // In a long list, trouble comes first.
  card.style.order = latest.services.length >= FILTER_FROM && alerted.has(service.name) ? -1 : 0;
  const ailing = service.nodes.filter(({ state }) => state === 'down' || state === 'aside').length;
  card.querySelector('details').hidden = service.nodes.length === 0;
  card.querySelector('summary').textContent =
    plural(service.nodes.length, 'node') + (ailing ? `, ${ailing} out of use` : '');
  for (const node of service.nodes) {
    const own = Panel.of(node.id, true);
    if (!own.root.isConnected) card.querySelector('.nodes').append(own.root);
    own.show(node);
  }
}

function showList(id, template, rows) {
  const list = byId(id);
  while (list.children.length > rows.length) list.lastChild.remove();
  for (const [index, { tone, ...texts }] of rows.entries()) {
    const item = list.children[index] ?? list.appendChild(fromTemplate(template));
    item.dataset.tone = tone;
    fill(item, texts);
  }
}

function showVerdict(text, tone) {
  if (byId('verdict').textContent !== text) byId('verdict').textContent = text;
  byId('verdict').dataset.tone = tone;
  document.title = tone === 'good' ? 'millpond' : `${text} · millpond`;
}

function show() {
  const { services, alerts, events } = latest;
  const present = new Set(services.flatMap(({ id, nodes }) => [id, ...nodes.map((node) => node.id)]));
  for (const [id, panel] of panels) if (!present.has(id)) panel.remove();
  const alerted = new Set(alerts.map(({ pool }) => pool));
  for (const service of services) showService(service, alerted);
  byId('filter').hidden = services.length < FILTER_FROM;
  const told = (at, subject) => ({ when: clockTime(at), place: placeOf(subject) });
  showList(
    'alerts',
    'alert',
    alerts.map((alert) => ({ ...told(alert.firedAt, alert), text: alert.message, hint: alert.hint, tone: 'bad' })),
  );
  showList(
    'events',
    'event',
    events.map((event) => ({
      ...told(event.at, event),
      text: event.text,
      times: event.times > 1 ? `×${amount(event.times)}` : '',
      tone: EVENT_TONES[event.type] ?? 'warn',
    })),
  );
  const down = services.filter(({ state }) => state === 'down').length;
  if (down > 0) showVerdict(`${down} of ${services.length} down`, 'bad');
  else if (alerts.length > 0) showVerdict(plural(alerts.length, 'alert'), 'warn');
  else showVerdict('Healthy', 'good');
}

async function poll() {
  const url = new URL(`${location.pathname.replace(/\/$/, '')}/live`.replace(/^\/+/, '/'), location.origin);
  const wanted = [...panels].filter(([, panel]) => panel.inView).map(([id, { next }]) => `${id}:${next}`);
  url.searchParams.set('history', wanted.join());
  const response = await fetch(url, { signal: AbortSignal.timeout(PATIENCE_MS) });
  if (!response.ok) throw new Error(`status ${response.status}`);
  return response.json();
}

function receive(report) {
  if (report.run !== latest?.run) {
    for (const panel of panels.values()) panel.remove();
    cards.clear();
    byId('services').replaceChildren();
    report.history = [];
  }
  latest = report;
  show();
  for (const { id, points } of report.history) panels.get(id)?.extend(points, report.next);
}

function showLoss() {
  const last = latest ? ` These figures are from ${clockTime(latest.time)}.` : '';
  byId('lost').textContent = `Lost contact with the process.${last} Still trying.`;
  showVerdict('No contact', 'bad');
}

async function run() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = resolve));
    const report = await poll().catch(() => undefined);
    byId('lost').hidden = report !== undefined;
    if (report === undefined) showLoss();
    else receive(report);
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
  }
}

function redraw() {
  for (const panel of panels.values()) panel.draw();
}

for (const button of byId('span').children) {
  button.addEventListener('click', () => {
    spanMs = button.dataset.seconds * 1000;
    for (const other of byId('span').children) other.ariaPressed = String(other === button);
    redraw();
  });
}
byId('filter').addEventListener('input', () => wake());
addEventListener('resize', redraw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
void run();

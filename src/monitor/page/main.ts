// Asks the process for a report each second, and ties the parts of the page together.
import type { EventLine, Incident, Report } from '../http/report.js';
import { Archive, isReport } from './archive.js';
import { Board } from './board.js';
import { find, setText } from './dom.js';
import { dateTime } from './format.js';
import { eventTexts, incidentTexts, List } from './lists.js';
import { inView } from './panel.js';
import { timeline } from './timeline.js';
import { showVerdict, verdictOn } from './verdict.js';

const POLL_MS = 1000;
const PATIENCE_MS = 4000;
/** Each request also asks for the past of this many cards out of view, so that they have one if contact is lost. */
const MOST_PREFETCHED = 25;

const archive = new Archive();
const board = new Board();
const incidents = new List<Incident>('incident', incidentTexts, goTo);
const events = new List<EventLine>('event', eventTexts, goTo);
const filterBox = find<HTMLInputElement>('#filter');
const spanButtons = [...document.querySelectorAll<HTMLElement>('#span button')];
const tabs = [...document.querySelectorAll<HTMLElement>('nav button')];
let pollNow = (): void => {};

function applyFilter(): void {
  const typed = filterBox.value.trim();
  const wanted = typed.normalize().toLowerCase();
  const matches = (text: string | undefined): boolean => text?.normalize().toLowerCase().includes(wanted) ?? false;
  const noMatch = (what: string): string => typed && `No ${what} matches “${typed}”.`;
  const since = archive.latest ? `No incident since ${dateTime(archive.latest.startedAt)}.` : '';
  setText(find('#services > .empty'), board.filter(matches) === 0 ? noMatch('service') : '');
  incidents.filter(matches, noMatch('incident') || since);
  events.filter(matches, noMatch('event'));
}

/** On a narrow screen, the services, the incidents and the events take turns. */
function showTab(name: string | undefined): void {
  if (document.body.dataset.tab !== name) scrollTo(0, 0);
  document.body.dataset.tab = name;
  for (const tab of tabs) tab.ariaPressed = String(tab.dataset.tab === name);
}

function reveal(pool: string | undefined, node?: string): void {
  const card = board.cards.get(pool ?? '');
  if (card?.root.hidden) {
    filterBox.value = '';
    applyFilter();
  }
  if (card !== undefined) showTab('services');
  card?.reveal(node);
}

/** Leads to a line's card and, unless it is an open incident, to its moment. */
function goTo({ id, pool, node, from, at = from }: Incident | EventLine): void {
  reveal(pool, node);
  timeline.pin(archive.incidents.some((known) => known.id === id && known.to === undefined) ? undefined : at);
}

let drawnSpanMs = timeline.spanMs;

function showTimeline(): void {
  const { pinned, spanMs } = timeline;
  for (const button of spanButtons) button.ariaPressed = String(Number(button.dataset.ms) === spanMs);
  find('#past').hidden = pinned === undefined;
  if (pinned !== undefined) setText(find('#past span'), `Showing ${dateTime(pinned)}`);
  for (const panel of inView) panel[spanMs === drawnSpanMs ? 'read' : 'draw']();
  drawnSpanMs = spanMs;
}

function show(report: Report): void {
  archive.add(report);
  timeline.advance(report.time);
  const open = archive.incidents.filter(({ to }) => to === undefined).length;
  board.update(report.services, archive.incidents);
  incidents.show(archive.incidents);
  events.show(archive.events);
  for (const badge of document.querySelectorAll<HTMLElement>('.open-count'))
    setText(badge, open > 0 ? `${open} open` : '');
  showVerdict(verdictOn(report.services, open));
  applyFilter();
  showTimeline();
}

function showLoss(what: string): void {
  const last = archive.latest ? ` All figures are from ${dateTime(archive.latest.time)}.` : '';
  setText(find('#lost'), `${what}${last} Still trying.`);
  showVerdict({ text: 'No contact', tone: 'bad' });
}

function reportUrl(): URL {
  const url = new URL(`${location.pathname.replace(/\/$/, '')}/live`.replace(/^\/+/, '/'), location.origin);
  const lacking = [...board.cards.values()].map(({ panel }) => panel).filter(({ history }) => !history.complete);
  const wanted = [...inView, ...lacking.slice(0, MOST_PREFETCHED)].filter(({ history }) => !history.complete);
  url.searchParams.set('from', String(archive.latest?.next ?? 0));
  url.searchParams.set('whole', wanted.map(({ history }) => history.id).join());
  return url;
}

/** Never rejects, so that no answer can stop the page. */
async function poll(): Promise<void> {
  let trouble = 'Lost contact with the process.';
  try {
    const response = await fetch(reportUrl(), { signal: AbortSignal.timeout(PATIENCE_MS) });
    trouble = `Lost contact with the process: something else answers, with status ${response.status}.`;
    const answer: unknown = await response.json();
    if (!isReport(answer)) return showLoss(trouble);
    show(answer);
    setText(find('#lost'), '');
  } catch {
    showLoss(trouble);
  }
}

async function run(): Promise<never> {
  for (;;) {
    const woken = new Promise<void>((resolve) => (pollNow = resolve));
    await poll();
    await Promise.race([woken, new Promise((resolve) => setTimeout(resolve, POLL_MS))]);
  }
}

function redraw(): void {
  for (const panel of inView) panel.draw();
}

timeline.onChange = showTimeline;
for (const button of spanButtons) button.addEventListener('click', () => timeline.setSpan(Number(button.dataset.ms)));
for (const tab of tabs) tab.addEventListener('click', () => showTab(tab.dataset.tab));
find('#verdict').addEventListener('click', () => reveal(board.worst?.service.name));
find('#past button').addEventListener('click', () => timeline.pin(undefined));
filterBox.addEventListener('input', applyFilter);
addEventListener('keydown', ({ key }) => key === 'Escape' && timeline.pin(undefined));
addEventListener('viewchange', () => [...inView].some(({ history }) => !history.complete) && pollNow());
addEventListener('resize', redraw);
matchMedia('(prefers-color-scheme: dark)').addEventListener('change', redraw);
void run();

import type { EventLine, Incident } from '../http/report.js';
import { arrange, fill, find, fromTemplate, reconcile, setText } from './dom.js';
import { amount, dateTime, lasting, period } from './format.js';
import { timeline } from './timeline.js';

export function incidentTexts({ title, text, hint = '', diagnosis = '', from, to }: Incident): Record<string, string> {
  const when = to === undefined ? `Since ${dateTime(from)}` : period(from, to);
  const badge = `${to === undefined ? 'Open' : 'Over'} · ${lasting((to ?? timeline.now) - from)}`;
  return { title, text, hint, diagnosis, when, badge };
}

export function eventTexts({ text, from, to, times }: EventLine): Record<string, string> {
  return { text, when: period(from, to), times: times > 1 ? `×${amount(times)}` : '' };
}

/** The incidents or the events. Each line leads to its service's card. */
export class List<Entry extends Incident | EventLine> {
  readonly #name: string;
  readonly #textsOf: (entry: Entry) => Record<string, string>;
  readonly #onChoose: (entry: Entry) => void;
  readonly #items = new Map<string, HTMLElement>();

  constructor(name: string, textsOf: (entry: Entry) => Record<string, string>, onChoose: (entry: Entry) => void) {
    this.#name = name;
    this.#textsOf = textsOf;
    this.#onChoose = onChoose;
  }

  show(entries: readonly Entry[]): void {
    const pairs = reconcile(
      this.#items,
      entries,
      ({ id }) => id,
      (entry) => this.#create(entry),
    );
    // An open incident's text changes each second. Its box may grow, but does not shrink back and shake the list.
    const heights = pairs.map(([{ to }, item]) => (to === undefined ? item.offsetHeight : 0));
    for (const [index, [entry, item]] of pairs.entries()) {
      item.style.minHeight = `${heights[index]}px`;
      item.classList.toggle('open', entry.to === undefined);
      fill(item, this.#textsOf(entry));
    }
    arrange(find(`#${this.#name}s ul`), [...this.#items.values()]);
  }

  /** `none` is said in place of a list that has nothing to show. */
  filter(matches: (text: string) => boolean, none: string): void {
    const items = [...this.#items.values()];
    for (const item of items) item.hidden = !matches(item.textContent);
    setText(find(`#${this.#name}s .empty`), items.every(({ hidden }) => hidden) ? none : '');
  }

  #create(entry: Entry): HTMLElement {
    const { pool = 'This process', node, tone } = entry;
    const item = fromTemplate(this.#name);
    item.dataset.tone = tone;
    fill(item, { place: node === undefined ? pool : `${pool} at ${node}` });
    // A click that ends a selection is for copying, and leads nowhere.
    item.addEventListener('click', ({ target }) => {
      if (target instanceof HTMLButtonElement || getSelection()?.isCollapsed) this.#onChoose(entry);
    });
    return item;
  }
}

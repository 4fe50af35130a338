import type { Incident, ServiceReport } from '../http/report.js';
import { Card } from './card.js';
import { arrange, find, reconcile } from './dom.js';

/** Cards keep their places for this long after the reader last pointed at, touched or typed in one. */
const HOLD_MS = 4000;
/** With few services and nodes, there is room to list the nodes from the start. */
const FEW = 6;

/** The cards, worst first. */
export class Board {
  readonly cards = new Map<string, Card>();
  readonly #root = find('#cards');
  /** As they stand on the screen. */
  #shown: Card[] = [];
  #touchedAt = -Infinity;

  constructor() {
    for (const type of ['pointermove', 'pointerdown', 'keydown'])
      this.#root.addEventListener(type, () => (this.#touchedAt = performance.now()));
  }

  /** The card that most needs a look. */
  get worst(): Card | undefined {
    return this.#ranked()[0];
  }

  update(services: readonly ServiceReport[], incidents: readonly Incident[]): void {
    const isRoomy = services.length <= FEW && matchMedia('(min-width: 720px)').matches;
    const create = (service: ServiceReport): Card => new Card(service, isRoomy && service.nodes.length <= FEW);
    const pairs = reconcile(
      this.cards,
      services,
      ({ name }) => name,
      create,
      (card) => card.destroy(),
    );
    for (const [service, card] of pairs)
      card.update(
        service,
        incidents.filter(({ pool = service.name }) => pool === service.name),
      );
    const isHeld = performance.now() - this.#touchedAt < HOLD_MS;
    const order = isHeld ? [...new Set([...this.#shown, ...this.cards.values()])] : this.#ranked();
    this.#show(order.filter((card) => this.cards.get(card.service.name) === card));
  }

  /** Returns how many cards are left in sight. */
  filter(matches: (text: string | undefined) => boolean): number {
    for (const card of this.cards.values()) card.filter(matches);
    return this.#shown.filter(({ root }) => !root.hidden).length;
  }

  #ranked(): Card[] {
    return [...this.cards.values()].sort((a, b) => a.rank - b.rank);
  }

  /** A reader who has scrolled down keeps the card that they were looking at in the same place. */
  #show(cards: Card[]): void {
    if (cards.length === this.#shown.length && cards.every((card, index) => card === this.#shown[index])) return;
    const anchor = scrollY > 0 ? this.#shown.find(({ root }) => root.getBoundingClientRect().top > 0)?.root : undefined;
    const top = anchor?.getBoundingClientRect().top ?? 0;
    this.#shown = cards;
    arrange(
      this.#root,
      cards.map(({ root }) => root),
    );
    if (anchor?.isConnected) scrollBy(0, anchor.getBoundingClientRect().top - top);
  }
}

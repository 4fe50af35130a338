import type { Incident, NodeReport, ServiceReport, Tone } from '../http/report.js';
import { type ServiceState, STATES } from '../states.js';
import { arrange, fill, find, fromTemplate, reconcile } from './dom.js';
import { capital, plural } from './format.js';
import { Panel } from './panel.js';
import { timeline } from './timeline.js';

export const TONES: Record<ServiceState | NodeReport['state'], Tone> = {
  down: 'bad',
  failing: 'bad',
  degraded: 'warn',
  setAside: 'warn',
  starting: 'plain',
  closed: 'plain',
  well: 'good',
};

/** A service that has just recovered keeps its place ahead of the others for this long, in case it relapses. */
const CONVALESCENCE_MS = 60_000;

/** One service. */
export class Card {
  readonly root = fromTemplate('card');
  readonly panel: Panel;
  service: ServiceReport;
  readonly #list = find<HTMLDetailsElement>('.nodes', this.root);
  readonly #nodes = new Map<string, { root: HTMLElement; panel: Panel }>();
  #troubledAt = -Infinity;

  constructor(service: ServiceReport, showsNodes: boolean) {
    this.service = service;
    this.panel = new Panel(this.root, service.name, service.unit);
    this.#list.open = showsNodes;
  }

  /** Lower comes first. */
  get rank(): number {
    return STATES.indexOf(this.service.state) * 2 + Number(timeline.now - this.#troubledAt > CONVALESCENCE_MS);
  }

  /** `incidents` are its own, and the process's. */
  update(service: ServiceReport, incidents: readonly Incident[]): void {
    const { name, state, reason, address, lazy } = (this.service = service);
    const open = incidents.filter(({ to }) => to === undefined).length;
    if (TONES[state] === 'bad' || state === 'degraded' || open > 0) this.#troubledAt = timeline.now;
    // Alerts count over a longer window than the state does, so they outlast the trouble.
    const why = state === 'well' && open > 0 ? `Recovered; ${plural(open, 'alert')} still open` : capital(reason);
    const note = [address, lazy && 'lazy'].filter(Boolean).join(' · ');
    fill(this.root, { name, state: capital(state), reason: why, note });
    this.root.dataset.tone = TONES[state];
    find('.reason', this.root).title = why;
    this.panel.update(service, incidents);
    if (service.nodes.length + this.#nodes.size > 0) this.#updateNodes(service, incidents);
  }

  /** Hides it unless its name, its state or a node's address holds the text. */
  filter(matches: (text: string | undefined) => boolean): void {
    const { name, state, address } = this.service;
    const isWhole = [name, state, address].some(matches);
    for (const [node, { root }] of this.#nodes) root.hidden = !isWhole && !matches(node);
    this.root.hidden = !isWhole && ![...this.#nodes.keys()].some(matches);
    if (!isWhole && !this.root.hidden) this.#list.open = true;
  }

  reveal(node?: string): void {
    if (node !== undefined) this.#list.open = true;
    this.root.scrollIntoView();
    find('.charts', this.root).focus({ preventScroll: true });
    this.root.animate({ outlineColor: ['var(--active)', 'transparent'] }, 1500);
  }

  destroy(): void {
    for (const { panel } of [this, ...this.#nodes.values()]) panel.destroy();
  }

  #updateNodes({ nodes, unit }: ServiceReport, incidents: readonly Incident[]): void {
    const ailing = nodes.filter(({ state }) => state !== 'well');
    this.#list.hidden = nodes.length === 0;
    fill(this.#list, {
      count: plural(nodes.length, 'node') + (ailing.length > 0 ? `, ${ailing.length} out of use` : ''),
    });
    const create = ({ name }: NodeReport): { root: HTMLElement; panel: Panel } => {
      const root = fromTemplate('node');
      return { root, panel: new Panel(root, name, unit) };
    };
    const rows = reconcile(
      this.#nodes,
      [...new Set([...ailing, ...nodes])],
      ({ name }) => name,
      create,
      ({ panel }) => panel.destroy(),
    );
    for (const [node, { root, panel }] of rows) {
      fill(root, { name: node.name, state: node.state === 'setAside' ? 'Set aside' : capital(node.state) });
      root.dataset.tone = TONES[node.state];
      panel.update(
        node,
        incidents.filter((incident) => incident.pool === undefined || incident.node === node.name),
      );
    }
    arrange(
      find('.rows', this.root),
      rows.map(([, { root }]) => root),
    );
  }
}

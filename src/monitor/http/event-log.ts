import type { PoolEvent } from '../../base/events.js';
import { Journal } from '../journal.js';
import type { ServiceState, ServiceStatus } from '../types.js';
import { isChange, repeatKey, tell } from '../words.js';
import type { EventLine, Tone } from './report.js';

const MOST_LINES = 200;
/** A repeat within this time is counted on the line that is already there. */
const FOLD_MS = 10_000;

/** Any other is a warning. */
const TONES: Partial<Record<PoolEvent['type'] | ServiceState, Tone>> = {
  up: 'good',
  restored: 'good',
  well: 'good',
  limit: 'plain',
  starting: 'plain',
  closed: 'plain',
  down: 'bad',
  failing: 'bad',
  callFailed: 'bad',
  timeout: 'bad',
};

type News = Pick<EventLine, 'pool' | 'node' | 'tone' | 'text'>;

/** The page's list of events, with repeats folded. */
export class EventLog {
  readonly #journal = new Journal<EventLine>(MOST_LINES);
  readonly #foldable = new Map<string, EventLine>();
  #ids = 0;

  note(event: PoolEvent): void {
    const { pool, node, type } = event;
    const key = repeatKey(event);
    const text = tell(event);
    const line = this.#foldable.get(key);
    if (line !== undefined && Date.now() - line.to < FOLD_MS) {
      Object.assign(line, { text, to: Date.now(), times: line.times + 1 });
    } else {
      const added = this.add({ pool, node, tone: TONES[type] ?? 'warn', text });
      if (!isChange(event)) this.#foldable.set(key, added);
    }
  }

  noteStatus(pool: string, { state, reason }: ServiceStatus): void {
    this.add({ pool, tone: TONES[state] ?? 'warn', text: state === 'well' ? 'now well' : `now ${state}: ${reason}` });
  }

  add(news: News): EventLine {
    const line = { id: String(this.#ids++), ...news, from: Date.now(), to: Date.now(), times: 1 };
    const evicted = this.#journal.add(line);
    for (const [key, known] of this.#foldable) if (known === evicted) this.#foldable.delete(key);
    return line;
  }

  /** Newest first. */
  lines(): EventLine[] {
    return this.#journal.all().reverse();
  }
}

import type { PoolEvent } from '../base/events.js';
import { now } from '../base/time.js';
import type { Part } from './scene.js';
import { count, log, nameOf, placeOf, repeatKey, tell } from './words.js';

/** Repeats of an event are counted for this long, then told in one line. */
const FOLD_MS = 5000;

interface Fold {
  since: number;
  repeats: number;
  last: PoolEvent;
}

/** Writes each pool's figures when they change, and whatever goes wrong, to standard error. */
export function consoleMonitor(): Part {
  const shown = new Map<string, string>();
  const folds = new Map<string, Fold>();
  const down = new Set<string>();

  function flush(olderThan: number): void {
    const due = [...folds].filter(([, { since }]) => since <= olderThan);
    for (const [key, fold] of due) {
      folds.delete(key);
      if (fold.repeats === 0) continue;
      log(`${placeOf(fold.last)}: ${tell(fold.last)} (${count(fold.repeats, 'more time')})`);
      folds.set(key, { ...fold, since: now(), repeats: 0 });
    }
  }

  return {
    onTick(stats) {
      for (const { name, idle, active, waiting } of stats) {
        const line = `idle ${idle}, active ${active}, waiting ${waiting}`;
        if (shown.get(name) !== line) log(`${nameOf(name)}: ${line}`);
        shown.set(name, line);
      }
      flush(now() - FOLD_MS);
    },

    onEvent(event) {
      const { type } = event;
      if (type === 'down') {
        down.add(placeOf(event));
        folds.delete(repeatKey({ ...event, type: 'connectFailed' }));
      }
      if (type === 'up') down.delete(placeOf(event));
      // The line that says "down" has the cause, and stands for all the attempts that follow.
      if (type === 'connectFailed' && down.has(placeOf(event))) return;
      const key = repeatKey(event);
      const fold = folds.get(key);
      if (fold !== undefined) return void Object.assign(fold, { repeats: fold.repeats + 1, last: event });
      const words = tell(event);
      if (words === undefined) return;
      log(`${placeOf(event)}: ${words}`);
      // A change of state is never folded, or the last line could say the opposite of the truth.
      if (!['down', 'up', 'setAside', 'restored'].includes(type))
        folds.set(key, { since: now(), repeats: 0, last: event });
    },

    close: () => flush(Infinity),
  };
}

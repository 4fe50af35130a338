import type { PoolEvent } from '../base/events.js';
import { now } from '../base/time.js';
import type { BuiltInMonitor, MonitorContext } from './context.js';
import type { Level } from './log.js';
import { codeOf, count, isChange, isRoutine, nameOf, placeOf, repeatKey, tell } from './words.js';

/** Repeats of an event are counted for this long, then told in one line. */
const FOLD_MS = 5000;
/** Any other event is a warning. */
const LEVELS: Partial<Record<PoolEvent['type'], Level>> = {
  down: 'error',
  up: 'info',
  restored: 'info',
  limit: 'info',
};

interface Fold {
  since: number;
  repeats: number;
  last: PoolEvent;
}

/** An event as a log record. The error itself stays out, since a user's own may hold a password. */
function fieldsOf(event: PoolEvent): object {
  const { type, pool, node } = event;
  const code = codeOf('error' in event ? event.error : 'cause' in event ? event.cause : undefined);
  return {
    event: type,
    pool,
    ...(node !== undefined && { node }),
    ...(type === 'callFailed' && { method: event.method }),
    ...(code !== undefined && { code }),
  };
}

/** Logs each pool's figures when they change, and whatever goes wrong. */
export function consoleMonitor(context: MonitorContext): BuiltInMonitor {
  const { log } = context;
  const shown = new WeakMap<object, string>();
  const folds = new Map<string, Fold>();
  /** Each service's nodes that are down. A plain pool is its own, nameless node. */
  const down = new WeakMap<object, Set<string | undefined>>();

  function write(event: PoolEvent, repeats = 0): void {
    const words = tell(event, true);
    const level = LEVELS[event.type] ?? 'warn';
    if (repeats === 0) log[level](fieldsOf(event), `${placeOf(event)}: ${words}`);
    else log[level]({ ...fieldsOf(event), repeats }, `${placeOf(event)}: ${words} (${count(repeats, 'more time')})`);
  }

  function flush(olderThan: number): void {
    const due = [...folds].filter(([, { since }]) => since <= olderThan);
    for (const [key, fold] of due) {
      folds.delete(key);
      if (fold.repeats === 0) continue;
      write(fold.last, fold.repeats);
      folds.set(key, { ...fold, since: now(), repeats: 0 });
    }
  }

  return {
    onAdd: (service) => down.set(service, new Set()),

    onTick() {
      for (const service of context.services) {
        const { name: pool, idle, active, waiting } = service.activity.stats;
        const line = `${nameOf(pool)}: idle ${idle}, active ${active}, waiting ${waiting}`;
        if (shown.get(service) !== line) log.info({ event: 'stats', pool, idle, active, waiting }, line);
        shown.set(service, line);
      }
      flush(now() - FOLD_MS);
    },

    onEvent(event, service) {
      const { type, node } = event;
      if (isRoutine(event)) return;
      if (type === 'down') {
        down.get(service)?.add(node);
        folds.delete(repeatKey({ ...event, type: 'connectFailed' }));
      }
      if (type === 'up') down.get(service)?.delete(node);
      // The line that says "down" has the cause, and stands for all the attempts that follow.
      if (type === 'connectFailed' && down.get(service)?.has(node)) return;
      const key = repeatKey(event);
      const fold = folds.get(key);
      if (fold !== undefined) return void Object.assign(fold, { repeats: fold.repeats + 1, last: event });
      write(event);
      if (!isChange(event)) folds.set(key, { since: now(), repeats: 0, last: event });
    },

    close: () => flush(Infinity),
  };
}

import type { BuiltInMonitor, Guard, MonitorContext } from './context.js';
import type { Monitor } from './types.js';

/** Gives a user's own monitor the events, and the figures whenever they have changed. */
export function customMonitor(context: MonitorContext, monitor: Monitor, guard: Guard): BuiltInMonitor {
  let lastTold = '';
  return {
    onEvent: (event) => monitor.onEvent && void guard('onEvent', () => monitor.onEvent?.(event)),
    onTick() {
      if (monitor.onStats === undefined) return;
      const told = JSON.stringify(context.services.map(({ activity }) => activity.stats));
      // The figures are its own, to sort or keep as it likes.
      if (told !== lastTold) void guard('onStats', () => monitor.onStats?.(JSON.parse(told)));
      lastTold = told;
    },
    close: () => monitor.close?.(),
  };
}

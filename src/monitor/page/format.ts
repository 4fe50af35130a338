const compact = new Intl.NumberFormat('en', { notation: 'compact', maximumFractionDigits: 1 });
const clock = new Intl.DateTimeFormat([], { timeStyle: 'medium', hourCycle: 'h23' });
const day = new Intl.DateTimeFormat([], { day: 'numeric', month: 'short' });

/** A rate that is above zero never reads as 0. */
export function amount(value: number): string {
  return value < 10_000 ? String(value > 0 ? Math.max(Math.round(value), 1) : 0) : compact.format(value);
}

export function plural(count: number, noun: string): string {
  return `${amount(count)} ${noun}${amount(count) === '1' ? '' : 's'}`;
}

export function millis(ms: number): string {
  if (ms === 0) return '0';
  return ms < 995 ? `${Number(ms.toPrecision(2))} ms` : `${Number((ms / 1000).toPrecision(2))} s`;
}

export function lasting(ms: number): string {
  const seconds = Math.round(ms / 1000);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export const clockTime = (time: number): string => clock.format(time);

export const dateTime = (time: number): string => `${day.format(time)}, ${clockTime(time)}`;

/** The end's date is left out when it is the start's. */
export function period(from: number, to: number): string {
  if (dateTime(from) === dateTime(to)) return dateTime(from);
  return `${dateTime(from)} – ${day.format(from) === day.format(to) ? clockTime(to) : dateTime(to)}`;
}

export const capital = (word: string): string => word.charAt(0).toUpperCase() + word.slice(1);

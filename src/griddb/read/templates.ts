// What the `tql` and `sql` tags share.
import type { Int64 } from '../../rows/int64.js';
import { ticksOf } from '../../rows/timestamps.js';

/** Text in quotes, and comments. The group is the start of one that is never closed. */
const QUOTED = /'[^']*'|"[^"]*"|`[^`]*`|\[[^\]]*\]|--[^\n]*\n|\/\*[^]*?\*\/|(['"`[]|--|\/\*)/g;

/** The same length of text, with each comment as spaces and whatever is quoted as underscores. */
export function masked(text: string): string {
  return `${text}\n`.replace(QUOTED, (part) => (/^[-/]/.test(part) ? ' ' : '_').repeat(part.length)).slice(0, -1);
}

/** Whether the server would take text as it is meant. */
export function isSendable(text: string): boolean {
  return !text.includes('\0') && (text as string & { isWellFormed(): boolean }).isWellFormed();
}

/** A time in the coarsest unit that keeps all its digits. */
export function exactTicks(time: Date, invalid: (why: string) => Error): { ticks: Int64; precision: 3 | 6 | 9 } {
  const year = time.getUTCFullYear();
  if (!(year >= 1970 && year <= 9999)) throw invalid('a Date must be valid, and in the years 1970 to 9999');
  const precision = ([3, 6] as const).find((digits) => ticksOf(time, digits) !== undefined) ?? 9;
  return { ticks: ticksOf(time, precision) as Int64, precision };
}

function endsInsideQuotes(text: string): boolean {
  for (const [, unclosed] of text.matchAll(QUOTED)) if (unclosed !== undefined) return true;
  return false;
}

/** A template's texts are the same object at each call, so they are checked once. */
const checked = new WeakMap<TemplateStringsArray, readonly string[]>();

/** The texts around a template's values, none of which may stand where its own quotes would end what they should begin. */
export function checkTemplate(texts: TemplateStringsArray, invalid: (why: string) => Error): readonly string[] {
  if (!Array.isArray(texts?.raw)) throw invalid('it is a tag, to be written right before a template');
  let wholes = checked.get(texts);
  if (wholes !== undefined) return wholes;
  wholes = texts.map((text, index) => {
    const isLast = index === texts.length - 1;
    if (text === undefined) throw invalid('the template has a bad escape');
    // The new line ends a last comment, in case this template is included in another.
    const whole = isLast && text.includes('--') ? `${text}\n` : text;
    if (!endsInsideQuotes(whole)) return whole;
    if (isLast) throw invalid('a quote or a comment is not closed');
    throw invalid(`value ${index + 1} stands inside quotes or a comment; values are quoted for you`);
  });
  if (Object.isFrozen(texts)) checked.set(texts, wholes);
  return wholes;
}

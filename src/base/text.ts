import leven from 'leven';

const LONGEST_QUOTE = 120;

/** Users' text for a message: quoted, on one line, and cut if very long. */
export function quote(text: string): string {
  return JSON.stringify(text.length > LONGEST_QUOTE ? `${text.slice(0, LONGEST_QUOTE)}…` : text);
}

/** Names a value's kind without showing it, since it may be a secret. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return 'a list';
  if (value === '') return 'empty text';
  if (typeof value === 'string') return 'text';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

/** `; did you mean "x"?` for the known name nearest to a wrong one, or nothing if none is known. */
export function suggest(wrong: string, known: Iterable<string>): string {
  const typed = wrong.slice(0, LONGEST_QUOTE).toLowerCase();
  let best: string | undefined;
  let least = Infinity;
  for (const name of known) {
    const lower = name.toLowerCase();
    // A forgotten ending, as in `idleTimeout`, is as near as one typo.
    const distance = lower !== typed && lower.startsWith(typed) ? 1 : leven(typed, lower);
    if (distance < least) [best, least] = [name, distance];
  }
  return best === undefined ? '' : `; did you mean ${quote(best)}?`;
}

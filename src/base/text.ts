import leven from 'leven';

const LONGEST_QUOTE = 120;
const MOST_TYPOS = 3;

/** It holds a private key in PEM form, or is one's base64 alone: a DER sequence that opens with the version 0 or 1. */
export function hasPrivateKey(text: string): boolean {
  const opening = /^M[\w+/]{59}/.test(text) ? Buffer.from(text.slice(0, 12), 'base64').toString('hex') : '';
  return /^30([0-7].|81..|82....)02010[01]/.test(opening) || /PRIVATE KEY( BLOCK)?-----/.test(text);
}

/** Users' text for a message: quoted, on one line, cut if very long, and without what is plainly a secret. */
export function quote(text: string): string {
  if (hasPrivateKey(text)) return '(a private key)';
  const shown = text.slice(0, LONGEST_QUOTE * 10).replace(/:\/\/\S*@/, '://***@');
  return JSON.stringify(shown.length > LONGEST_QUOTE ? `${shown.slice(0, LONGEST_QUOTE)}…` : shown);
}

/** Names a value's kind without showing it, since it may be a secret. */
export function kindOf(value: unknown): string {
  if (value === null || value === undefined) return String(value);
  if (Array.isArray(value)) return 'a list';
  if (value === '') return 'empty text';
  if (typeof value === 'string') return 'text';
  return typeof value === 'object' ? 'an object' : `a ${typeof value}`;
}

const simplify = (name: string): string => name.slice(0, LONGEST_QUOTE).toLowerCase().replace(/[_-]/g, '');
const sortedLetters = (name: string): string => name.split('').toSorted().join('');

/** How many typos lie between two simplified names, or `Infinity` if one is not plausibly the other. */
function distance(typed: string, name: string): number {
  // However near in spelling, the other bound is never what was meant.
  if (/^(minmax|maxmin)$/.test(typed.slice(0, 3) + name.slice(0, 3))) return Infinity;
  const edits = leven(typed, name);
  if (edits === 0) return 0;
  const isSwap = edits === 2 && sortedLetters(typed) === sortedLetters(name);
  // A forgotten ending, as in `idleTimeout`, is as near as one typo.
  if (isSwap || (typed.length >= 3 && name.startsWith(typed))) return 1;
  if (edits <= MOST_TYPOS && edits * 3 <= Math.max(typed.length, name.length)) return edits;
  return typed.length >= 5 && name.includes(typed) ? MOST_TYPOS : Infinity;
}

/** The known name that a wrong one was most likely meant to be, if any is near. The earlier wins a tie. */
export function nearest(wrong: string, known: Iterable<string>): string | undefined {
  const typed = simplify(wrong);
  let best: string | undefined;
  let least = Infinity;
  for (const name of known) {
    const typos = distance(typed, simplify(name));
    if (typos < least) [best, least] = [name, typos];
  }
  return best;
}

/** `; did you mean "x"?` if a known name is near a wrong one, or else nothing. */
export function suggest(wrong: string, known: Iterable<string>): string {
  const best = nearest(wrong, known);
  return best === undefined ? '' : `; did you mean ${quote(best)}?`;
}

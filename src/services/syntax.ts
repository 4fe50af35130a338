import { Composer, type CST, type ErrorCode, Lexer, type LineCounter, type ParsedNode, Parser } from 'yaml';
import { MOST_DEPTH, TOO_DEEP } from './file.js';

const MOST_ERRORS = 10;
/** Beside its collections, the parser's stack holds the document and a scalar. */
const TALLEST_STACK = MOST_DEPTH + 3;

export const QUOTE_IT = 'put it in quotes';
export const TAG = `a value that begins with ! is a YAML tag; ${QUOTE_IT}`;
const UNCLEAR = `this is not YAML or JSON: check the indentation and brackets, or if a value holds punctuation, ${QUOTE_IT}`;

/** In our own words, because the parser's messages quote the file, and that may be a secret. */
const WORDS: Partial<Record<ErrorCode, string>> = {
  TAB_AS_INDENT: 'YAML is indented with spaces, not tabs',
  BAD_INDENT: 'the indentation is wrong here, or a [ or { above is not closed',
  BAD_DQ_ESCAPE: 'a backslash in double quotes begins an escape; use single quotes',
  BAD_SCALAR_START: `a value begins with a character that YAML reserves; ${QUOTE_IT}`,
  BLOCK_AS_IMPLICIT_KEY: `a key is inside a value: check the indentation, or if the value holds ": ", ${QUOTE_IT}`,
  MULTILINE_IMPLICIT_KEY: 'a key needs a colon and a space after it',
  MISSING_CHAR: 'a colon and space, a comma, a dash, or a closing quote or bracket is missing',
  TAG_RESOLVE_FAILED: TAG,
};

/** What is hard to see, or that people bring from elsewhere, and that the parser takes for something else. */
const CULPRITS: readonly (readonly [RegExp, string])[] = [
  [/(^ *|:)\u00a0/, 'has a non-breaking space where a plain one is needed'],
  [/(^|\s)\/[/*]/, 'a comment begins with #, not with // or /*'],
  [/^```/, 'has the ``` that marks code in Markdown; delete the line'],
];

export function culpritIn(text: string): string | undefined {
  return CULPRITS.find(([pattern]) => pattern.test(text))?.[1];
}

export interface Syntax {
  tree: ParsedNode | null;
  errors: { line: number; message: string }[];
}

/** The parser's tree, or why there is none. It is fed by hand so that it can be stopped at the first level too many. */
export function parseSyntax(text: string, lines: LineCounter): Syntax {
  const refuse = (offset: number, message: string): Syntax => ({
    tree: null,
    errors: [{ line: lines.linePos(offset).line, message }],
  });
  const parser = new Parser(lines.addNewLine);
  const tokens: CST.Token[] = [];
  let strays = 0;
  lines.addNewLine(0);
  for (const lexeme of new Lexer().lex(text)) {
    for (const token of parser.next(lexeme)) {
      tokens.push(token);
      if (token.type === 'error') strays++;
    }
    if (parser.stack.length > TALLEST_STACK) return refuse(parser.offset - 1, TOO_DEEP);
    if (strays > MOST_ERRORS) break;
  }
  tokens.push(...parser.end());
  // The composer's own search for duplicate keys takes quadratic time.
  const [document, ...others] = new Composer<ParsedNode>({ schema: 'failsafe', uniqueKeys: false }).compose(
    tokens,
    true,
  );
  const errors = new Map<number, string>();
  for (const { code, pos } of document?.errors ?? []) {
    const { line } = lines.linePos(pos[0]);
    if (errors.has(line) || errors.size >= MOST_ERRORS) continue;
    const written = text.slice(lines.lineStarts[line - 1], lines.lineStarts[line]);
    const message = culpritIn(written) ?? WORDS[code] ?? UNCLEAR;
    // After one error, these two are mostly its echoes.
    if (errors.size === 0 || (message !== UNCLEAR && message !== WORDS.BAD_INDENT)) errors.set(line, message);
  }
  if (errors.size > 0) return { tree: null, errors: [...errors].map(([line, message]) => ({ line, message })) };
  // A `---` at the very end begins a document with nothing in it.
  const second = others.find(({ contents }) => contents !== null && contents.range[0] < contents.range[1]);
  if (second) return refuse(second.range[0], 'a second document begins here; the file must hold one');
  return { tree: document?.contents ?? null, errors: [] };
}

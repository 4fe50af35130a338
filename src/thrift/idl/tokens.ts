import { quote } from '../../base/text.js';
import { Problem } from './problems.js';

export interface Token {
  /** A `mistake` is something that no rule of the language takes, and its text says why. */
  readonly kind: 'word' | 'integer' | 'double' | 'text' | 'symbol' | 'mistake' | 'end';
  readonly text: string;
  readonly line: number;
  /** The doc comment in front of it. */
  readonly doc: string | undefined;
}

const SPACE = /\s+|(?:\/\/|#)[^\n]*/y;
const PATTERNS = [
  ['word', /[a-z_][\w.]*/iy],
  ['symbol', /[:;,{}()=<>[\]*&]/y],
  ['double', /[+-]?(?:\d*\.\d+(?:e[+-]?\d+)?|\d+e[+-]?\d+)/iy],
  ['integer', /[+-]?(?:0x[\da-f]+|\d+)/iy],
] as const;
const ESCAPES: Record<string, string> = { r: '\r', n: '\n', t: '\t', '"': '"', "'": "'", '\\': '\\' };

function docText(comment: string): string | undefined {
  const lines = comment.split('\n').map((line) => line.replace(/^\s*\** ?/, '').trimEnd());
  return lines.join('\n').trim() || undefined;
}

/** The tokens of one file, read one ahead. */
export class Tokens {
  next: Token;
  readonly #path: string;
  readonly #source: string;
  #at = 0;
  #line = 1;

  constructor(path: string, source: string) {
    this.#path = path;
    this.#source = source.replace(/\r\n?/g, '\n');
    this.next = this.#scan();
  }

  take(): Token {
    const token = this.next;
    this.next = this.#scan();
    return token;
  }

  /** Takes the next token if it is this word or symbol. */
  accept(text: string): boolean {
    const found = this.next.text === text && this.next.kind !== 'text';
    if (found) this.take();
    return found;
  }

  expect(text: string): void {
    if (!this.accept(text)) throw this.unexpected(quote(text));
  }

  /** Takes a token of one kind. `what` says what it stands for. */
  expectKind(kind: Token['kind'], what: string): Token {
    if (this.next.kind !== kind) throw this.unexpected(what);
    return this.take();
  }

  unexpected(expected: string): Problem {
    const { kind, text, line } = this.next;
    const found = kind === 'end' ? 'the end of the file' : quote(text);
    return this.problem(line, kind === 'mistake' ? text : `expected ${expected}, not ${found}`);
  }

  problem(line: number, message: string): Problem {
    return new Problem(this.#path, line, message);
  }

  #scan(): Token {
    const source = this.#source;
    let doc: string | undefined;
    for (;;) {
      const start = this.#at;
      if (source.startsWith('/*', start)) {
        const end = source.indexOf('*/', start + 2);
        this.#at = end < 0 ? source.length : end + 2;
        if (end < 0) return this.#token('mistake', 'this comment is never closed');
        if (source[start + 2] === '*') doc = docText(source.slice(start + 2, end)) ?? doc;
      } else if (this.#match(SPACE) === undefined) break;
      for (let at = start; at < this.#at; at++) if (source[at] === '\n') this.#line++;
    }
    if (this.#at === source.length) return this.#token('end', '');
    for (const [kind, pattern] of PATTERNS) {
      const text = this.#match(pattern);
      if (text !== undefined) return this.#token(kind, text, doc);
    }
    const character = source[this.#at++] as string;
    if (character === '"' || character === "'") return this.#text(character);
    return this.#token('mistake', `the character ${quote(character)} has no meaning here`);
  }

  #text(mark: string): Token {
    let text = '';
    let mistake: string | undefined;
    for (let next; (next = this.#source[this.#at]) !== mark; this.#at++) {
      if (next === undefined || next === '\n') return this.#token('mistake', 'this text is not closed on its line');
      // Stray bytes do no harm in a comment, but here they would change a value.
      if (next === '\ufffd') mistake ??= 'this text is not UTF-8; save the file as UTF-8';
      if (next === '\\') {
        next = ESCAPES[this.#source[this.#at + 1] ?? ''];
        if (next === undefined) mistake ??= 'a backslash may stand only before r, n, t, a quote or a backslash';
        else this.#at++;
      }
      text += next;
    }
    this.#at++;
    return mistake === undefined ? this.#token('text', text) : this.#token('mistake', mistake);
  }

  #match(pattern: RegExp): string | undefined {
    pattern.lastIndex = this.#at;
    if (!pattern.test(this.#source)) return undefined;
    return this.#source.slice(this.#at, (this.#at = pattern.lastIndex));
  }

  #token(kind: Token['kind'], text: string, doc?: string): Token {
    return { kind, text, line: this.#line, doc };
  }
}

import { isAlias, isMap, isScalar, isSeq, LineCounter, type Pair, type ParsedNode, type YAMLMap } from 'yaml';
import { isPlain, type KeyPath } from '../base/options.js';
import { Bare, type FileProblem, MOST_DEPTH, type Parsed, TOO_DEEP } from './file.js';
import { culpritIn, parseSyntax, QUOTE_IT, TAG } from './syntax.js';
import { VARIABLE } from './variables.js';

/** Values in the file once its aliases are expanded. */
const MOST_VALUES = 200_000;

// `{ max: ${MAX} }` is not YAML, because of the inner braces. While parsing, characters that Unicode
// keeps for internal use stand in for such punctuation inside a variable.
const PUNCTUATION = '{}[],';
const STAND_INS = '\ufdd0\ufdd1\ufdd2\ufdd3\ufdd4';
const hide = (text: string): string =>
  text.replace(VARIABLE, (variable) =>
    variable.replace(/[{}[\],]/g, (char) => STAND_INS.charAt(PUNCTUATION.indexOf(char))),
  );
const reveal = (text: string): string =>
  text.replace(/[\ufdd0-\ufdd4]/g, (char) => PUNCTUATION.charAt(STAND_INS.indexOf(char)));

const NUMBER = /^-?(0|[1-9]\d*)(\.\d+)?(e[+-]?\d+)?$/i;

/** A scalar without quotes: nothing at all, a written null, what may be a number or a boolean, or text. */
function readPlain(text: string): unknown {
  if (text === '') return undefined;
  if (/^(~|null|Null|NULL)$/.test(text)) return null;
  if (/^(true|false)$/i.test(text)) return new Bare(text, text.toLowerCase() === 'true');
  const isNumber = NUMBER.test(text) && Math.abs(Number(text)) <= Number.MAX_SAFE_INTEGER;
  return isNumber ? new Bare(text, Number(text)) : reveal(text);
}

type Entry = Pair<ParsedNode, ParsedNode | null>;

/** Turns the parser's tree into plain values. Scalars keep their text, so that a password such as 1.10 is not read as a number. */
class Reader {
  readonly problems: FileProblem[] = [];
  broken = false;
  readonly #lines: LineCounter;
  readonly #offsets = new WeakMap<object, Map<string | number, number>>();
  readonly #anchors = new Map<string, { value: unknown; size: number }>();
  #size = 0;

  constructor(lines: LineCounter) {
    this.#lines = lines;
  }

  report(offset: number, path: KeyPath, message: string): null {
    this.problems.push({ path, message, line: this.#lines.linePos(offset).line });
    return null;
  }

  /** The line of the last step of the path that is in the file. */
  lineOf(root: unknown, path: KeyPath): number {
    let [value, offset] = [root, 0];
    for (const key of path) {
      const found = this.#offsets.get(value as object)?.get(key);
      // One item may stand for a list of one.
      if (found === undefined && key === 0) continue;
      if (found === undefined) break;
      [value, offset] = [(value as Record<string, unknown>)[key], found];
    }
    return this.#lines.linePos(offset).line;
  }

  read(node: ParsedNode | null, path: KeyPath): unknown {
    if (node === null || this.broken) return undefined;
    const before = this.#size++;
    const value = path.length > MOST_DEPTH ? null : this.#valueOf(node, path);
    if (node.anchor !== undefined) this.#anchors.set(node.anchor, { value, size: this.#size - before });
    if (this.broken || (path.length <= MOST_DEPTH && this.#size <= MOST_VALUES)) return value;
    this.broken = true;
    const why = this.#size > MOST_VALUES ? `more than ${MOST_VALUES} values, with aliases expanded` : TOO_DEEP;
    return this.report(node.range[0], [], why);
  }

  #valueOf(node: ParsedNode, path: KeyPath): unknown {
    if (isAlias(node)) {
      const anchor = this.#anchors.get(node.source);
      if (anchor === undefined)
        return this.report(
          node.range[0],
          path,
          `names no anchor above it; if it is text that begins with *, ${QUOTE_IT}`,
        );
      this.#size += anchor.size - 1;
      return anchor.value;
    }
    if (node.tag !== undefined && !/^tag:yaml.org,2002:(str|int|float|bool|map|seq)$/.test(node.tag))
      return this.report(node.range[0], path, TAG);
    if (isMap(node)) return this.#map(node, path);
    if (isSeq(node)) {
      const items = node.items.map((item, index) => this.read(item, [...path, index]));
      this.#offsets.set(items, new Map(node.items.map((item, index) => [index, item.range[0]])));
      return items;
    }
    if (node.type !== 'PLAIN' || node.tag !== undefined) return reveal(node.source);
    if (node.source === '' && node.anchor !== undefined)
      return this.report(node.range[0], path, `is only an anchor; if it is text that begins with &, ${QUOTE_IT}`);
    return readPlain(node.source);
  }

  #map(node: YAMLMap.Parsed, path: KeyPath): Record<string, unknown> {
    const values = new Map<string, unknown>();
    const offsets = new Map<string, number>();
    const merged: unknown[] = [];
    for (const entry of node.items) {
      const key = this.#keyOf(entry, path);
      if (key === undefined) continue;
      const offset = entry.key.range[0];
      const value = this.read(entry.value, [...path, key]);
      const first = offsets.get(key);
      if (key === '<<') {
        if ([value].flat().every(isPlain)) merged.push(value);
        else if (value !== null && value !== undefined)
          this.report(offset, path, '<< takes an object, such as *defaults');
      } else if (first !== undefined) {
        this.report(offset, [...path, key], `is given twice; the first is on line ${this.#lines.linePos(first).line}`);
      } else if (!(path.length === 0 && entry.value?.anchor !== undefined && key !== 'services' && key !== 'monitor')) {
        // What that leaves out is a section at the top that is there only to hold an anchor.
        values.set(key, value);
        offsets.set(key, offset);
      }
    }
    for (const source of merged.flat() as object[]) {
      for (const [key, value] of Object.entries(source)) {
        if (values.has(key)) continue;
        values.set(key, value);
        offsets.set(key, this.#offsets.get(source)?.get(key) as number);
      }
    }
    const record = Object.fromEntries(values);
    this.#offsets.set(record, offsets);
    return record;
  }

  /** A key that is no key is not shown: it is the rest of a value, and perhaps of a secret. */
  #keyOf({ key, value }: Entry, path: KeyPath): string | undefined {
    const culprit = isScalar(key) && key.type === 'PLAIN' ? culpritIn(key.source) : undefined;
    if (isScalar(key) && value !== null && culprit === undefined) return reveal(key.source);
    const why = isScalar(key)
      ? `an entry has no value: put a space after its colon, or if a value holds a comma, ${QUOTE_IT}`
      : 'a key must be text';
    this.report(key.range[0], path, culprit ?? why);
    return undefined;
  }
}

/** Parses YAML, and so JSON too. */
export function parseYaml(text: string): Parsed {
  const lines = new LineCounter();
  const { tree, errors } = parseSyntax(hide(text.replace(/\r\n?/g, '\n')), lines);
  const reader = new Reader(lines);
  const value = reader.read(tree, []);
  return {
    value,
    problems: [...errors.map((error) => ({ ...error, path: [] })), ...reader.problems],
    broken: errors.length > 0 || reader.broken,
    lineOf: (path) => reader.lineOf(value, path),
  };
}

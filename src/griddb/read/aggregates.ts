// The server adds in the column's own type: integers wrap, and floats lose digits. Its mean is kept in a double, except
// over a time series with no test but of the time.
import type { Int64Mode } from '../../rows/int64.js';
import type { Row } from '../../rows/types.js';
import { multiQueryRequest, readAnswer, readMultiQuery } from '../messages/query.js';
import type { Session } from '../messages/rows.js';
import type { Container } from '../routing/container.js';
import type { Reader } from '../wire/frames.js';
import { masked } from './templates.js';

const MAY_ADD = /sum|avg/i;
const ADDS = /^(\s*select\s+)(sum|avg)\s*\(([^)]*)\)\s*(?:from\s+[^\s;]+\s*)?(where\b)?/di;

/** A `sum`, worked out from three answers about the same rows: the mean and the count say how far it has wrapped. */
export class ExactSum {
  readonly statements = 3;
  readonly #container: Container;
  readonly #textOf: (aggregate: string) => string;
  readonly #isFloat: boolean;

  constructor(container: Container, textOf: (aggregate: string) => string, isFloat: boolean) {
    this.#container = container;
    this.#textOf = textOf;
    this.#isFloat = isFloat;
  }

  request(id: number, session?: Session): Buffer {
    const container = this.#container;
    const parts = ['sum', 'avg', 'count'].map((name) => ({
      container,
      query: { text: this.#textOf(name), limit: Infinity },
    }));
    return multiQueryRequest(id, container.partition, parts, session);
  }

  read(reply: Reader, mode: Int64Mode): Row[] {
    const [sum, mean, count] = readMultiQuery(reply, this.statements).map(
      (answer) => readAnswer(answer, this.#container.readRows, 'bigint').rows[0]?.value ?? null,
    );
    const estimate = Number(mean) * Number(count);
    if (typeof sum === 'bigint') {
      const exact = unwrap(sum, estimate, 64);
      return [{ value: mode === 'string' ? String(exact) : exact }];
    }
    if (typeof sum !== 'number') return [{ value: null }];
    if (this.#isFloat) return [{ value: Math.abs(sum - estimate) <= Math.abs(estimate) * 2 ** -51 ? sum : estimate }];
    const exact = unwrap(BigInt(Math.trunc(sum) || 0), estimate, 32);
    return [{ value: Number.isSafeInteger(Number(exact)) ? Number(exact) : exact }];
  }
}

/** The integer nearest to `estimate` that has the low bits of `wrapped`. */
function unwrap(wrapped: bigint, estimate: number, bits: number): bigint {
  const near = Number.isFinite(estimate) ? BigInt(Math.round(estimate)) : wrapped;
  return near + BigInt.asIntN(bits, wrapped - near);
}

/** What to ask in place of `text`, so that a `sum` or an `avg` is right. Any other query stays as it is. */
export function exactly(container: Container, text: string): string | ExactSum {
  const match = MAY_ADD.test(text) ? ADDS.exec(masked(text)) : null;
  if (match === null) return text;
  const [head, select = '', aggregate = '', , where] = match;
  const argument = text.slice(...(match.indices?.[3] ?? []));
  const name = argument.replace(/--.*|\/\*[^]*?\*\/|[\s"'`[\]]/g, '').toLowerCase();
  const { type = 'double' } = container.layout.columns.find((column) => column.name.toLowerCase() === name) ?? {};
  if (!/^(int\d+|float)$/.test(type)) return text;
  // Aggregates pass over nulls anyway, so this test changes only the way that the server takes.
  const test = where === undefined ? `\nwhere ${argument} IS NOT NULL ` : ` ${argument} IS NOT NULL AND `;
  const rest =
    text.slice(select.length + aggregate.length, head.length) +
    (container.description.type === 'timeSeries' ? test : '') +
    text.slice(head.length);
  const textOf = (other: string): string => text.slice(0, select.length) + other + rest;
  return aggregate.toLowerCase() === 'avg' ? textOf(aggregate) : new ExactSum(container, textOf, type === 'float');
}

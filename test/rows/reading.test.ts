import fc from 'fast-check';
import { expect, it } from 'vitest';
import { TextReader } from '../../src/net/text-reader.js';
import { runScript } from '../support/script.js';

it('reads neighbouring texts as Node would, in any order, and refuses those that are not UTF-8', () => {
  const piece = fc.oneof(
    fc.string({ maxLength: 300, size: 'max' }).map((text) => Buffer.from(text)),
    fc.string({ unit: 'binary' }).map((text) => Buffer.from(`${text}\ufffd`)),
    fc.uint8Array().map((bytes) => Buffer.from(bytes)),
  );
  const strictly = (bytes) => (Buffer.from(bytes.toString()).equals(bytes) ? bytes.toString() : undefined);
  fc.assert(
    fc.property(fc.array(piece, { maxLength: 40, size: 'max' }), (pieces) => {
      const bytes = Buffer.concat(pieces);
      const reader = new TextReader(bytes, bytes.length);
      let at = 0;
      const spans = pieces.map(({ length }) => [at, (at += length)]);
      for (const [start, end] of [...spans, ...spans.toReversed()]) {
        expect(reader.read(start, end)).toBe(strictly(bytes.subarray(start, end)));
      }
    }),
    { seed: 1 },
  );
});

it.each([[[]], [['--disallow-code-generation-from-strings']]])('builds the same rows under %j', async (flags) => {
  const source = `
    import { rowMaker } from './build/rows/row-maker.js';
    const byte = (view, at) => view.getUint8(at);
    const make = rowMaker(['__proto__', 'fixed', 'nullable'], [(_, at) => at, byte, ({ view }, at) => byte(view, at)], [
      undefined,
      { offset: 0, readsView: true },
      { offset: 1, readsView: false, nullFlag: { offset: 2, mask: 4 } },
    ]);
    const view = new DataView(Uint8Array.of(7, 8, 3, 9, 10, 4).buffer);
    console.log(JSON.stringify([make({ view }, 0), make({ view }, 3)]));`;
  expect(await runScript(source, { flags })).toBe(
    '[{"__proto__":0,"fixed":7,"nullable":8},{"__proto__":3,"fixed":9,"nullable":null}]',
  );
});

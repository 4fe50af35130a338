// Values that a compiler's module would change in silence, if nothing watched it.
import { createRequire } from 'node:module';
import { join } from 'node:path';
import { build } from 'esbuild';
import Int64 from 'node-int64';
import { beforeAll, describe, expect, it } from 'vitest';
import { loadThrift } from '../../src/thrift/index.js';
import { failureOf, scratchFolder, times } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { cross } from './crossing.js';
import { codecFor, methodOf } from './decode.js';
import { loadText } from './idl-text.js';
import { open, serve } from './rig.js';
import { COMPILERS, generate, here, missing } from './toolchain.js';

const ID = 1234567890123456789n;

describe("a compiler's module, against a stock server", () => {
  it('sends text for a binary as UTF-8', async () => {
    const { lab } = await open(await serve());
    for (const bytes of ['café', '東京']) expect((await lab.mirror({ bytes })).bytes).toEqual(Buffer.from(bytes));
  });

  it('gives an Int64 that is exact as text and in JSON', async () => {
    const { lab } = await open(await serve());
    const { large, stamps } = await lab.mirror({ large: ID, stamps: [-5] });
    expect(large).toBeInstanceOf(Int64);
    expect([String(large), `${large}`, '' + large, large.toString(16)]).toEqual([
      ...times(3, () => `${ID}`),
      ID.toString(16),
    ]);
    expect(JSON.stringify([large, stamps])).toBe(`["${ID}",["-5"]]`);
    expect([stamps[0] + 1, stamps[0].toNumber(), large.buffer.readBigInt64BE()]).toEqual([-4, -5, ID]);
  });

  it.each([
    ['bigint', ID],
    ['string', `${ID}`],
  ])('gives an i64 as a %s if the service says so', async (int64, expected) => {
    const { lab } = await open(await serve(), { int64 });
    expect((await lab.mirror({ large: ID })).large).toBe(expected);
  });

  it.each([
    [{ items: { one: { tags: 'abc' } } }, 'value.items.one.tags: expected an array, not text'],
    [{ flags: 5 }, 'value.flags: expected an array, not 5'],
    [{ flags: {} }, 'value.flags: expected an array, not an object'],
    [{ stamps: '123' }, 'value.stamps: expected an array, not text'],
    [{ series: { 1: '5' } }, 'value.series.1: expected an array, not text'],
    [{ series: [[0.5]] }, 'value.series: expected a plain object, not a list'],
    [{ items: 'abc' }, 'value.items: expected a plain object, not text'],
    [{ items: JSON.parse('{ "__proto__": {} }') }, 'value.items: a map has the key "__proto__"'],
    ['text', 'value: expected an object, not text'],
    [Promise.resolve({}), 'value: expected an object, not a Promise'],
    [{ tree: 0 }, 'value.tree: expected an object, not 0'],
    [{ tree: [{ value: 1 }] }, 'value.tree: expected an object, not a list'],
    [{ items: { one: {}, two: null } }, 'value.items.two: expected an object, not null'],
  ])('refuses %o', (value, problem) => {
    const message = expect.stringContaining(`mirror: ${problem}`);
    expect(() => codecFor({}).encode(methodOf('mirror'), 1, [value])).toThrow(
      expect.objectContaining({ code: 'INVALID_VALUE', message }),
    );
  });
});

describeNeeding("a compiler's module, against a C++ server", missing('cpp'), () => {
  it('fails only the call whose reply has a string that is not UTF-8', { timeout: 300_000 }, async () => {
    const { lab, service } = await open(await serve({ runtime: 'cpp' }), { pool: { max: 1 } });
    const error = await failureOf(lab.mirror({ text: Buffer.from('café', 'latin1') }));
    expect(error).toMatchObject({ code: 'INVALID_VALUE', mayHaveRun: true });
    expect(error.message).toMatch(/mirror: field 7: a string is not UTF-8; .* binary$/);
    expect([await lab.echo('\ufffd'), service.stats().created]).toEqual(['\ufffd', 1]);
  });
});

for (const [need, compiler, generator] of [
  ['compiler', COMPILERS.system, 'js:node'],
  ['newerCompiler', COMPILERS.newer, 'js:node,es6'],
]) {
  describeNeeding(`maps and lists through ${generator}`, missing(need), () => {
    let Compiled;
    let Exact;
    beforeAll(async () => {
      Compiled = createRequire(import.meta.url)(
        `${await generate(generator, { compiler, idl: 'keys.thrift' })}/Keys.js`,
      );
      Exact = (await loadThrift(here('idl/keys.thrift'))).Keys;
    });

    it.each([
      ['byBytes', times(256, (byte) => [Buffer.of(byte), byte]), 'a binary key that is not UTF-8'],
      ['byText', new Map([['__proto__', '']]), 'the key "__proto__"'],
      ['byPoint', [[{ x: 1 }, 1]], 'a struct or a container as a key'],
    ])('fails where %s would lose a key of the reply', (name, value, key) => {
      expect(cross(Exact, Compiled, name, value)).toMatchObject({
        code: 'INVALID_VALUE',
        message: expect.stringContaining(key),
      });
    });

    it.each([
      ['byBytes', { 'cf:café': 1 }],
      ['byText', { a: '__proto__' }],
      ['byId', { [ID]: '1', [ID + 1n]: '2' }],
      ['byFlag', { true: 1, false: 0.5 }],
      ['byReal', { '-0.25': true }],
      ['byPoint', {}],
    ])('keeps the keys of %s that text can hold', (name, value) => {
      expect(JSON.stringify(cross(Compiled, Compiled, name, value))).toBe(JSON.stringify(value));
    });

    it('refuses to send a struct as a key', () => {
      expect(() => cross(Compiled, Compiled, 'byPoint', { a: 1 })).toThrow(/a struct or a container as a key/);
    });

    it('refuses elements of another type, and an exception that it does not know', async () => {
      const { S } = await loadText('service S { void numbers(1: list<i64> numbers) }');
      expect(() => cross(S, Compiled, 'numbers', [1], { protocol: 'compact' })).toThrow(/type i32, not i64/);
      expect(cross(Exact, Compiled, 'forget', {}, { fieldId: 2 })).toMatchObject({ code: 'SERVER_ERROR' });
    });

    it('follows the arguments of a minified module', async () => {
      const entry = `${await generate(generator, { compiler, idl: 'keys.thrift' })}/Keys.js`;
      const outfile = join(scratchFolder(), 'keys.cjs');
      await build({ entryPoints: [entry], bundle: true, minify: true, platform: 'node', outfile, logLevel: 'error' });
      const method = methodOf('defaults', createRequire(import.meta.url)(outfile));
      expect(() => codecFor({}).encode(method, 1, [[], 'text', 'abc'])).toThrow(/more: expected an array/);
    });

    it('tells an argument from the default that is written before it', () => {
      const encode = (...args) => codecFor({}).encode(methodOf('defaults', Compiled), 1, args);
      expect(encode(undefined, 'text', ['b'])).toEqual(encode(['a'], 'text', ['b']));
      expect(() => encode(undefined, 'text', new Set(['b']))).toThrow(/more: expected an array, not a Set/);
      expect(() => encode(['a'], null, 'abc')).toThrow(/more: expected an array/);
    });
  });
}

import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { describe, expect, it } from 'vitest';
import { parse } from '../../src/thrift/idl/parser.js';
import { Problems } from '../../src/thrift/idl/problems.js';
import { readSchema } from '../../src/thrift/idl/read.js';
import { resolve } from '../../src/thrift/idl/resolve.js';
import { Scope } from '../../src/thrift/idl/scope.js';
import { defineThrift, loadThrift } from '../../src/thrift/index.js';
import { failureOf, times } from '../support/common.js';
import { seeded } from '../support/random.js';
import { loadText, saved } from './idl-text.js';
import { here } from './toolchain.js';

const LANGUAGE = here('idl/language.thrift');
const source = readFileSync(LANGUAGE, 'utf8');
const shapes = readFileSync(here('idl/common/shapes.thrift'), 'utf8');

/** The problems that loading reports, without the folder. */
async function problemsIn(text, options?) {
  const error = await failureOf(loadText(text, options));
  expect(error.code).toBe('INVALID_CONFIG');
  return error.message.replaceAll(/\/[^\s"]*millpond-\w+\/?/g, '');
}

describe('loadThrift', () => {
  it('gives services, exceptions, enums and constants by name, and those of included files', async () => {
    const { Mirror, Denied, Error: _, $includes, ...values } = await loadThrift(pathToFileURL(LANGUAGE));
    expect(values).toStrictEqual({
      Level: { LOW: 0, MID: 16, HIGH: 17, BELOW: -2 },
      class: { default: 0 },
      BIG: -(2n ** 63n),
      RATE: 1500,
      ON: true,
      MOTTO: 'it\'s "so"\n',
      MAGIC: Buffer.from('café'),
      USUAL: 16,
      LEVELS: [16, 0, -2],
      GROUPS: { '9007199254740993': ['a'], 2: [] },
      WEIGHTS: [[[1, 2], 3]],
      CORNER: { x: 4, y: 9 },
      PICK: { text: 'one' },
      delete: 1,
    });
    expect([Mirror.name, Denied.name]).toEqual(['Mirror', 'Denied']);
    expect(Object.keys($includes.shapes)).toEqual(['SIDE', 'Kind', 'OffTheMap', 'Plane']);
    expect((await loadThrift(LANGUAGE, { int64: 'string' })).BIG).toBe('-9223372036854775808');
  });

  it('makes exceptions that are errors, with their defaults', async () => {
    const { Denied } = await loadThrift(LANGUAGE);
    const error = new Denied({ message: 'no entry' });
    expect(error).toBeInstanceOf(Error);
    expect([String(error), error.code]).toEqual(['Denied: no entry', 403]);
    expect(error.stack).toMatch(/^Denied: no entry\n/);
    expect([new Denied().message, new Denied({ name: 'ann' }).name]).toEqual(['', 'ann']);
  });

  it('numbers fields that have no id as the compiler does', async () => {
    const { definitions } = await readSchema(LANGUAGE);
    expect(definitions.find(({ name }) => name === 'Numbered').fields.map(({ id }) => id)).toEqual([-1, -5, -6, 3]);
  });

  it.each([
    ['a byte-order mark and CRLF', (text) => `\ufeff${text.replaceAll('\n', '\r\n')}`],
    ['a line separator in a comment', (text) => `// one\u2028two\n${text}`],
    ['CR alone', (text) => text.replaceAll('\n', '\r')],
    ['tabs, and no final line break', (text) => `${text.replaceAll('\n  ', '\n\t')}// end`],
    [
      'Latin-1 in a comment',
      (text) => Buffer.concat([Buffer.from('// Jörg\n/**/ /***/\n', 'latin1'), Buffer.from(text)]),
    ],
  ])('reads the same from a file with %s', async (_, change) => {
    const folder = saved({ 'main.thrift': change(source), 'common/shapes.thrift': change(shapes) });
    expect(await readSchema(join(folder, 'main.thrift'))).toEqual(await readSchema(LANGUAGE));
  });

  it('looks for an include beside its file, then in includePaths, and reads it once', async () => {
    const folder = saved({
      'app/main.thrift': 'include "near.thrift" include "far.thrift" const list<i32> ALL = [near.N, far.N]',
      'app/near.thrift': 'include "../lib/deep.thrift" const i32 N = 1',
      'lib/near.thrift': 'const i32 N = -1',
      'lib/far.thrift': 'include "deep.thrift" include "near.thrift" const i32 N = deep.N',
      'lib/deep.thrift': 'const i32 N = 3',
    });
    expect(await loadThrift(join(folder, 'app/main.thrift'), { includePaths: [join(folder, 'lib')] })).toEqual({
      ALL: [1, 3],
      $includes: { near: { N: 1 }, far: { N: 3 }, deep: { N: 3 }, near_2: { N: -1 } },
    });
  });

  it('takes names before their definitions, and a type of its own called uuid', async () => {
    const idl = await loadText(
      'const A ONE = { "id": LATER } struct A { 1: uuid id } typedef string uuid const uuid LATER = "x"',
    );
    expect(idl.ONE).toEqual({ id: 'x' });
    const { ID } = await loadText('const uuid ID = "{00112233-4455-6677-8899-AABBCCDDEEFF}"');
    expect(ID).toBe('00112233-4455-6677-8899-aabbccddeeff');
  });

  it('refuses a wrong option or path, and a module of a later format', async () => {
    for (const args of [[LANGUAGE, { includePath: '.' }], [LANGUAGE, { int64: 'number' }], [], [5]]) {
      expect(await failureOf(loadThrift(...args))).toMatchObject({ code: 'INVALID_OPTION' });
    }
    expect((await failureOf(loadThrift('absent.thrift'))).message).toMatch(/^absent.thrift: cannot be read: ENOENT/);
    expect((await failureOf(loadThrift(here('idl')))).message).toMatch(/it is not a file$/);
    expect(() => defineThrift({ version: 2 })).toThrow(/format 2.*upgrade millpond/);
  });
});

describe('a bad file', () => {
  it.each(
    [
      ['struct A { 1: Usr u } struct User {}', 'there is no type "Usr"; did you mean "User"?'],
      ['struct A { 1: i32 a, 1: i32 b }', '"b" has the id 1, as "a" does'],
      ['struct A { 1: i32 a, 2: i32 a }', '"a" is already defined on line 2'],
      ['struct A { 40000: i32 a }', 'the id of "a" does not fit in 16 bits'],
      ['struct A {} enum A {}', '"A" is already defined on line 2'],
      ['const i32 A = 1 service A {}', '"A" is already defined on line 2'],
      ['struct A { 1: i32 a', 'expected a type, not the end of the file'],
      ['struct A { 1: S s } service S {}', '"S" is a service, not a type'],
      ['enum E { A = 2147483647, B }', 'the value of "B" does not fit in 32 bits'],
      ['const i8 A = 128', '"A" needs a value of the type i8, not 128'],
      ['struct A { 1: i32 a = "1" }', '"a" needs a value of the type i32, not text'],
      ['enum E { ONE } const E A = E.ONES', 'there is no constant "E.ONES"; did you mean "ONE"?'],
      ['struct A {} const A B = { "c": 1 }', 'A has no field "c"'],
      ['const i32 A = A', '"A" holds itself, or is nested more than 64 deep'],
      ['struct A { 1: A a = {} }', '"a" holds itself, or is nested more than 64 deep'],
      ['typedef list<A> A', '"A" is defined by itself, or through more than 64 others'],
      ['service A extends A {}', '"A" is defined by itself, or through more than 64 others'],
      ['service A extends B {}', 'there is no service "B"'],
      ['struct E {} service A { void f() throws (1: E e) }', '"f" throws "e", which is not an exception'],
      ['exception E {} service A { oneway void f() throws (1: E e) }', '"f" is oneway, so it cannot throw'],
      ['const string A = "open', 'this text is not closed on its line'],
      ['const string A = “curly”', 'the character "“" has no meaning here'],
      ['const string A = "\\u0041"', 'a backslash may stand only before r, n, t, a quote or a backslash'],
      ['/* open', 'this comment is never closed'],
      ['include "main.thrift"', '"main.thrift" includes this file in turn'],
      ['include "gone.thrift"', '"gone.thrift" is not in ""; add its folder to the include paths'],
      [`typedef ${'list<'.repeat(100_000)}`, 'nested more than 64 deep'],
      [`const i32 A = ${'['.repeat(100_000)}`, 'nested more than 64 deep'],
    ].map(([text, problem]) => ({ text, problem })),
  )('says $problem', async ({ text, problem }) => {
    expect(await problemsIn(`// first\n${text}`)).toBe(`main.thrift:2: ${problem}`);
  });

  it('reports each of its problems, and those of its includes, with file and line', async () => {
    const others = { 'other.thrift': '\n\nstruct C { 1 i32 c }' };
    expect(await problemsIn('include "other.thrift"\nstruct A { 1: }\nstruct B { 1: i32 }', { others })).toBe(
      'main.thrift:2: expected a type, not "}"\nmain.thrift:3: expected a name, not "}"\nother.thrift:3: expected ":", not "i32"',
    );
    expect(await problemsIn('struct A {\n1: Xxx x\n2: Yyy y }')).toMatch(
      /^main.thrift:2: .*"Xxx".*\nmain.thrift:3: .*"Yyy"/,
    );
  });

  it('names an encoding that would change its values', async () => {
    expect(await problemsIn(Buffer.from('\ufeffstruct A {}', 'utf16le'))).toMatch(/UTF-16.*save it as UTF-8/);
    expect(await problemsIn(Buffer.from('const string A = "é"', 'latin1'))).toMatch(/:1: this text is not UTF-8/);
  });

  it('is refused past the limits on size, includes and constants', async () => {
    expect(await problemsIn(' '.repeat(2 ** 24 + 1))).toMatch(/more than 16 MiB/);
    const others = Object.fromEntries(times(1000, (n) => [`f${n}.thrift`, '']));
    const includes = Object.keys(others).map((name) => `include "${name}"`);
    expect(await problemsIn(includes.join('\n'), { others })).toMatch(/more than 1000 files/);
    const doubling = times(25, (n) => `typedef list<T${n}> T${n + 1} const T${n + 1} C${n + 1} = [C${n}, C${n}]`);
    expect(await problemsIn(`typedef i8 T0 const T0 C0 = 1 ${doubling.join('\n')}`)).toMatch(
      /more than 1000000 values/,
    );
    expect(await problemsIn('struct ?\n'.repeat(1000))).toMatch(/^(.*\n){20}\(there may be more\)$/);
  });

  it('ends in a module or a coded error, however it is mutated', () => {
    const pieces = `${shapes}${source.replace(/^include.*/m, '').replaceAll('shapes.', '')}`.match(/\w+|\s+|./g);
    const random = seeded(13);
    const seen = new Set();
    for (let run = 0; run < Number(process.env.FUZZ_RUNS ?? 2000); run++) {
      const mutated = [...pieces];
      for (let edits = 1 + random.below(3); edits > 0; edits--) {
        mutated.splice(
          random.below(mutated.length),
          random.below(2),
          ...times(random.below(2), () => random.pick(pieces)),
        );
      }
      try {
        const problems = new Problems();
        const scope = new Scope('f', parse('f', mutated.join(''), problems).definitions, problems);
        problems.throwIfAny();
        const definitions = resolve([scope], problems);
        problems.throwIfAny();
        defineThrift({ version: 1, int64: 'bigint', includes: [], definitions });
        seen.add('module');
      } catch (error) {
        seen.add(error.code ?? error);
      }
    }
    expect(seen).toEqual(new Set(['module', 'INVALID_CONFIG']));
  });
});

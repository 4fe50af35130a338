// The values of services that are loaded from a .thrift file. corpus.test.ts holds them against another runtime.
import { describe, expect, it, vi } from 'vitest';
import { loadThrift } from '../../src/thrift/index.js';
import { failureOf, times } from '../support/common.js';
import { runScript } from '../support/script.js';
import { samples } from './arbitrary.js';
import { cross } from './crossing.js';
import { codecFor, decode, methodOf } from './decode.js';
import { loadText } from './idl-text.js';
import { fake, open, reply, serve, WIRES } from './rig.js';
import { here } from './toolchain.js';

const host = vi.hoisted(() => ({ compiles: true }));
vi.mock('../../src/base/compile.js', async (original) => {
  const { compile } = await original();
  return { compile: (...args) => (host.compiles ? compile(...args) : undefined) };
});

const LANGUAGE = here('idl/language.thrift');
const TOKEN = '123e4567-e89b-42d3-a456-426614174000';
const WAYS = ['binary', 'compact'].flatMap((protocol) => [true, false].map((compiles) => ({ protocol, compiles })));

describe.each(WAYS)('$protocol, where code may be generated: $compiles', async ({ protocol, compiles }) => {
  const { Mirror, Denied } = await loadThrift(LANGUAGE);
  const between = (from, to, name, value, fieldId?) => {
    host.compiles = compiles;
    return cross(from, to, name, value, { protocol, fieldId });
  };
  const mirror = (name, value) => between(Mirror, Mirror, name, value);
  /** A value written by one version of a struct, and read by another. */
  const across = async (written, read, value) => {
    const load = async (source) => (await loadText(`${source} service S { T f(1: T t) }`)).S;
    return between(await load(written), await load(read), 'f', value);
  };

  it('gives a struct as a plain object, with defaults of its own', () => {
    const user = mirror('user', {
      id: '1234567890123456789',
      level: 'HIGH',
      avatar: 'café',
      token: TOKEN.toUpperCase(),
    });
    expect(user).toStrictEqual({
      id: 1234567890123456789n,
      name: 'nobody',
      roles: ['guest'],
      manager: undefined,
      level: 17,
      avatar: Buffer.from('café'),
      token: TOKEN,
    });
  });

  it('takes any object for a struct, a Set for a list, and null for an absent field', () => {
    class Account {
      _name = 'ann';
      roles = new Set(['admin']);
      level = null;
      get id() {
        return 7;
      }
      get name() {
        return this._name;
      }
    }
    expect(mirror('user', new Account())).toEqual({ id: 7n, name: 'ann', roles: ['admin'] });
    expect(mirror('user', Object.assign(Object.create(null), { id: 1, spare: undefined })).id).toBe(1n);
  });

  it('keeps every entry of every kind of map, given in either form', () => {
    const maps = {
      byText: JSON.parse('{ "__proto__": 1, "constructor": 2, "hasOwnProperty": 3, "": 4 }'),
      byId: { '9007199254740993': 1n, '9007199254740992': -1n },
      byLevel: { 16: true, 99: false },
      byFlag: { true: 1, false: 0 },
      byToken: { [TOKEN]: -1 },
      byBytes: times(256, (byte) => [Buffer.of(byte), byte]),
      byReal: [
        [-0, 1],
        [NaN, 2],
      ],
      byPoint: [
        [{ x: 1, y: 2 }, ['a']],
        [{ x: 2, y: 1 }, []],
      ],
      index: { one: [1n] },
    };
    expect(mirror('maps', maps)).toEqual(maps);
    expect(Object.keys(mirror('maps', maps).byText)).toEqual(Object.keys(maps.byText));
    const given = {
      byId: new Map([
        [2n ** 53n + 1n, 1],
        [2n ** 53n, -1],
      ]),
      byLevel: { MID: true, 99: false },
      byFlag: new Map([
        [true, 1],
        [false, 0],
      ]),
      byBytes: new Map(maps.byBytes),
    };
    expect(mirror('maps', { ...maps, ...given })).toEqual(maps);
  });

  it('with int64 as text, gives results that JSON holds whole', async () => {
    const text = (await loadThrift(LANGUAGE, { int64: 'string' })).Mirror;
    const maps = { byId: { '-9223372036854775808': '9223372036854775807' }, index: { ids: ['0', '9007199254740993'] } };
    expect(JSON.parse(JSON.stringify(between(text, text, 'maps', maps)))).toEqual(maps);
  });

  it('gives a union with only its member', () => {
    const choice = { several: [{ text: '' }, { number: 0n }] };
    expect(mirror('choice', { ...choice, text: undefined })).toStrictEqual(choice);
  });

  it('takes any name for a field', () => {
    const text = '{"__proto__":"a","constructor":"b","toString":1,"then":true,"list":"c","new":2}';
    expect(JSON.stringify(mirror('awkward', JSON.parse(text)))).toBe(text);
    expect(JSON.stringify(mirror('awkward', {}))).toBe('{}');
    expect(mirror('numbered', { first: 1, sixth: 6, third: 3 })).toEqual({ first: 1, sixth: 6, third: 3 });
  });

  it('carries an exception as a value, without the name that every error has', () => {
    const denied = mirror('denial', new Denied({ message: 'no' }));
    expect(denied).toBeInstanceOf(Denied);
    expect({ ...denied }).toStrictEqual({ message: 'no', code: 403 });
  });

  it('keeps text of any length and alphabet', () => {
    const roles = [0, 1, 24, 25, 300].flatMap((length) =>
      ['a', 'é', '\ufffd', '\ufeff', '😀'].map((c) => c.repeat(length)),
    );
    expect(mirror('user', { id: 1, roles }).roles).toEqual(roles);
  });

  const loop = { id: 1 };
  loop.manager = loop;
  it.each(
    [
      ['user', undefined, 'user: it is required, but missing'],
      ['user', { name: 'ann' }, 'user.id: it is required, but missing'],
      [
        'user',
        { id: 1, manager: { id: 2, nane: 'x' } },
        'user.manager.nane: User has no such field; did you mean "name"?',
      ],
      ['user', { id: 1, _id: 1 }, 'user._id: User has no such field'],
      ['user', { id: 1, roles: ['a', 'b', 5] }, 'user.roles[2]: expected text, not 5'],
      ['user', { id: 1, roles: ['a', null] }, 'user.roles[1]: expected text, not null'],
      ['user', { id: 1, roles: 'abc' }, 'user.roles: expected an array or a Set, not text'],
      ['user', { id: 2 ** 53 }, 'user.id: expected a 64-bit integer'],
      ['user', { id: 1, level: 'HIGHT' }, 'user.level: Level has no such member; did you mean "HIGH"?'],
      ['user', { id: 1, token: 'secret' }, 'user.token: expected a UUID, not text'],
      ['user', 'ann', 'user: expected an object with the fields of User, not text'],
      ['user', loop, 'user.manager.manager'],
      ['empty', Promise.resolve({}), 'empty: expected an object with the fields of Promise, not a Promise'],
      ['empty', new Map(), 'empty: expected an object with the fields of Promise, not a Map'],
      ['empty', [], 'empty: expected an object with the fields of Promise, not a list'],
      ['point', { x: '1' }, 'point.x: expected a whole number from -2147483648 to 2147483647, not text'],
      ['choice', {}, 'choice: the union Choice needs exactly one member, but has none'],
      ['choice', { text: '', number: 0 }, 'choice: the union Choice needs exactly one member, but has text and number'],
      ['choice', { several: [{ txt: '' }] }, 'choice.several[0].txt: Choice has no such field'],
      ['maps', { byText: ['a'] }, 'maps.byText: expected a plain object or a Map, not a list'],
      ['maps', { byText: { 'a b': 0.5 } }, 'maps.byText."a b": expected a whole number'],
      ['maps', { byFlag: { yes: 1 } }, 'maps.byFlag.yes: expected true or false, not text'],
      ['maps', { byBytes: { a: 1 } }, 'maps.byBytes: expected an array of [key, value], or a Map, not an object'],
      ['maps', { byPoint: [[{}, []]] }, 'maps.byPoint[0][0].x: it is required, but missing'],
      ['maps', { byReal: [[1]] }, 'maps.byReal[0]: expected a pair of [key, value], not a list'],
    ].map(([name, value, problem]) => ({ name, value, problem })),
  )('refuses $problem', ({ name, value, problem }) => {
    const message = expect.stringContaining(`${name as string}: ${problem as string}`);
    expect(() => mirror(name, value)).toThrow(
      expect.objectContaining({ code: 'INVALID_VALUE', mayHaveRun: false, message }),
    );
  });

  it('tolerates what a newer or an older server sends', async () => {
    const newer =
      'enum E { A, B } union U { 1: i32 a, 2: T b } struct T { 1: E e, 2: U u, 3: list<T> more, 4: string was }';
    const older = 'enum E { A } union U { 1: i32 a } struct T { 1: E e, 2: U u, 4: i32 was, 5: list<i8> gone = [1] }';
    const value = { e: 'B', u: { b: {} }, more: [{ e: 0 }], was: 'text' };
    expect(await across(newer, older, value)).toStrictEqual({ e: 1, u: {}, was: undefined, gone: [1] });
    const [one, two] = await across(
      'struct A {} typedef list<A> T',
      'struct A { 1: set<i8> s = [] } typedef list<A> T',
      [{}, {}],
    );
    expect(one.s).not.toBe(two.s);
  });

  it.each([
    ['struct T {}', 'struct T { 1: required i32 id }', {}, 'result.id: it is required, but missing'],
    ['typedef list<i64> T', 'typedef list<i32> T', [1], 'result: expected elements of the type i32, not i64'],
    [
      'typedef map<i8, i8> T',
      'typedef map<string, i8> T',
      { 1: 1 },
      'result: expected elements of the type string, not i8',
    ],
    [
      'typedef map<i8, i8> T',
      'typedef map<i8, bool> T',
      { 1: 1 },
      'result: expected elements of the type bool, not i8',
    ],
    [
      'struct T { 1: i8 a, 2: i8 b }',
      'union T { 1: i8 a, 2: i8 b }',
      { a: 1, b: 2 },
      'result: the union T needs exactly one member, but has a and b',
    ],
  ])('refuses a reply from %s for %s', async (written, read, value, problem) => {
    expect((await failureOf(across(written, read, value))).describe()).toBe(problem);
  });

  it('says where a string is not UTF-8', async () => {
    const error = await across('struct T { 1: list<binary> a }', 'struct T { 1: list<string> a }', {
      a: ['', Buffer.of(0xe9)],
    });
    expect(error).toMatchObject({ code: 'INVALID_VALUE', mayHaveRun: true });
    expect(error.message).toMatch(/f: result.a\[1\]: a string is not UTF-8; .* binary$/);
  });

  it('does not take an exception that the file lacks for success', async () => {
    const { S } = await loadText('struct T {} service S { void f(1: T t) }');
    expect(between(S, S, 'f', {}, 3)).toMatchObject({
      code: 'SERVER_ERROR',
      message: expect.stringMatching(/exception.*3$/),
    });
  });
});

describe('a loaded service', async () => {
  const { Lab, Refusal } = await loadThrift(here('idl/lab.thrift'));

  it.each(WIRES)('calls a stock server: $transport, $protocol', async (wire) => {
    const options = { ...wire, multiplexedName: 'lab' };
    const { service } = await open(await serve({ ...options, name: 'stock' }), { ...options, pool: { max: 1 } });
    const lab = service.client(Lab, { idempotent: ['add'] });
    await lab.note('once');
    expect([await lab.whoami(), await lab.count('once')]).toEqual(['stock', 1]);
    expect(await service.use(Lab, (client) => client.add(1, 2))).toBe(3);
    expect((await lab.getItems(5000))[4999]).toMatchObject({ id: 4999, stamp: 1_700_000_004_999n });
    expect(await failureOf(lab.refuse(7))).toStrictEqual(new Refusal({ code: 7 }));
    expect(await failureOf(lab.refuse(0))).toMatchObject({
      code: 'SERVER_ERROR',
      message: expect.stringContaining('out of order'),
    });
    expect((await failureOf(lab.add(1, 2, () => {}))).message).toContain(
      'add: it takes (a, b), but was given 3 arguments',
    );
    expect(service.stats().created).toBe(1);
  });

  it.each(['binary', 'compact'])("writes the same bytes as a compiler's module: %s", (protocol) => {
    const codec = codecFor({ protocol });
    const [loaded, compiled] = [methodOf('mirror', Lab), methodOf('mirror')];
    for (const value of samples(200, 6))
      expect(codec.encode(loaded, 1, [value])).toEqual(codec.encode(compiled, 1, [value]));
  });

  it('reports a reply with no result', () => {
    expect(decode(codecFor({}), methodOf('add', Lab), [reply('add', 1)])).toMatchObject([
      { serverCode: 'MISSING_RESULT' },
    ]);
  });

  it('takes any name for a method, and can be awaited though one is called then', async () => {
    const names = ['then', 'constructor', '__proto__', 'new'];
    let answered = 0;
    const server = await fake((id, socket) => socket.write(reply(names[answered], id, answered++)));
    const { service } = await open(server);
    const client = await Promise.resolve(service.client((await loadThrift(LANGUAGE)).Mirror));
    for (const [index, name] of names.entries()) expect(await client[name](1)).toBe(index);
  });

  it('works where code generation is forbidden, and without the thrift package', async () => {
    const { address } = await serve();
    const script = `
      import { createRequire } from 'node:module';
      import { connectThrift, loadThrift } from 'millpond/thrift';
      const { Lab } = await loadThrift('test/thrift/idl/lab.thrift');
      const service = await connectThrift({ nodes: '${address}' });
      const { tree, large } = await service.client(Lab).mirror({ large: 5, tree: { value: 2 } });
      const loaded = Object.keys(createRequire(process.cwd() + '/').cache);
      console.log(tree.value, large, loaded.some((path) => path.includes('node_modules/thrift/')));`;
    expect(await runScript(script, { flags: ['--disallow-code-generation-from-strings'] })).toBe('2 5n false');
  });
});

import { spawn } from 'node:child_process';
import { readdirSync, readFileSync } from 'node:fs';
import { createInterface } from 'node:readline';
import { expect, it, onTestFinished } from 'vitest';
import { loadThrift } from '../../src/thrift/index.js';
import { failureOf } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { CORPUS, inCorpus, missingCorpus } from './corpus.js';
import { open } from './rig.js';
import { generate, here, missing, PYTHON } from './toolchain.js';

function revive(_, value) {
  if (value?.$i64 !== undefined) return BigInt(value.$i64);
  return value?.$bytes === undefined ? value : Buffer.from(value.$bytes, 'hex');
}

async function servePython({ path, service: name, module }, protocol, more = {}) {
  // Python's code does not say which structs are unions.
  const unions = [...readFileSync(path, 'utf8').matchAll(/^union (\w+)/gm)].map((match) => match[1]);
  const options = { generated: await generate('py', { idl: path }), module, protocol, unions, ...more };
  const args = [here('servers/any_service.py'), JSON.stringify(options)];
  const child = spawn(PYTHON, args, { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const nextLine = async () => (await lines.next()).value;
  const { port, calls } = JSON.parse(await nextLine(), revive);
  const idl = await loadThrift(path);
  const { service } = await open({ address: `127.0.0.1:${port}` }, { protocol, pool: { max: 1 } });
  return { idl, client: service.client(idl[name]), calls, nextLine };
}

describeNeeding('real .thrift files', missingCorpus ?? missing('python'), () => {
  const cases = CORPUS.flatMap((file) => ['binary', 'compact'].map((protocol) => ({ ...file, protocol })));

  it.each(cases)('every method of $service agrees with Python over $protocol', { timeout: 120_000 }, async (file) => {
    const { idl, client, calls, nextLine } = await servePython(file, file.protocol);
    const methods = Object.keys(Object.getPrototypeOf(client));
    expect(new Set(calls.map(({ method }) => method))).toEqual(new Set(methods));
    for (const { method, args, answer, thrown } of calls) {
      const outcome = await (thrown ? failureOf(client[method](...args)) : client[method](...args));
      expect(await nextLine()).toBe('equal');
      if (thrown) expect(outcome).toBeInstanceOf(idl[thrown]);
      expect(thrown ? { ...outcome } : outcome, method).toEqual(answer);
    }
  });

  it.each(['binary', 'compact'])("passes Apache's cross-language calls over %s", async (protocol) => {
    const { idl, client } = await servePython(CORPUS[0], protocol, {
      handlerFile: inCorpus('apache/test/py/TestServer.py'),
    });
    const { Numberz, Xception, Xception2 } = idl;
    const struct = { string_thing: 'Zero', byte_thing: 1, i32_thing: -3, i64_thing: -5n };
    const echoed = {
      testVoid: [undefined],
      testString: ['', 'Afrikaans, العربية, 中文, 😀', 'quote: " backslash: \\ nul: \0', 'x'.repeat(100_000)],
      testBool: [true, false],
      testByte: [0, -128, 127],
      testI32: [0, -1, -(2 ** 31), 2 ** 31 - 1],
      testI64: [0n, -34_359_738_368n, 2n ** 53n + 1n, -(2n ** 63n), 2n ** 63n - 1n],
      testDouble: [0, -0, -5.2098523, Number.MIN_VALUE, Number.MAX_VALUE, -Infinity, NaN],
      testBinary: [Buffer.alloc(0), Buffer.from(Array.from({ length: 256 }, (_, byte) => byte))],
      testStruct: [struct],
      testNest: [{ byte_thing: 1, struct_thing: struct, i32_thing: 5 }],
      testMap: [{}, { 0: -10, [-1]: -9 }],
      testStringMap: [{ a: '2', 'some thing': '' }],
      testSet: [[], [7]],
      testList: [[], [-2, -1, 0, 1, 2]],
      testEnum: Object.values(Numberz),
      testTypedef: [309_858_235_082_523n],
    };
    for (const [method, values] of Object.entries(echoed)) {
      for (const value of values) expect(await client[method](value), method).toEqual(value);
    }
    expect((await client.testSet(new Set([1, 2, 3]))).toSorted((a, b) => a - b)).toEqual([1, 2, 3]);
    expect(await client.testMapMap(1)).toEqual({
      [-4]: { [-4]: -4, [-3]: -3, [-2]: -2, [-1]: -1 },
      4: { 1: 1, 2: 2, 3: 3, 4: 4 },
    });
    const insane = { userMap: { [Numberz.FIVE]: 5n, [Numberz.EIGHT]: 8n }, xtructs: [struct, struct] };
    expect(await client.testInsanity(insane)).toEqual({ 1: { 2: insane, 3: insane }, 2: { 6: {} } });
    const multi = await client.testMulti(1, -3, -5, { 1: 'one' }, 'TWO', '7');
    expect(multi).toEqual({ ...struct, string_thing: 'Hello2' });

    expect(await failureOf(client.testException('Xception'))).toEqual(
      new Xception({ errorCode: 1001, message: 'Xception' }),
    );
    expect(await failureOf(client.testException('TException'))).toMatchObject({ code: 'SERVER_ERROR' });
    expect(await client.testException('success')).toBeUndefined();
    expect(await failureOf(client.testMultiException('Xception', ''))).toBeInstanceOf(Xception);
    const second = await failureOf(client.testMultiException('Xception2', ''));
    expect(second).toBeInstanceOf(Xception2);
    expect(second).toMatchObject({ errorCode: 2002, struct_thing: { string_thing: 'This is an Xception2' } });
    expect(await client.testMultiException('success', 'test')).toEqual({ string_thing: 'test' });
    await client.testOneway(0);
    expect(await client.testI32(-1)).toBe(-1);
  });

  it("loads the files of Apache's own tests, but for those that are wrong on purpose", async () => {
    const files = readdirSync(inCorpus('apache/test')).filter((name) => name.endsWith('.thrift'));
    const refused = [];
    for (const name of files) await loadThrift(inCorpus(`apache/test/${name}`)).catch(() => refused.push(name));
    expect(files.length).toBeGreaterThan(15);
    expect(refused).toEqual(['BrokenConstants.thrift']);
  });
});

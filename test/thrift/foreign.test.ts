import assert from 'node:assert/strict';
import { createRequire } from 'node:module';
import { beforeAll, expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { samples } from './arbitrary.js';
import { open, proxyTo, serve, WIRES } from './rig.js';
import { Lab, missing, types } from './servers.js';
import { certificate, cppServer, generate } from './toolchain.js';

function everyRuntime(runtime) {
  it.each(WIRES)('gives back generated values unchanged: $transport, $protocol', async (wire) => {
    const proxy = await proxyTo(await serve({ runtime, ...wire }));
    const { lab } = await open(proxy, { ...wire, pool: { max: 2 } });
    const extremes = [-0, NaN, Infinity, Number.MIN_VALUE].map((real) => new types.Everything({ real }));
    const values = [...samples(100, 5), ...extremes];
    assert.deepEqual(await Promise.all(values.map((value) => lab.mirror(value))), values);
    proxy.inject('trickle', 5000);
    for (const value of values.slice(0, 5)) assert.deepEqual(await lab.mirror(value), value);
    expect((await lab.getItems(3000)).at(-1)).toMatchObject({ id: 2999, active: false, score: 749.75 });
  });

  it.each(WIRES)('pipelines, multiplexes and throws: $transport, $protocol', async (wire) => {
    const options = { ...wire, multiplexedName: 'lab' };
    const { lab, service } = await open(await serve({ runtime, ...options }), {
      ...options,
      pool: { max: 1, concurrency: 16 },
    });
    expect(await Promise.all(times(100, (n) => lab.add(n, n)))).toEqual(times(100, (n) => n * 2));
    expect(await failureOf(lab.refuse(3))).toMatchObject({ name: 'Refusal', code: 3 });
    expect(await failureOf(lab.refuse(0))).toMatchObject({ code: 'SERVER_ERROR' });
    await lab.note('once');
    expect([await lab.count('once'), service.stats().created]).toEqual([1, 1]);
  });

  it('reports a method that the server lacks, oneway or not, and keeps the connection', async () => {
    const Plain = createRequire(import.meta.url)(`${await generate('js:node', { idl: 'plain.thrift' })}/Plain.js`);
    const { service, events } = await open(await serve({ runtime }), { pool: { max: 1 } });
    const plain = service.client(Plain);
    expect(await failureOf(plain.send_mail())).toMatchObject({ serverCode: 'UNKNOWN_METHOD', mayHaveRun: false });
    await plain.shout();
    expect([await plain.add(1, 2), service.stats().created]).toEqual([3, 1]);
    await until(() => events.some(({ type, method }) => type === 'callFailed' && method === 'shout'));
  });
}

describeNeeding('a Python server', missing('python'), () => {
  everyRuntime('python');

  it('is suspected of having too few workers when a new connection hears nothing', async () => {
    const { service } = await open(await serve({ runtime: 'python', workers: 1 }));
    await service.use(Lab, async (client) => {
      await client.add(1, 2);
      const error = await failureOf(service.client(Lab, { timeoutMs: 500 }).add(1, 2));
      expect(error).toMatchObject({ code: 'CALL_TIMEOUT', message: expect.stringContaining('workers than pool.max') });
    });
  });
});

describeNeeding('a C++ server', missing('cpp'), () => {
  beforeAll(cppServer, 300_000);
  everyRuntime('cpp');

  it('answers from an event loop, and over TLS', async () => {
    const tls = await certificate();
    const secure = await open(await serve({ runtime: 'cpp', tls }), { tls: { caFile: tls.certFile } });
    const looping = await open(await serve({ runtime: 'cpp', kind: 'nonblocking' }));
    for (const { lab } of [secure, looping]) expect(await lab.putBlob(await lab.getBlob(2e6))).toBe(2e6);
  });

  it('names a multiplexed service that it lacks', async () => {
    const { lab } = await open(await serve({ runtime: 'cpp', multiplexedName: 'lab' }), { multiplexedName: 'other' });
    expect(await failureOf(lab.add(1, 2))).toMatchObject({
      code: 'SERVER_ERROR',
      message: expect.stringContaining('other'),
    });
  });

  it('takes more than 100 MB in all, which it would not on one connection', async () => {
    const { lab } = await open(await serve({ runtime: 'cpp', transport: 'buffered' }), {
      transport: 'buffered',
      pool: { max: 1 },
    });
    const blob = Buffer.alloc(8e6);
    for (let n = 0; n < 20; n++) expect(await lab.putBlob(blob)).toBe(8e6);
    // With the 32 MB that the last connection has carried, this one would pass the limit.
    expect(await lab.putBlob(Buffer.alloc(80e6))).toBe(80e6);
  });
});

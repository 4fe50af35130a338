import { join } from 'node:path';
import { inspect } from 'node:util';
import thrift from 'thrift';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { failureOf, scratchFolder, times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { runScript } from '../support/script.js';
import { open, proxyTo, serve, WIRES } from './rig.js';
import { Lab, missing, startServer, types } from './servers.js';
import { certificate } from './toolchain.js';

let server;
beforeAll(async () => (server = await startServer({ name: 'shared' })));
afterAll(() => server.kill());

function socketPath() {
  const folder = scratchFolder();
  return join(folder, 'lab.sock');
}

describe('a client', () => {
  it.each(WIRES)('gives many callers their own answers: $transport, $protocol', async (wire) => {
    const { lab, service } = await open(await serve(wire), wire);
    expect(await Promise.all(times(500, (n) => lab.add(n, 1)))).toEqual(times(500, (n) => n + 1));
    expect((await lab.getBlob(3e6)).equals(Buffer.alloc(3e6, 'x'))).toBe(true);
    expect(service.stats()).toMatchObject({ calls: 501, failedCalls: 0, leases: 0, queuedBytes: 0, destroyed: 0 });
  });

  it('has the methods of the service that its own extends', async () => {
    expect(await (await open(server)).lab.whoami()).toBe('shared');
  });

  it('takes the module, its namespace or its Client class, and nothing else', async () => {
    const { service } = await open(server);
    for (const module of [await import('./gen-nodejs/Lab.js'), { default: Lab }, Lab.Client]) {
      expect(await service.client(module).add(1, 2)).toBe(3);
    }
    for (const wrong of [undefined, types, Lab.Processor, () => {}]) {
      expect(() => service.client(wrong)).toThrow(expect.objectContaining({ code: 'INVALID_OPTION' }));
    }
  });

  it('names a wrong option or an unknown idempotent method', async () => {
    const { service } = await open(server);
    expect(() => service.client(Lab, { timeout: 5 })).toThrow(/did you mean "timeoutMs"/);
    expect(() => service.client(Lab, { idempotent: ['ad'] })).toThrow(/no method "ad"; did you mean "add"/);
    await expect(connectThrift({ nodes: 'a:1', transport: 'frame' })).rejects.toThrow(/did you mean "framed"/);
  });

  it('says what is wrong when a method is called without it', async () => {
    const { add } = (await open(server)).lab;
    await expect(add(1, 2)).rejects.toThrow(/call add on its client/);
  });

  it('throws a declared exception as its class, and keeps the connection', async () => {
    const { lab, service } = await open(server);
    const error = await failureOf(lab.refuse(7));
    expect(error).toBeInstanceOf(types.Refusal);
    expect(error.code).toBe(7);
    expect(await lab.add(1, 2)).toBe(3);
    expect(service.stats()).toMatchObject({ created: 1, failedCalls: 0 });
  });

  it('reports an undeclared exception as SERVER_ERROR, and keeps the connection', async () => {
    const { lab, service, events } = await open(server);
    const error = await failureOf(lab.refuse(0));
    expect(error).toMatchObject({ code: 'SERVER_ERROR', serverCode: 'UNKNOWN', mayHaveRun: true });
    expect(error.message).toContain('out of order');
    expect(error.cause).toBeInstanceOf(thrift.Thrift.TApplicationException);
    expect(await lab.add(1, 2)).toBe(3);
    expect(service.stats().created).toBe(1);
    expect(events).toEqual([{ type: 'callFailed', pool: 'thrift', node: server.address, method: 'refuse', error }]);
  });

  it.each(['framed', 'buffered'])('fails only the call with a bad argument: %s', async (transport) => {
    const { lab, service } = await open(await serve({ transport }), { transport, pool: { max: 1 } });
    const calls = [lab.add(1, 'x'), lab.add(1, 2), lab.add(1, 2, () => {}), lab.putItems(new Set([{}])), lab.add(3, 4)];
    const outcomes = await Promise.all(calls.map((call) => call.catch((error) => error.code)));
    expect(outcomes).toEqual(['INVALID_VALUE', 3, 'INVALID_VALUE', 'INVALID_VALUE', 7]);
    expect(service.stats()).toMatchObject({ created: 1, failedCalls: 3 });
  });

  it('sends the arguments as they were when the call was made', async () => {
    const { lab } = await open(server, { pool: { max: 1 } });
    const bytes = Buffer.from('old');
    const calls = [lab.sleep(10), lab.mirror({ bytes })];
    bytes.write('new');
    expect(String((await Promise.all(calls))[1].bytes)).toBe('old');
  });

  it.each([1, 8])('keeps large requests apart while their memory is reused, at concurrency %i', async (concurrency) => {
    const { lab } = await open(server, { pool: { max: 2, concurrency } });
    const caller = async (n) => {
      const answers = [];
      for (let round = 0; round < 5; round++) {
        answers.push((await lab.mirror({ bytes: Buffer.alloc(400_000, n * 5 + round) })).bytes);
      }
      return answers.every((bytes, round) => bytes.equals(Buffer.alloc(400_000, n * 5 + round)));
    };
    expect(await Promise.all(times(10, caller))).toEqual(times(10, () => true));
  });

  it('gives binary values that later replies do not overwrite', async () => {
    const { lab } = await open(server);
    const sent = times(12, (n) => Buffer.alloc(n * 30_000, n));
    const got = [];
    for (const bytes of sent) got.push((await lab.mirror({ bytes })).bytes);
    expect(got.map((bytes, n) => bytes.equals(sent[n]))).toEqual(sent.map(() => true));
  });

  it('refuses a request over maxMessageBytes, and a queue over maxQueuedBytes', async () => {
    const { lab } = await open(server, { maxMessageBytes: 2000, maxQueuedBytes: 2500, pool: { max: 1 } });
    expect(await failureOf(lab.putBlob(Buffer.alloc(2000)))).toMatchObject({
      code: 'INVALID_VALUE',
      mayHaveRun: false,
    });
    const calls = times(4, () => lab.putBlob(Buffer.alloc(1000)).catch((error) => error.code));
    expect(await Promise.all(calls)).toEqual([1000, 1000, 1000, 'QUEUE_FULL']);
  });

  it('shares a connection between clients without crossing their answers', async () => {
    const { service } = await open(server, { pool: { max: 1, concurrency: 8 } });
    const sleeps = [30, 10, 20].map((ms) => service.client(Lab).sleep(ms));
    expect(await Promise.all(sleeps)).toEqual([30, 10, 20]);
  });

  it('calls multiplexed services, named by the service or by the client', async () => {
    const { lab, service } = await open(await serve({ multiplexedName: 'lab' }), { multiplexedName: 'lab' });
    await lab.note('once');
    expect(await lab.count('once')).toBe(1);
    expect(await lab.getBlob(1e6)).toHaveLength(1e6);
    expect(await service.client(Lab, { multiplexedName: 'lab' }).add(1, 2)).toBe(3);
  });
});

describe('a oneway call', () => {
  it.each([1, 16])('frees its place without a reply, at concurrency %i', async (concurrency) => {
    const { lab, service } = await open(server, { pool: { max: 1, concurrency } });
    await Promise.all(times(200, () => lab.note(`free ${concurrency}`)));
    expect(service.stats()).toMatchObject({ leases: 0, created: 1 });
    expect(await lab.count(`free ${concurrency}`)).toBe(200);
  });

  it('fails when nothing listens', async () => {
    const { lab } = await open({ address: `127.0.0.1:${await freePort()}` }, { lazy: true });
    expect(await failureOf(lab.note('lost'))).toMatchObject({ code: 'CONNECT_FAILED', mayHaveRun: false });
  });

  it('does not resolve while its bytes are still in this process', async () => {
    const frozen = await serve();
    const { service } = await open(frozen);
    frozen.freeze();
    const call = service.client(Lab, { timeoutMs: 200 }).note('x'.repeat(30e6));
    expect(await failureOf(call)).toMatchObject({ code: 'CALL_TIMEOUT' });
  });
});

describe('a service', () => {
  it('fails to start with the real cause', async () => {
    const error = await failureOf(connectThrift({ nodes: `127.0.0.1:${await freePort()}` }));
    expect(error).toMatchObject({ code: 'CONNECT_FAILED', cause: { code: 'ECONNREFUSED' } });
  });

  it('opens one connection at start, sends nothing on it, and closes it when idle', async () => {
    const proxy = await proxyTo(server);
    const sent = [];
    proxy.onConnection = ({ client }) => client.on('data', (chunk) => sent.push(chunk));
    await open(proxy, { pool: { idleTimeoutMs: 100 } });
    await until(() => proxy.accepted > 0 && proxy.pairs.size === 0);
    expect([proxy.accepted, sent]).toEqual([1, []]);
  });

  it('reuses a connection until it is too old', async () => {
    const young = await open(server, { pool: { maxLifetimeMs: 60_000 } });
    for (let n = 0; n < 10; n++) await young.lab.add(n, n);
    expect(young.service.stats().created).toBe(1);
    const { lab, service } = await open(server, { pool: { maxLifetimeMs: 20 } });
    expect([await lab.sleep(60), await lab.add(1, 2)]).toEqual([60, 3]);
    expect(service.stats().created).toBeGreaterThan(1);
  });

  it('finishes accepted calls when it closes, and refuses new ones', async () => {
    const { lab, service } = await open(server, { pool: { max: 1 } });
    const accepted = Promise.all([lab.sleep(30), lab.sleep(20), lab.note('last words')]);
    const closed = service.close();
    expect(await failureOf(lab.add(1, 2))).toMatchObject({ code: 'POOL_CLOSED' });
    expect(await accepted).toEqual([30, 20, undefined]);
    await closed;
    const other = await open(server);
    await until(async () => (await other.lab.count('last words')) === 1);
  });

  it('cuts off calls that outlast the deadline for closing', async () => {
    const { lab, service } = await open(server, { pool: { max: 1 } });
    const calls = Promise.all([failureOf(lab.sleep(20_000)), failureOf(lab.bump('never sent'))]);
    await service.close({ timeoutMs: 30 });
    expect(await calls).toMatchObject([{ code: 'POOL_CLOSED', mayHaveRun: true }, { code: 'POOL_CLOSED' }]);
  });

  it('holds the process for a call in flight, but not when idle, and loads without the thrift package', async () => {
    const printed = await runScript(`
      import { createRequire } from 'node:module';
      const require = createRequire(process.cwd() + '/');
      const { connectThrift } = require('millpond/thrift');
      console.log(Object.keys(require.cache).some((path) => path.includes('node_modules/thrift/')));
      const service = await connectThrift({ nodes: '${server.address}' });
      service.client(require('./test/thrift/gen-nodejs/Lab.js')).sleep(200).then(console.log);`);
    expect(printed).toBe('false\n200');
  });

  it('connects to a unix socket', async () => {
    const { lab } = await open(await serve({ path: socketPath() }));
    expect(await lab.add(1, 2)).toBe(3);
  });
});

describeNeeding('TLS', missing('openssl'), () => {
  it('verifies the certificate unless told whom to trust, and reconnects', async () => {
    const files = await certificate();
    const secure = await serve({ tls: files });
    const error = await failureOf(connectThrift({ nodes: secure.address, tls: true }));
    expect(error).toMatchObject({ code: 'CONNECT_FAILED', cause: { code: 'DEPTH_ZERO_SELF_SIGNED_CERT' } });
    const misnamed = connectThrift({ nodes: secure.address, tls: { caFile: files.certFile, servername: 'other' } });
    expect(await failureOf(misnamed)).toMatchObject({ cause: { code: 'ERR_TLS_CERT_ALTNAME_INVALID' } });

    const { lab } = await open(secure, { tls: { caFile: files.certFile, minVersion: 'TLSv1.3' } });
    expect(await lab.getBlob(1e6)).toHaveLength(1e6);
    await secure.restart();
    await lab.note('secret');
    expect(await lab.count('secret')).toBe(1);
  });

  it('works over a unix socket, and lets the process end when idle', async () => {
    const files = await certificate();
    const { address } = await serve({ tls: files, path: socketPath() });
    const printed = await runScript(`
      import { connectThrift } from 'millpond/thrift';
      import Lab from './test/thrift/gen-nodejs/Lab.js';
      const tls = { caFile: '${files.certFile}' };
      const service = await connectThrift({ nodes: '${address}', tls, pool: { min: 1 } });
      console.log(await service.client(Lab).add(1, 2));`);
    expect(printed).toBe('3');
  });

  it("presents the client's certificate, and never shows its passphrase", async () => {
    const files = await certificate();
    const secure = await serve({ tls: { ...files, mutual: true } });
    const { lab, service } = await open(secure, { tls: { caFile: files.certFile, ...files, passphrase: 'hush' } });
    expect(await lab.add(1, 2)).toBe(3);
    expect(inspect([service, lab], { depth: 20, showHidden: true })).not.toContain('hush');
    const anonymous = open(secure, { tls: { caFile: files.certFile } }).then((opened) => opened.lab.add(1, 2));
    expect((await failureOf(anonymous)).code).toMatch(/CONNECTION_LOST|CONNECT_FAILED/);
  });

  it('is named as a likely cause when the client lacks it', async () => {
    const { lab } = await open(await serve({ tls: await certificate() }));
    expect((await failureOf(lab.add(1, 2))).message).toContain('without TLS');
  });
});

import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { FAULTS } from '../support/proxy.js';
import { fake, frame, open, proxyTo, reply, serve } from './rig.js';
import { Lab, startServer } from './servers.js';

let server;
beforeAll(async () => (server = await startServer()));
afterAll(() => server.kill());

describe('a call whose caller has gone', () => {
  it('keeps its connection until the late reply, which reaches nobody', async () => {
    const { service, lab } = await open(server, { pool: { max: 1 } });
    const error = await failureOf(service.client(Lab, { timeoutMs: 30 }).sleep(300));
    expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true });
    expect([await lab.add(1, 2), await lab.sleep(320)]).toEqual([3, 320]);
    expect(service.stats()).toMatchObject({ created: 1, destroyed: 0 });
  });

  it("rejects with the signal's reason, and closes its connection without calling it invalid", async () => {
    const { service, lab } = await open(server, { pool: { max: 1 } });
    const control = new AbortController();
    const call = service.client(Lab, { signal: control.signal }).sleep(5000);
    control.abort('enough');
    expect(await failureOf(call)).toBe('enough');
    expect(await failureOf(service.client(Lab, { signal: control.signal }).add(1, 2))).toBe('enough');
    expect(await lab.add(1, 2)).toBe(3);
    expect(service.stats()).toMatchObject({ created: 2, invalid: 0, failedCalls: 0 });
  });

  it('is never sent if it was still waiting', async () => {
    const { service, lab } = await open(server, { pool: { max: 1 } });
    const ahead = lab.sleep(300);
    const error = await failureOf(service.client(Lab, { timeoutMs: 10 }).bump('waiting'));
    expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
    await ahead;
    expect([await lab.count('waiting'), service.stats().created]).toEqual([0, 1]);
  });

  it('is never sent if the same signal ended the call ahead of it', async () => {
    const { service, lab } = await open(server, { pool: { max: 1, concurrency: 1 } });
    const control = new AbortController();
    const client = service.client(Lab, { signal: control.signal });
    const calls = [client.sleep(5000), client.bump('behind')].map(failureOf);
    control.abort('enough');
    expect(await Promise.all(calls)).toEqual(['enough', 'enough']);
    expect(await lab.count('behind')).toBe(0);
  });

  it('lets its neighbours on a shared connection finish, and the connection stays', async () => {
    const { service, lab } = await open(server, { pool: { max: 2, concurrency: 8 } });
    const neighbour = lab.sleep(500);
    expect(await failureOf(service.client(Lab, { timeoutMs: 20 }).sleep(200))).toMatchObject({ code: 'CALL_TIMEOUT' });
    expect(await lab.add(1, 2)).toBe(3);
    expect(await neighbour).toBe(500);
    expect(service.stats()).toMatchObject({ created: 1, size: 1, leases: 0, failedCalls: 1 });
  });
});

describe('a lost connection', () => {
  it.each(['reset', 'close', 'cutReply'])('fails a call that may have run, and frees its place: %s', async (fault) => {
    const proxy = await proxyTo(server);
    const { lab } = await open(proxy, { pool: { max: 1 } });
    await lab.add(0, 0);
    const [inFlight, queued] = [failureOf(lab.sleep(100)), lab.add(1, 2)];
    proxy.inject(fault);
    expect(await inFlight).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: true });
    expect((await inFlight).message).not.toContain('never answered');
    expect(await queued).toBe(3);
  });

  it('repeats a call only if it is named idempotent', async () => {
    const proxy = await proxyTo(server);
    const { lab, service } = await open(proxy, { idempotent: ['count'] });
    const cutting = async (call) => {
      await lab.add(0, 0);
      proxy.inject('cutReply');
      return call();
    };
    expect(await failureOf(cutting(() => lab.bump('once')))).toMatchObject({ code: 'CONNECTION_LOST' });
    expect(await cutting(() => lab.count('once'))).toBe(1);
    expect(await cutting(() => service.client(Lab, { idempotent: ['bump'] }).bump('once'))).toBe(3);
    expect(service.stats()).toMatchObject({ queuedBytes: 0, waiting: 0, failedCalls: 1 });
  });

  it('is replaced unseen after the server restarts', async () => {
    const restarting = await serve();
    const { lab, service } = await open(restarting);
    await Promise.all(times(10, () => lab.sleep(20)));
    await restarting.restart();
    expect(await Promise.all(times(20, (n) => lab.bump(`key ${n}`)))).toEqual(times(20, () => 1));
    expect(service.stats().failedCalls).toBe(0);
  });

  it('is replaced unseen when it was closed while this process was busy', async () => {
    const proxy = await proxyTo(server);
    const { lab } = await open(proxy, { pool: { validateAfterIdleMs: 20 } });
    await lab.add(0, 0);
    for (const { client } of proxy.pairs) client.destroy();
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 40);
    expect(await lab.bump('busy')).toBe(1);
  });

  it.each([1, 8])('moves calls whose bytes the socket refused, at concurrency %i', async (concurrency) => {
    const proxy = await proxyTo(server);
    const { lab, service } = await open(proxy, { pool: { max: 1, concurrency, validateAfterIdleMs: Infinity } });
    await lab.add(0, 0);
    proxy.inject('reset');
    const keys = times(4, (n) => `refused ${concurrency} ${n}`);
    expect(await Promise.all(keys.map((key) => lab.bump(key)))).toEqual([1, 1, 1, 1]);
    expect(service.stats()).toMatchObject({ created: 2, invalid: 1, failedCalls: 0 });
  });

  it('does not use up the attempts of an idempotent call on connections that died while idle', async () => {
    const proxy = await proxyTo(server);
    const { lab, service } = await open(proxy, {
      idempotent: ['add'],
      pool: { min: 7, max: 7, validateAfterIdleMs: 1 },
    });
    await Promise.all(times(14, () => lab.sleep(50)));
    // As a firewall does that has forgotten them.
    for (const pair of proxy.pairs) pair.up = () => FAULTS.reset(pair);
    service.resize({ min: 0 });
    await sleep(5);
    expect(await lab.add(1, 2)).toBe(3);
    expect(service.stats().invalid).toBe(7);
  });

  it('says that a call may have run if an earlier attempt did', async () => {
    const dying = await serve();
    const { lab } = await open(dying, { idempotent: ['sleep'] });
    const call = failureOf(lab.sleep(5000));
    await dying.kill();
    expect(await call).toMatchObject({ code: 'CONNECT_FAILED', mayHaveRun: true });
  });
});

describe('repeats', () => {
  const dropping = () => fake((_, socket) => socket.destroy());

  it('stop after four lost connections', async () => {
    const hostile = await dropping();
    const { lab } = await open(hostile, { idempotent: ['add'] });
    expect(await failureOf(lab.add(1, 2))).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: true });
    expect(hostile.requests).toBe(4);
  });

  it("stay inside the call's deadline", async () => {
    let first = true;
    const { service } = await open(await fake((_, socket) => first && (first = !socket.destroy())));
    const error = await failureOf(service.client(Lab, { idempotent: ['add'], timeoutMs: 300 }).add(1, 2));
    expect(error).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true });
    expect(service.stats()).toMatchObject({ pendingCalls: 0, waiting: 0, queuedBytes: 0 });
  });

  it('add little to the load on a server that drops everything', async () => {
    const hostile = await dropping();
    const { lab } = await open(hostile, { idempotent: ['add'] });
    await Promise.all(
      times(20, async () => {
        for (let n = 0; n < 20; n++) await failureOf(lab.add(1, 2));
      }),
    );
    expect(hostile.requests).toBeGreaterThan(400);
    expect(hostile.requests).toBeLessThan(500);
  });
});

describe('a bad reply', () => {
  const bytes = (...values) => Buffer.from(values);
  it.each([
    ['a negative frame length', () => bytes(0xff, 0xff, 0xff, 0xfc), /frame has the length -4/],
    ['an empty frame', () => bytes(0, 0, 0, 0), /frame has the length 0/],
    ['no frame', (id) => reply('add', id, 3).subarray(4), /framed transport/],
    ['a frame of 2 GB', () => bytes(0x7f, 0, 0, 0), /over maxMessageBytes/],
    ['HTTP', () => Buffer.from('HTTP/1.1 400 Bad Request\r\n\r\n'), /framed transport and the binary protocol/],
    ['an unknown id', (id) => reply('add', id + 1, 3), /no call waits/],
    ['the name of another method', (id) => reply('sleep', id, 3), /answers "sleep", not add/],
    ['a call', (id) => reply('add', id, 3, 1), /not a reply/],
    ['a body cut short', (id) => frame(reply('add', id, 3).subarray(4, -3)), /claims 4 bytes where 2/],
    [
      'bytes after the body',
      (id) => frame(Buffer.concat([reply('add', id, 3).subarray(4), bytes(0)])),
      /follow its end/,
    ],
  ])('fails its call and closes the connection: %s', async (_, make, problem) => {
    const broken = await fake((id, socket) => socket.write(broken.requests === 1 ? make(id) : reply('add', id, 3)));
    const { lab, service } = await open(broken, { idempotent: ['add'], pool: { max: 1 } });
    const error = await failureOf(lab.add(1, 2));
    expect(error).toMatchObject({ code: 'PROTOCOL_ERROR', mayHaveRun: true, message: expect.stringMatching(problem) });
    expect(await lab.add(1, 2)).toBe(3);
    expect(service.stats()).toMatchObject({ created: 2, invalid: 1 });
  });

  it('spares the calls behind it when its own end is known', async () => {
    const broken = await fake((id, socket) => socket.write(reply(broken.requests === 1 ? 'sleep' : 'add', id, 3)));
    const { lab } = await open(broken, { pool: { max: 1, concurrency: 8 } });
    const outcomes = times(3, () => lab.add(1, 2).catch((error) => error.code));
    expect(await Promise.all(outcomes)).toEqual(['PROTOCOL_ERROR', 3, 3]);
  });

  it('is an error, not a bare string, when it holds no result', async () => {
    const { lab, service } = await open(await fake((id, socket) => socket.write(reply('add', id))));
    expect(await failureOf(lab.add(1, 2))).toMatchObject({ code: 'SERVER_ERROR', serverCode: 'MISSING_RESULT' });
    expect(service.stats().destroyed).toBe(0);
  });

  it('reaches nobody when it is sent twice', async () => {
    const echoing = await fake((id, socket) => socket.write(Buffer.concat(times(2, () => reply('add', id, id)))));
    const { lab } = await open(echoing);
    expect([await lab.add(0, 0), await lab.add(0, 0)]).toEqual([1, 2]);
  });
});

describe('a first call with no answer', () => {
  it.each([
    [{ transport: 'buffered' }, {}, 'framed transport and the binary protocol'],
    [{}, { transport: 'buffered' }, 'buffered transport and the binary protocol'],
    [{}, { protocol: 'compact' }, 'framed transport and the compact protocol'],
  ])('gives the likely causes, to the next caller too: server %o, client %o', async (theirs, ours, hint) => {
    const { lab } = await open(await serve(theirs), { ...ours, callTimeoutMs: 300, pool: { max: 1 } });
    for (const _ of [1, 2]) {
      const { message } = await failureOf(lab.add(1, 2));
      expect(message).toContain(hint);
      expect(message).toContain('workers');
    }
  });
});

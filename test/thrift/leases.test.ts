import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { open, proxyTo } from './rig.js';
import { Lab, startServer } from './servers.js';

let server;
beforeAll(async () => (server = await startServer()));
afterAll(() => server.kill());

describe('a lease on a client', () => {
  it('has one connection to itself, even where calls share them', async () => {
    const { service, lab } = await open(server, { pool: { concurrency: 8 } });
    const sum = await service.use(Lab, async (client) => {
      await lab.add(0, 0);
      expect(service.stats()).toMatchObject({ size: 2, leases: 1 });
      return (await client.add(1, 2)) + (await client.add(3, 4));
    });
    expect(sum).toBe(10);
    expect(service.stats()).toMatchObject({ leases: 0, destroyed: 0 });
  });

  it.each([
    [1, [100, 1]],
    [2, [1, 100]],
  ])('sends no more calls at once than concurrency %i', async (concurrency, expected) => {
    const { service } = await open(server, { pool: { concurrency } });
    const order = [];
    await service.use(Lab, (client) => Promise.all([100, 1].map(async (ms) => order.push(await client.sleep(ms)))));
    expect(order).toEqual(expected);
  });

  it('keeps thousands of calls in order', async () => {
    const { service } = await open(server);
    const counts = await service.use(Lab, (client) => Promise.all(times(3000, () => client.bump('ordered'))));
    expect(counts).toEqual(times(3000, (n) => n + 1));
  });

  it('closes the connection if the work throws, but not for an exception that the work handled', async () => {
    const { service } = await open(server);
    await service.use(Lab, (client) => failureOf(client.refuse(1)));
    expect(service.stats().size).toBe(1);
    expect(await failureOf(service.use(Lab, () => Promise.reject('mid-way')))).toBe('mid-way');
    expect(service.stats()).toMatchObject({ size: 0, leases: 0 });
  });

  it('refuses calls once ended, and gives the connection back only when earlier ones have finished', async () => {
    const { service } = await open(server);
    const lease = await service.acquire(Lab);
    const client = lease.value;
    const unfinished = [client.sleep(20), client.sleep(10)];
    lease[Symbol.dispose]();
    lease.destroy();
    expect(() => lease.value).toThrow(expect.objectContaining({ code: 'LEASE_ENDED' }));
    expect(await failureOf(client.add(1, 2))).toMatchObject({ code: 'LEASE_ENDED' });
    expect(service.stats().leases).toBe(1);
    expect(await Promise.all(unfinished)).toEqual([20, 10]);
    expect(service.stats()).toMatchObject({ leases: 0, idle: 1 });
  });

  it('sends nothing more after a time-out, and its connection is not reused', async () => {
    const { service, lab } = await open(server);
    const lease = await service.acquire(Lab, { timeoutMs: 100 });
    expect(await failureOf(lease.value.sleep(5000))).toMatchObject({ code: 'CALL_TIMEOUT' });
    expect(await failureOf(lease.value.bump('spoiled'))).toMatchObject({ code: 'CONNECTION_LOST', mayHaveRun: false });
    lease.release();
    expect([await lab.count('spoiled'), service.stats().created]).toEqual([0, 2]);
  });

  it('never moves a call to another connection, idempotent or not', async () => {
    const proxy = await proxyTo(server);
    const { service } = await open(proxy, { idempotent: ['sleep', 'add'] });
    const { value: client } = await service.acquire(Lab);
    await client.add(0, 0);
    const calls = [client.sleep(5000), client.add(1, 2)].map(failureOf);
    proxy.inject('reset');
    expect(await Promise.all(calls)).toMatchObject([
      { code: 'CONNECTION_LOST', mayHaveRun: true },
      { code: 'CONNECTION_LOST', mayHaveRun: false },
    ]);
    expect(proxy.accepted).toBe(1);
  });

  it('waits no longer than its time-out or its signal allows', async () => {
    const { service } = await open(server, { pool: { max: 1 } });
    await service.acquire(Lab);
    expect(await failureOf(service.acquire(Lab, { timeoutMs: 10 }))).toMatchObject({ code: 'ACQUIRE_TIMEOUT' });
    expect(await failureOf(service.acquire(Lab, { signal: AbortSignal.timeout(10) }))).toMatchObject({
      name: 'TimeoutError',
    });
  });

  it('may finish its work while the service closes', async () => {
    const { service } = await open(server);
    const work = service.use(Lab, async (client) => [await client.sleep(30), await client.add(1, 2)]);
    await until(() => service.stats().leases === 1);
    const closed = service.close();
    expect(await failureOf(service.acquire(Lab))).toMatchObject({ code: 'POOL_CLOSED' });
    expect(await work).toEqual([30, 3]);
    await closed;
  });
});

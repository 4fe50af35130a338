import { expect, it } from 'vitest';
import { Stalls } from '../../src/monitor/stalls.js';
import { connectThrift } from '../../src/thrift/index.js';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { Lab } from '../thrift/servers.js';
import { askJson, attach, closing, labServer, plainPool } from './support.js';

const block = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);

it('fires no alert for a 2 s stall of our own process, and puts the stall on record', async () => {
  const server = await labServer();
  const service = closing(await connectThrift({ nodes: server.address, pool: { name: 'lab', max: 2 } }));
  const pool = plainPool({ max: 1 });
  await pool.acquire();
  const alerts = [];
  const monitoring = await attach(
    [service, pool],
    [
      { type: 'alerts', console: false, onAlert: (alert) => alerts.push(alert) },
      { type: 'http', listen: false },
    ],
  );
  const live = () => askJson(monitoring, '/live');

  // These wait for a connection, and their deadlines pass during the stall.
  const late = times(20, () => [
    service.client(Lab, { timeoutMs: 1000 }).sleep(100),
    pool.acquire({ timeoutMs: 1000 }),
  ]);
  block(2000);
  const outcomes = await Promise.allSettled(late.flat());
  expect(outcomes.filter(({ status }) => status === 'rejected').length).toBeGreaterThan(30);

  const { next } = await live();
  await until(async () => (await live()).next >= next + 5, 20_000);
  const { incidents, services } = await live();
  expect([alerts, services.map(({ state }) => state)]).toEqual([[], ['well', 'well']]);
  expect(incidents[0]).toMatchObject({ title: 'Stalled' });
});

it('excuses a stall now and then, but not a process that is always late', () => {
  const stalls = new Stalls();
  const excused = (lates) => lates.map((lateMs) => (stalls.tick(lateMs), Number(stalls.excused))).join('');
  expect(excused([0, 50, 1000, 0, 0, 0, 0, 2000, 0, 0, 0])).toBe('00111001110');
  expect(excused(Array(30).fill(1000))).toMatch(/^1+0{18,}$/);
});

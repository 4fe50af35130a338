import { describe, expect, it } from 'vitest';
import { createCluster } from '../../src/index.js';
import { FIELDS } from '../../src/monitor/http/report.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { askJson, attach, loopingCallers, plainPool, switchedPool, traffic } from './support.js';

const MOUNTED = { type: 'http', listen: false };
const hold = (ms) => () => new Promise((resolve) => setTimeout(resolve, ms));
const named = ([, ...values]) => Object.fromEntries(FIELDS.map((field, index) => [field, values[index]]));
const pointsOf = async (monitoring) => (await askJson(monitoring, '/live?whole=0')).services[0].points;

describe("the page's data", () => {
  useFakeClock();

  it('holds five minutes, the present nodes and a bounded list of events, however long it runs', async () => {
    const { pool, stop } = switchedPool({ nodes: ['good'] }, createCluster);
    await pool.start();
    const monitoring = await attach([pool], MOUNTED);
    for (let second = 0; second < 400; second++) {
      stop(`bad${second}`);
      pool.setNodes(['good', { address: `bad${second}`, min: 1 }]);
      await pass(1000);
    }
    const { events, services, next } = await askJson(monitoring, '/live?whole=0');
    const [{ points, nodes }] = services;
    expect([points.length, points.at(-1)[0], events.length]).toEqual([300, Date.now(), 200]);
    expect(nodes.map(({ name }) => name)).toEqual(['good', 'bad399']);
    expect((await askJson(monitoring, `/live?from=${next - 2}`)).services[0].points).toEqual(points.slice(-2));
  });

  it("has each second's own rate and percentiles of the wait", async () => {
    const pool = plainPool({ max: 1 });
    await pool.start();
    const monitoring = await attach([pool], MOUNTED);
    // They wait 0, 5, … 495 ms.
    for (let i = 0; i < 100; i++) void pool.use(hold(5));
    await pass(2000);
    const [, busy, quiet] = (await pointsOf(monitoring)).map(named);
    for (const [field, exact] of Object.entries({ p50: 245, p95: 470, p99: 490 }))
      expect(Math.abs(busy[field] - exact)).toBeLessThan(15);
    expect([busy, quiet]).toMatchObject([{ served: 100 }, { served: 0, p50: null, p99: null }]);
  });

  it('counts the waits of callers who time out, and never as longer than they were', async () => {
    const pool = plainPool({ max: 1, acquireTimeoutMs: 1010 });
    await pool.acquire();
    const monitoring = await attach([pool], MOUNTED);
    traffic(pool, { everyMs: 100, holdMs: 1 });
    await pass(4000);
    const { served, failed, p50, p99 } = named((await pointsOf(monitoring)).at(-1));
    expect([served, failed, p50 > 1000, p99 <= 1010]).toEqual([0, 10, true, true]);
  });

  it('keeps an alert on record, with its start, its end, its worst figures and its diagnosis', async () => {
    const pool = plainPool({ max: 4 });
    const monitoring = await attach([pool], MOUNTED);
    const began = Date.now();
    const stop = loopingCallers(60, () => pool.use(hold(50)));
    await pass(18_000);
    stop();
    await pass(600_000);
    const [{ from, to, ...incident }, ...others] = (await askJson(monitoring, '/live')).incidents;
    expect([from - began, to - began, others]).toEqual([1000, 20_000, []]);
    expect(incident).toMatchObject({
      title: 'Long queue',
      text: 'the queue has been long for 17 s, with 56 waiting',
      diagnosis: 'pool too small',
    });
  });

  it("lets no service's events or incidents push out another's", async () => {
    const [quiet, loud] = ['quiet', 'loud'].map((name) => switchedPool({ name, min: 1 }));
    await Promise.all([quiet.pool.start(), loud.pool.start()]);
    const monitoring = await attach([quiet.pool, loud.pool], MOUNTED);
    for (const { stop, start } of [quiet, ...Array(120).fill(loud)]) {
      stop();
      await pass(2000);
      start();
      await pass(12_000);
    }
    const { events, incidents } = await askJson(monitoring, '/live');
    const ofQuiet = (lines) => lines.filter(({ pool }) => pool === 'quiet').map(({ text }) => text);
    expect([events.length, incidents.length]).toEqual([200, 100]);
    expect(ofQuiet(events)).toContain('down: connect ECONNREFUSED');
    expect(ofQuiet(incidents)).toEqual(['unreachable: connect ECONNREFUSED']);
  });
});

import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { Registry } from 'prom-client';
import { describe, expect, it, vi } from 'vitest';
import { Checker } from '../../src/base/options.js';
import { Hub } from '../../src/monitor/hub.js';
import { checkMonitors } from '../../src/monitor/options.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { Reader } from './opentelemetry.js';
import { ask, askJson, captureLog, closing, plainPool, switchedPool } from './support.js';

const sourceOf = (pool, lazy = false) => ({ name: pool.name, lazy, pool });
const start = async (pools, monitors) =>
  closing(
    await Hub.start(
      pools.map((pool) => sourceOf(pool)),
      checkMonitors(new Checker(), monitors, []),
      'running',
    ),
  );

describe('when the services change', () => {
  useFakeClock();

  it('every monitor follows, and a service that stays keeps its past', async () => {
    const [kept, gone, added] = ['kept', 'gone', 'added'].map((name) => plainPool({ name }));
    const [registry, reader, own] = [new Registry(), new Reader(), { onStats: vi.fn(), onEvent: vi.fn() }];
    const hub = await start(
      [kept, gone],
      [
        own,
        { type: 'http', listen: false },
        { type: 'prometheus', registry },
        { type: 'opentelemetry', meterProvider: new MeterProvider({ readers: [reader] }) },
      ],
    );
    await kept.use(() => {});
    await pass(2000);
    hub.setSources([sourceOf(kept, true), sourceOf(added)]);
    kept.resize({ max: 3 });
    await Promise.all([kept, gone, added].map((pool) => pool.use(() => {})));
    await pass(1000);

    expect(hub.health().services).toMatchObject([{ name: 'kept', lazy: true }, { name: 'added' }]);
    expect(own.onStats.mock.lastCall[0]).toMatchObject([{ name: 'kept', max: 3 }, { name: 'added' }]);
    expect(own.onEvent.mock.calls.map(([{ pool }]) => pool)).toEqual(['kept', 'added']);
    for (const text of [await ask(hub, '/metrics'), await registry.metrics()])
      expect(text.match(/(?<=^millpond_use_seconds_count).*/gm)).toEqual(['{pool="kept"} 2', '{pool="added"} 1']);
    const { dataPoints } = (await reader.byName()).get('db.client.connection.use_time');
    expect(dataPoints.map(({ value }) => value.count)).toEqual([2, 1]);
    const { services, events } = await askJson(hub, '/live');
    expect(services.map(({ name, points }) => `${name} ${points.length}`)).toEqual(['kept 4', 'added 2']);
    expect(events.slice(0, 2).map(({ pool, text }) => `${pool} ${text}`)).toEqual([
      'added added by a reload',
      'gone removed by a reload',
    ]);
  });

  it("a removed service's alerts resolve, and are not told as a recovery", async () => {
    const lines = captureLog();
    const { pool, stop } = switchedPool({ min: 1 });
    await pool.start();
    const hub = await start([pool], 'alerts');
    stop();
    await pass(3000);
    hub.setSources([]);
    expect([hub.alerts(), hub.health().healthy]).toEqual([[], true]);
    expect(lines.at(-1)).toBe('RESOLVED pool: the service was closed, after 2 s');
  });
});

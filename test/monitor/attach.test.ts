import { describe, expect, it, vi } from 'vitest';
import { attachMonitors } from '../../src/monitor/index.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { runScript } from '../support/script.js';
import { attach, captureLog, NASTY, plainPool, saved, switchedPool } from './support.js';

describe('a monitor of your own', () => {
  useFakeClock();

  it('gets the figures of all pools when something changed, at most once a second', async () => {
    const [a, b] = [plainPool({ name: 'a' }), plainPool({ name: 'b' })];
    const onStats = vi.fn();
    await attach([a, b], { onStats });
    for (let i = 0; i < 100; i++) await Promise.all([a.use(() => {}), pass(10)]);
    expect(onStats.mock.calls).toMatchObject([
      [
        [
          { name: 'a', borrows: 100 },
          { name: 'b', borrows: 0 },
        ],
      ],
    ]);
    await pass(5000);
    expect(onStats).toHaveBeenCalledTimes(1);
    await b.acquire();
    await pass(1000);
    expect(onStats.mock.calls[1][0][1]).toMatchObject({ name: 'b', active: 1 });
  });

  it('gets events until it is closed, once, and keeps its `this`', async () => {
    class Recorder {
      seen = [];
      onEvent({ type }) {
        this.seen.push(type);
      }
      close() {
        this.seen.push('close');
      }
    }
    const [pool, recorder] = [plainPool(), new Recorder()];
    const monitoring = await attach([pool], [recorder]);
    await pool.start();
    await Promise.all([monitoring.close(), monitoring.close()]);
    await pool.close();
    expect(recorder.seen).toEqual(['created', 'close']);
  });

  it('harms no call and no other monitor by throwing, and is reported once', async () => {
    const lines = captureLog();
    const pool = plainPool();
    const fail = () => Promise.reject(new Error('oops'));
    const good = { onStats: vi.fn(), close: vi.fn() };
    const bad = {
      onEvent: fail,
      close: fail,
      onStats(stats) {
        stats.length = 0;
        throw new Error('oops');
      },
    };
    const monitoring = await attach([pool], [bad, good]);
    expect(await pool.use(() => 7)).toBe(7);
    await pass(1000);
    await monitoring.close();
    expect(good.onStats.mock.calls[0][0]).toHaveLength(1);
    expect(good.close).toHaveBeenCalled();
    expect(lines).toEqual(['monitors[0]: onEvent threw (its later errors are not shown): oops']);
  });

  it('cannot hold up closing for more than three seconds', async () => {
    const monitoring = await attach([plainPool()], { close: () => new Promise(() => {}) });
    const closed = vi.fn();
    void monitoring.close().then(closed);
    await pass(3001);
    expect(closed).toHaveBeenCalled();
  });
});

describe('attachMonitors', () => {
  it('names every problem at once', async () => {
    const file = saved({ 'class.mjs': 'export default class {}' });
    const monitors = [
      'consol',
      { type: 'http', prot: 1 },
      { type: 'alerts', webhook: 'hooks/SECRET' },
      './no.js',
      file,
      { onStats: 1 },
    ];
    const { code, message } = await attachMonitors([plainPool(), plainPool(), {}], monitors).catch((error) => error);
    expect(code).toBe('INVALID_OPTION');
    for (const part of [
      'pools[1]: is also named "pool"',
      'pools[2]: must be a pool',
      'did you mean "console"?',
      'monitors[1].prot: is not an option; did you mean "port"?',
      'monitors[2].webhook: must be an http',
      '"./no.js" cannot be loaded',
      'monitors[4]: the default export',
      'monitors[5]: needs a type',
    ]) {
      expect(message).toContain(part);
    }
    expect(message).not.toContain('SECRET');
  });

  it.each([
    ['none', 0, 0],
    ['console', 0, 0],
    ['alerts', 0, 1],
    ['opentelemetry', 0, 0],
    [['prometheus', { type: 'http', listen: false }], 1, 1],
  ])('with %j times borrows %i times over, and probes %i', async (monitors, meters, watches) => {
    const pool = plainPool();
    const [measure, watch] = [vi.spyOn(pool, 'measure'), vi.spyOn(pool, 'watch')];
    await attach([pool], monitors);
    expect([measure.mock.calls.length, watch.mock.calls.length]).toEqual([meters, watches]);
  });

  it('never keeps the process alive, even with a page open and a webhook that hangs', async () => {
    const printed = await runScript(`
      import { once } from 'node:events';
      import { connect, createServer } from 'node:net';
      import { createPool } from 'millpond';
      import { attachMonitors } from 'millpond/monitor';
      const hook = createServer((socket) => { socket.unref(); hook.unref(); console.log('posted'); });
      await once(hook.listen(0, '127.0.0.1'), 'listening');
      const pool = createPool({ create() { throw new Error('no'); } });
      const webhook = 'http://127.0.0.1:' + hook.address().port;
      const { url } = await attachMonitors([pool], ['console', 'prometheus', 'opentelemetry', { type: 'alerts', webhook }, { type: 'http', port: 0 }]);
      connect(new URL(url).port, '127.0.0.1').unref();
      await pool.start().catch(() => {});
      await once(hook, 'connection');
      setTimeout(() => console.log('still alive'), 3000).unref();`);
    expect(printed).toBe('posted');
  });

  it.each([
    ['console,alerts', ''],
    ['opentelemetry', '@opentelemetry'],
    ['prometheus', '@opentelemetry,prom-client'],
  ])('with %s loads only "%s"', async (monitors, expected) => {
    const printed = await runScript(`
      import { createRequire } from 'node:module';
      import { attachMonitors } from 'millpond/monitor';
      await attachMonitors([], '${monitors}');
      const files = Object.keys(createRequire(process.cwd() + '/').cache).join();
      console.log(['@opentelemetry', 'prom-client', 'yaml'].filter((name) => files.includes(name)).join());`);
    expect(printed).toBe(expected);
  });
});

describe('the console monitor', () => {
  useFakeClock();

  it('writes a line for each pool whose figures changed', async () => {
    const lines = captureLog();
    const [a, b] = [plainPool({ name: 'a', max: 1 }), plainPool({ name: 'b' })];
    await attach([a, b], 'console');
    await pass(1000);
    await a.acquire();
    a.acquire().catch(() => {});
    await pass(3000);
    expect(lines).toEqual([
      'a: idle 0, active 0, waiting 0',
      'b: idle 0, active 0, waiting 0',
      'a: idle 0, active 1, waiting 1',
    ]);
  });

  it('folds repeats, and loses none of them at closing', async () => {
    const lines = captureLog();
    const pool = plainPool({ max: 1, acquireTimeoutMs: 100 });
    const monitoring = await attach([pool], 'console');
    await pool.acquire();
    for (let i = 0; i < 1000; i++) pool.acquire().catch(() => {});
    await pass(6000);
    pool.acquire().catch(() => {});
    await pass(200);
    await monitoring.close();
    const line = 'pool: a caller timed out after 100 ms';
    expect(lines.filter((each) => each.includes('timed'))).toEqual([
      line,
      `${line} (999 more times)`,
      `${line} (1 more time)`,
    ]);
  });

  it('tells of a long outage in a few lines', async () => {
    const lines = captureLog();
    const { pool, stop, start } = switchedPool({ min: 1 });
    await pool.start();
    await attach([pool], 'console');
    stop();
    await pass(600_000);
    start();
    await pass(10_000);
    expect(lines.filter((line) => !line.includes('idle'))).toEqual([
      'pool: a connection died: hung up',
      'pool: a connect failed: connect ECONNREFUSED',
      'pool: down: connect ECONNREFUSED',
      'pool: up again',
    ]);
  });

  it('keeps names and messages on one line, and hides the password of a URL', async () => {
    const lines = captureLog();
    const pool = plainPool({
      name: NASTY,
      create: () => Promise.reject(new Error(`db://ann:hun@ter2@host/x ${NASTY}`)),
    });
    await attach([pool]);
    pool.start().catch(() => {});
    await pass(2000);
    expect(lines.filter((line) => line.startsWith('ALERT'))).toHaveLength(1);
    for (const line of lines) {
      expect(line).toContain('<img src=x');
      expect(line).not.toMatch(/[\p{Cc}\u2028]|ter2/u);
    }
  });
});

import { pino } from 'pino';
import { describe, expect, it } from 'vitest';
import { attachMonitors } from '../../src/monitor/index.js';
import { failureOf } from '../support/common.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { attach, captureLog, plainPool, switchedPool } from './support.js';

function pinoInto(records) {
  const options = { base: undefined, timestamp: false, formatters: { level: (level) => ({ level }) } };
  return pino(options, { write: (line) => records.push(JSON.parse(line)) });
}

describe('a logger', () => {
  useFakeClock();

  it('gets records in place of standard error, folded alike', async () => {
    const [lines, records] = [captureLog(), []];
    const pool = plainPool({ max: 1, acquireTimeoutMs: 100 });
    await attach([pool], 'console', { logger: pinoInto(records) });
    await pool.acquire();
    for (let i = 0; i < 1000; i++) pool.acquire().catch(() => {});
    await pass(7000);
    const msg = 'pool: a caller timed out after 100 ms';
    expect(records).toEqual([
      { level: 'warn', event: 'timeout', pool: 'pool', msg },
      {
        level: 'info',
        event: 'stats',
        pool: 'pool',
        idle: 0,
        active: 1,
        waiting: 0,
        msg: 'pool: idle 0, active 1, waiting 0',
      },
      { level: 'warn', event: 'timeout', pool: 'pool', repeats: 999, msg: `${msg} (999 more times)` },
    ]);
    expect(lines).toEqual([]);
  });

  it('gets an outage and its alert as errors, and their end as information', async () => {
    const records = [];
    const { pool, stop, start } = switchedPool({ name: '100%s', min: 1 });
    await pool.start();
    await attach([pool], undefined, { logger: pinoInto(records) });
    stop();
    await pass(3000);
    start();
    await pass(10_000);
    expect(records.filter(({ event }) => ['down', 'up', 'alert'].includes(event))).toMatchObject([
      { level: 'error', event: 'down', code: 'ECONNREFUSED', msg: '"100%s": down: connect ECONNREFUSED' },
      { level: 'error', event: 'alert', kind: 'unreachable', state: 'firing', pool: '100%s' },
      { level: 'info', event: 'up' },
      { level: 'info', event: 'alert', state: 'resolved' },
    ]);
  });

  it("never gets a user's error itself, which may hold a password", async () => {
    const records = [];
    const error = Object.assign(new Error('db://ann:hunter2@host'), { config: { password: 'hunter2' } });
    const pool = plainPool({ create: () => Promise.reject(error) });
    await attach([pool], undefined, { logger: pinoInto(records) });
    pool.start().catch(() => {});
    await pass(2000);
    expect(JSON.stringify(records)).toContain('db://***@host');
    expect(JSON.stringify(records)).not.toContain('hunter2');
  });

  it('harms nothing by throwing or rejecting', async () => {
    const { pool, stop } = switchedPool({ min: 1 });
    await pool.start();
    const fail = () => {
      throw new Error('oops');
    };
    const monitoring = await attach([pool], undefined, {
      logger: { info: fail, warn: async () => fail(), error: fail },
    });
    stop();
    await pass(3000);
    expect(monitoring.alerts()).toHaveLength(1);
  });

  it('must have all three methods', async () => {
    const error = await failureOf(attachMonitors([], undefined, { logger: { info() {} } }));
    expect(error).toMatchObject({
      code: 'INVALID_OPTION',
      message: expect.stringContaining('options.logger: must be'),
    });
  });
});

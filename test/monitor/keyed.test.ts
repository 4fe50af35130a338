import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { describe, expect, it } from 'vitest';
import { createKeyedPool } from '../../src/index.js';
import { pass, useFakeClock } from '../support/fakes.js';
import { Reader } from './opentelemetry.js';
import { ask, attach, captureLog, closing } from './support.js';

describe('a keyed pool', () => {
  useFakeClock();

  it("is one pool to every monitor, which one key's outage does not take down, and no key shows", async () => {
    const [lines, reader] = [captureLog(), new Reader()];
    const create = ({ key }) => (key === 'customer-down' ? Promise.reject(new Error('refused')) : {});
    const pool = closing(createKeyedPool({ name: 'tenants', create, max: 1, maxTotal: 5, leakAfterMs: 1000 }));
    const monitoring = await attach(
      [pool],
      [
        'console',
        'alerts',
        { type: 'http', listen: false },
        { type: 'opentelemetry', meterProvider: new MeterProvider({ readers: [reader] }) },
      ],
    );
    await Promise.all(['customer-a', 'customer-b'].map((key) => pool.acquire({ key })));
    for (const key of ['customer-a', 'customer-down']) pool.acquire({ key, timeoutMs: 500 }).catch(() => {});
    await pass(3000);

    expect(monitoring.health()).toMatchObject({ healthy: true, services: [{ name: 'tenants', state: 'degraded' }] });
    expect(monitoring.alerts().map(({ kind }) => kind)).toContain('timeouts');
    const answers = await Promise.all(['/metrics', '/live', '/health', '/stats'].map((path) => ask(monitoring, path)));
    expect(answers[0]).toContain('millpond_connections{pool="tenants",state="active"} 2');
    expect(answers[0]).toContain('millpond_max_connections{pool="tenants"} 5');
    expect(JSON.stringify([answers, lines, [...(await reader.byName()).values()]])).not.toContain('customer');
  });
});

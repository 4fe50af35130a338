// What the process around a pool may do: freeze, stall, load it late, or fake its timers.
import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { buildSync } from 'esbuild';
import { afterEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { Deadlines } from '../../src/base/deadlines.js';
import { createCluster, createKeyedPool, createPool } from '../../src/index.js';
import { scratchFolder } from '../support/common.js';
import { pass, rig, sleep, track } from '../support/fakes.js';
import { describeNeeding } from '../support/needs.js';
import { ROOT } from '../support/script.js';
import { survivesFakeTimers } from './fake-timers.js';

afterEach(() => void vi.useRealTimers());
const stall = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
const run = async (node, ...args) => (await promisify(execFile)(node, args, { cwd: ROOT, timeout: 60_000 })).stdout;

describe.each([
  ['a pool', createPool, {}, {}],
  ['a cluster', createCluster, { nodes: 'a,b' }, {}],
  ['a keyed pool', createKeyedPool, { maxTotal: 5 }, { key: 'k' }],
])('%s', (_, create, base, where) => {
  const make = (options) => {
    const made = rig(create, { ...base, ...options });
    return { ...made, borrowId: () => made.pool.use(({ id }) => id, where) };
  };

  describe.each(['idleTimeoutMs', 'maxLifetimeMs'])('lends no connection past its %s', (option) => {
    it.each(['before', 'after'])('to a caller who comes %s the timers that a freeze held up', async (when) => {
      const { borrowId, destroyed } = make({ [option]: 100 });
      await borrowId();
      stall(120);
      if (when === 'after') await sleep(1);
      expect([await borrowId(), destroyed]).toEqual([2, [1]]);
    });

    it('after a sleep, which the monotonic clock does not see', async () => {
      vi.useFakeTimers();
      const { borrowId } = make({ [option]: 300_000 });
      await borrowId();
      vi.setSystemTime(Date.now() + 200_000);
      expect(await borrowId()).toBe(1);
      vi.setSystemTime(Date.now() + 300_000);
      expect(await borrowId()).not.toBe(1);
    });
  });

  it('validates after a sleep', async () => {
    vi.useFakeTimers();
    const { borrowId } = make({ validate: () => false });
    await borrowId();
    vi.setSystemTime(Date.now() + 60_000);
    expect(await borrowId()).toBe(2);
  });
});

it('hands over no connection whose life ended in a freeze during its lease', async () => {
  const { pool } = rig(createPool, { max: 1, maxLifetimeMs: 100 });
  const holder = await pool.acquire();
  const next = pool.use(({ id }) => id);
  stall(120);
  holder.release();
  expect(await next).toBe(2);
});

it('replaces the connections that min keeps after a long sleep, but not when the clock is set back', async () => {
  vi.useFakeTimers();
  const { pool, destroyed } = rig(createPool, { min: 2 });
  await pool.start();
  vi.setSystemTime(Date.now() - 3_600_000);
  await pass(2000);
  expect(destroyed).toEqual([]);
  vi.setSystemTime(Date.now() + 3_600_000);
  await pass(1000);
  expect([destroyed, pool.stats().size]).toEqual([[1, 2], 2]);
});

describe('a stall of our own', () => {
  /** Two ends of a socket. What one writes has arrived at the other by the time `write` returns. */
  async function socketPair() {
    const server = createServer().listen(0, '127.0.0.1');
    await once(server, 'listening');
    const near = connect(server.address().port, '127.0.0.1');
    const [[far]] = await Promise.all([once(server, 'connection'), once(near, 'connect')]);
    onTestFinished(() => {
      near.destroy();
      far.destroy();
      server.close();
    });
    return () => {
      far.write('reply');
      return once(near, 'data');
    };
  }

  it.each(['timeoutMs', 'signal'])('fails no call whose reply has arrived, with a deadline by %s', async (kind) => {
    const roundTrip = await socketPair();
    const failed = [];
    const fail = ({ name }) => failed.push(name);
    const deadlines = new Deadlines(fail, fail);
    const [answered, ignored] = ['answered', 'ignored'].map((name) => {
      const call = { name, signal: kind === 'signal' ? AbortSignal.timeout(20) : undefined };
      deadlines.add(call, kind === 'signal' ? Infinity : 20);
      return call;
    });
    // From here, timers come before the next read.
    await new Promise(setImmediate);
    const reply = roundTrip().then(() => deadlines.remove(answered));
    stall(60);
    await reply;
    await vi.waitFor(() => expect(failed).toEqual([ignored.name]));
  });

  it.each(['create', 'validate'])('fails no %s that needs several round trips', async (hook) => {
    const roundTrip = await socketPair();
    const handshake = async () => {
      await new Promise(setImmediate);
      stall(600);
      for (let i = 0; i < 5; i++) await roundTrip();
      return true;
    };
    const limits = { createTimeoutMs: 500, validateTimeoutMs: 500, validateOnReturn: true, acquireTimeoutMs: 20_000 };
    const pool = createPool({ create: () => 1, [hook]: handshake, ...limits });
    for (let i = 0; i < 2; i++) await pool.use(() => {});
    expect(pool.stats()).toMatchObject({ created: 1, connectFailures: 0, invalid: 0 });
    await pool.close();
  });
});

describe('fake timers', () => {
  const millpond = { createPool, createCluster, createKeyedPool };

  it.each([
    ['all', {}],
    ['only the timers', { toFake: ['setTimeout', 'clearTimeout'] }],
  ])("of vitest's, faking %s", (_, config) =>
    survivesFakeTimers(millpond, {
      fake: () => vi.useFakeTimers(config),
      restore: () => vi.useRealTimers(),
      advance: (ms) => vi.advanceTimersByTime(ms),
    }),
  );

  it('let the clock of a test run a time-out exactly', async () => {
    vi.useFakeTimers();
    const pool = createPool({ create: () => 1, max: 1 });
    await pool.acquire();
    await pass(4000);
    const caller = track(pool.acquire());
    await pass(4999);
    expect(caller.settled).toBe(false);
    await pass(1);
    expect(caller.error.code).toBe('ACQUIRE_TIMEOUT');
  });

  it.each(['before', 'after'])("of Jest's, turned on %s millpond is loaded", { timeout: 90_000 }, async (when) => {
    const folder = scratchFolder();
    const contents = `
      ${when === 'before' ? 'jest.useFakeTimers();' : ''}
      const millpond = require('./dist/index.js');
      const { survivesFakeTimers } = require('./test/pool/fake-timers.js');
      test('survives', () => survivesFakeTimers(millpond, {
        fake: () => jest.useFakeTimers(),
        restore: () => jest.useRealTimers(),
        advance: (ms) => jest.advanceTimersByTime(ms),
      }), 30000);`;
    const outfile = join(folder, 'pool.test.js');
    buildSync({ stdin: { contents, resolveDir: ROOT }, bundle: true, platform: 'node', outfile });
    const config = JSON.stringify({ rootDir: folder, transform: {}, cacheDirectory: join(folder, 'cache') });
    const output = await run(process.execPath, 'node_modules/jest/bin/jest.js', '-i', '--json', '--config', config);
    expect(JSON.parse(output)).toMatchObject({ success: true, numPassedTests: 1 });
  });
});

for (const major of [undefined, 22, 24, 26]) {
  const node = major === undefined ? process.execPath : join(ROOT, `.cache/node-${major}/bin/node`);
  const script = async (source) => (await run(node, '--input-type=module', '--eval', source)).trim();
  const missing = !existsSync(node) && `Node ${major} is not installed; .ci/node.sh does that`;

  describeNeeding(`on Node ${major ?? process.versions.node}`, missing, () => {
    it('hooks run in no context, though millpond was loaded in one, and though a hook enters one', async () => {
      const source = `
        import { AsyncLocalStorage } from 'node:async_hooks';
        import { createRequire } from 'node:module';
        const request = new AsyncLocalStorage();
        const { createPool } = request.run('first', () => createRequire(import.meta.url)('millpond'));
        const seen = new Set();
        const hook = (name) => () => {
          seen.add(name + ':' + request.getStore());
          request.enterWith(name);
          return true;
        };
        const hooks = Object.fromEntries(['create', 'validate', 'reset', 'destroy'].map((name) => [name, hook(name)]));
        await request.run('second', async () => {
          const pool = createPool({ ...hooks, validateOnReturn: true });
          pool.subscribe(() => seen.add('listener:' + request.getStore()));
          await pool.use(() => Promise.reject()).catch(() => {});
          await pool.use(() => seen.add('work:' + request.getStore()));
          await pool.close();
        });
        console.log([...seen].sort().join());`;
      const nowhere = ['create', 'destroy', 'listener', 'reset', 'validate'].map((name) => `${name}:undefined`);
      expect((await script(source)).split(',')).toEqual([...nowhere, 'work:second']);
    });

    it('a waiting caller keeps the process alive under fake timers too', async () => {
      const source = `
        import { mock } from 'node:test';
        import { createPool } from 'millpond';
        const realSetTimeout = setTimeout;
        mock.timers.enable();
        const create = () => new Promise((resolve) => realSetTimeout(resolve, 50, 'served').unref());
        createPool({ create }).use(console.log);`;
      expect(await script(source)).toContain('served');
    });

    it.each([
      ['before', undefined],
      ['after', undefined],
      ['after', ['setTimeout']],
    ])("node:test's fake timers work, turned on %s millpond is loaded, for %j", async (when, apis) => {
      const source = `
        import { mock } from 'node:test';
        import { survivesFakeTimers } from './test/pool/fake-timers.js';
        const restore = () => mock.timers.reset();
        const fake = () => mock.timers.enable(${JSON.stringify(apis && { apis }) ?? ''});
        ${when === 'before' ? 'fake();' : ''}
        await survivesFakeTimers(await import('millpond'), { fake, restore, advance: (ms) => mock.timers.tick(ms) });
        console.log('survived');`;
      expect(await script(source)).toContain('survived');
    });
  });
}

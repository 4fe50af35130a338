import { writeFileSync } from 'node:fs';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openServices } from '../../src/services/index.js';
import * as griddb from '../griddb/server.js';
import * as kudu from '../kudu/servers.js';
import { closing, labServer, saved, textAt } from '../monitor/support.js';
import { failureOf, times } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { startProxy } from '../support/proxy.js';
import { Lab } from '../thrift/servers.js';
import { problemsFrom } from './support.js';

/** A type whose server takes any password but `wrong`, and has every node but those named `dead`. */
function fakeType() {
  const open = new Set();
  const gate = { opened: Promise.resolve(), waiting: 0 };
  const fake = vi.fn(({ password = 'p' }) => ({
    async create({ node, key }) {
      if (password === 'slow') await (gate.waiting++, gate.opened);
      if (password === 'wrong' || node === 'dead' || key === 'gone')
        throw Object.assign(new Error('refused'), { permanent: true });
      const connection = { password, node, key };
      open.add(connection);
      return connection;
    },
    destroy: (connection) => connection.password === password && open.delete(connection),
  }));
  return { fake, open, gate };
}

async function opened(first, monitor = 'none') {
  const { fake, ...server } = fakeType();
  const textOf = (services, section = monitor) => JSON.stringify({ monitor: section, services }, undefined, 1);
  const file = saved({ f: textOf(first) });
  const services = closing(await openServices(file, { types: { fake, other: (options) => fake(options) } }));
  const reload = (...config) => {
    writeFileSync(file, textOf(...config));
    return services.reload();
  };
  return { services, reload, file, fake, ...server };
}

const db = (password, more) => ({ type: 'fake', options: { password }, ...more });
const thrift = (nodes, more) => ({ type: 'thrift', nodes, ...more });
const seen = (pool, options) => pool.use((connection) => connection, options);
const NOTHING = { added: [], changed: [], removed: [] };

describe('a reload', () => {
  it('of the same file touches nothing', async () => {
    const { services, fake, open } = await opened({ db: db('a') });
    const before = [...open];
    expect(await services.reload()).toEqual(NOTHING);
    expect([[...open], fake.mock.calls.length]).toEqual([before, 1]);
  });

  it('changes bounds and time-outs, and keeps the connections', async () => {
    const { services, reload } = await opened({ db: db('a', { pool: { max: 5 } }) });
    const pool = services.pool('db');
    const first = await seen(pool);
    expect(await reload({ db: db('a', { pool: { max: 1, acquireTimeoutMs: 7 } }) })).toEqual({
      ...NOTHING,
      changed: ['db'],
    });
    expect((await pool.acquire()).value).toBe(first);
    await expect(pool.acquire()).rejects.toThrow('no connection within 7 ms');
  });

  it.each([
    ['pool', {}, undefined],
    ['pool', { nodes: ['x', 'y'] }, undefined],
    ['keyedPool', { keyed: true, pool: { maxTotal: 5 } }, { key: 'k' }],
  ])('rotates the password of a %s with %j, and breaks no lease', async (accessor, more, options) => {
    const { services, reload, open } = await opened({ db: db('old', more) });
    const pool = services[accessor]('db');
    const lease = await pool.acquire(options);
    await reload({ db: db('new', more) });
    expect(services[accessor]('db')).toBe(pool);
    expect([lease.value.password, open.has(lease.value), (await seen(pool, options)).password]).toEqual([
      'old',
      true,
      'new',
    ]);
    lease.release();
    await until(() => [...open].every(({ password }) => password === 'new'));
    await services.close();
    expect(open.size).toBe(0);
  });

  it('revives a lazy service whose password was wrong', async () => {
    const { services, reload } = await opened({ db: db('wrong', { lazy: true }) });
    await expect(seen(services.pool('db'))).rejects.toThrow('refused');
    await reload({ db: db('right', { lazy: true }) });
    expect(await seen(services.pool('db'))).toMatchObject({ password: 'right' });
  });

  it('adds and removes services, and the monitors follow', async () => {
    const { services, reload, open } = await opened(
      { old: db('a', { pool: { max: 1 } }), stays: db('b') },
      { type: 'http', port: 0 },
    );
    const old = services.pool('old');
    const lease = await old.acquire();
    const waiting = seen(old);
    expect(await reload({ stays: db('b'), new: db('c') })).toEqual({ added: ['new'], changed: [], removed: ['old'] });
    await expect(old.acquire()).rejects.toMatchObject({ code: 'POOL_CLOSED' });
    expect(() => services.pool('old')).toThrow('no service is named "old"');
    expect(services.monitoring.health()).toMatchObject({
      healthy: true,
      services: [{ name: 'stays' }, { name: 'new' }],
    });
    const metrics = await textAt(`${services.monitoring.url}metrics`);
    expect([metrics.includes('pool="new"'), metrics.includes('pool="old"')]).toEqual([true, false]);
    lease.release();
    expect(await waiting).toMatchObject({ password: 'a' });
    await until(() => open.size === 2);
  });

  it("leaves a removed service's leases to the deadline of close", async () => {
    const { services, reload, open } = await opened({ old: db('a'), stays: db('b') });
    await services.pool('old').acquire();
    await reload({ stays: db('b') });
    await services.close({ timeoutMs: 0 });
    expect(open.size).toBe(0);
  });

  it('moves a Thrift node under load, for a client that was handed out before', async () => {
    const [a, b] = await Promise.all([labServer(), labServer()]);
    const { services, reload } = await opened({ lab: thrift(a.address) });
    const lab = services.thrift('lab').client(Lab);
    const callers = times(8, async () => {
      while ((await lab.whoami()) !== b.address);
    });
    const slow = lab.sleep(200);
    await reload({ lab: thrift(b.address, { callTimeoutMs: 10_000 }) });
    await Promise.all(callers);
    expect([await slow, await lab.whoami()]).toEqual([200, b.address]);
    expect(services.stats()).toMatchObject([{ failedCalls: 0, nodes: [{ node: b.address }] }]);
    await reload({ lab: thrift(b.address, { callTimeoutMs: 20 }) });
    await expect(lab.sleep(5000)).rejects.toMatchObject({ code: 'CALL_TIMEOUT' });
  });

  it('is not stopped half-way by a client that its user has closed', async () => {
    const [a, b] = [`127.0.0.1:${await freePort()}`, `127.0.0.2:${await freePort()}`];
    const { services, reload } = await opened({ lab: thrift(a, { lazy: true }), db: db('old') });
    await services.get('lab').close();
    await reload({ lab: thrift(b, { lazy: true }), db: db('new') });
    expect(await seen(services.pool('db'))).toMatchObject({ password: 'new' });
  });

  it('reads variables and secret files again', async () => {
    const env = { USER: 'a' };
    const secret = saved({ secret: '1\n' });
    const config = { monitor: 'none', services: { db: db(`\${USER}:\${file:${secret}}`) } };
    const services = closing(await openServices(config, { env, types: { fake: fakeType().fake } }));
    env.USER = 'b';
    writeFileSync(secret, '2\n');
    await services.reload();
    expect(await seen(services.pool('db'))).toMatchObject({ password: 'b:2' });
  });
});

describe('a reload that fails changes nothing', () => {
  const FIRST = {
    pool: db('a'),
    cluster: db('a', { nodes: ['x'] }),
    keyed: db('a', { keyed: true, pool: { maxTotal: 5 } }),
    spare: db('a'),
  };
  /** Beside the fault, each has changes that would work. */
  const SOUND = { ...FIRST, pool: db('b', { pool: { max: 3 } }), spare: undefined, extra: db('b') };

  it.each([
    ['a bad key', { extra: db('b', { max: 1 }) }, 'INVALID_CONFIG', 'did you mean "pool.max"'],
    [
      'a wrong password',
      { pool: db('wrong') },
      'CONNECT_FAILED',
      'service "pool" cannot change: cannot connect: refused',
    ],
    [
      "a keyed pool's wrong password",
      { keyed: { ...FIRST.keyed, ...db('wrong') } },
      'CONNECT_FAILED',
      'service "keyed" cannot change',
    ],
    ['a new service that is down', { extra: db('wrong') }, 'CONNECT_FAILED', 'service "extra" cannot start'],
    ['a move to a dead node', { cluster: db('a', { nodes: ['dead'] }) }, 'CONNECT_FAILED', 'cannot connect to dead'],
    [
      'a dead node beside a live one',
      { cluster: db('a', { nodes: ['x', 'dead'] }) },
      'CONNECT_FAILED',
      'cannot connect to dead: refused',
    ],
    [
      'another type',
      { pool: { type: 'other' } },
      'INVALID_CONFIG',
      'f:5: services.pool.type: cannot change while the service runs',
    ],
    ['a pool made keyed', { pool: FIRST.keyed }, 'INVALID_CONFIG', 'services.pool.keyed: cannot change'],
    [
      'a pool made a cluster',
      { pool: FIRST.cluster },
      'INVALID_CONFIG',
      'services.pool.nodes: cannot be added or removed',
    ],
    [
      'another spelling',
      { pool: undefined, Pool: db('a') },
      'INVALID_CONFIG',
      'services.Pool: cannot be spelt otherwise',
    ],
  ])('with %s', async (_, fault, code, words) => {
    const { services, reload, open } = await opened(FIRST);
    await seen(services.keyedPool('keyed'), { key: 'k' });
    const [stats, connections] = [services.stats(), [...open]];
    const error = await failureOf(reload({ ...SOUND, ...fault }));
    expect([error.code, error.message]).toEqual([code, expect.stringContaining(words)]);
    expect([services.stats(), [...open]]).toEqual([stats, connections]);
    expect(await reload(SOUND)).toEqual({ added: ['extra'], changed: ['pool'], removed: ['spare'] });
  });

  it('and names all that cannot change live, with its line', async () => {
    const store = thrift(`127.0.0.1:${await freePort()}`, { lazy: true });
    const { reload, file } = await opened({ store });
    expect(await problemsFrom(reload({ store: { ...store, protocol: 'compact' } }, 'console'), file)).toEqual([
      'f:2: monitor: cannot change without a restart',
      expect.stringMatching(/^f:8: services.store.protocol: cannot change/),
    ]);
  });

  it('when the file is half written', async () => {
    const { services, file } = await opened(FIRST);
    for (const text of ['', '{ "services": {']) {
      writeFileSync(file, text);
      await expect(services.reload()).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
    }
    expect(services.stats()).toHaveLength(4);
  });
});

describe('a reload beside other work', () => {
  async function stuck() {
    const rig = await opened({ db: db('a', { pool: { createTimeoutMs: 60_000 } }) });
    let proceed;
    rig.gate.opened = new Promise((resolve) => (proceed = resolve));
    onTestFinished(proceed);
    const reloading = rig.reload({ db: db('slow', { pool: { createTimeoutMs: 60_000 } }) });
    await until(() => rig.gate.waiting > 0);
    return { ...rig, reloading, proceed };
  }

  it('serves with the old settings until the new are proved, and the next waits its turn', async () => {
    const { services, reload, reloading, proceed } = await stuck();
    const next = reload({ db: db('last') });
    expect(await seen(services.pool('db'))).toMatchObject({ password: 'a' });
    proceed();
    await Promise.all([reloading, next]);
    expect(await seen(services.pool('db'))).toMatchObject({ password: 'last' });
  });

  it('is ended by close, and leaves nothing open', async () => {
    const { services, reloading, proceed, open } = await stuck();
    const failure = failureOf(reloading);
    await services.close();
    expect((await failure).code).toBe('POOL_CLOSED');
    proceed();
    await expect(services.reload()).rejects.toMatchObject({ code: 'POOL_CLOSED' });
    await until(() => open.size === 0);
  });
});

describeNeeding('a reload of a Kudu service', kudu.missing, () => {
  it('changes its user and bounds under load', async () => {
    const cluster = await kudu.startCluster();
    onTestFinished(() => cluster.stop());
    const store = { type: 'kudu', masters: cluster.addresses };
    const { services, reload } = await opened({ store });
    const client = services.kudu('store');
    await client.createTable('t', { columns: { id: 'int32' }, primaryKey: ['id'], replicas: 1 });
    let [written, done] = [0, false];
    const writers = times(4, async () => {
      while (!done) await client.insert('t', { id: written++ });
    });
    await reload({ store: { ...store, username: 'other', pool: { max: 2 } } });
    await until(() => client.stats().destroyed > 0);
    done = true;
    await Promise.all(writers);
    expect(await client.search('t', {})).toHaveLength(written);
    expect(client.stats().nodes.map(({ max }) => max)).toEqual([2, 2]);
  }, 90_000);
});

it('a reload of a GridDB service refuses a wrong password, and takes the right one and another seed', async (context) => {
  if (griddb.missing) context.skip(griddb.missing);
  const server = await griddb.startGridDB();
  onTestFinished(() => server.stop());
  const proxy = await startProxy(Number(server.address.split(':')[1]));
  onTestFinished(() => proxy.close());
  const grid = { type: 'griddb', ...server.options };
  const { services, reload } = await opened({ grid: { ...grid, password: 'wrong', lazy: true } });
  const client = services.griddb('grid');
  await expect(client.listContainers()).rejects.toMatchObject({ code: 'AUTH_FAILED' });
  await reload({ grid });
  const containers = await client.listContainers();
  await expect(reload({ grid: { ...grid, password: 'wrong' } })).rejects.toMatchObject({ code: 'AUTH_FAILED' });
  await reload({ grid: { ...grid, nodes: proxy.address } });
  expect(await client.listContainers()).toEqual(containers);
  expect(client.stats().nodes.map(({ node }) => node)).toContain(proxy.address);
}, 120_000);

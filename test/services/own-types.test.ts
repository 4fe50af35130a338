import { dirname, join } from 'node:path';
import { inspect } from 'node:util';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openServices } from '../../src/services/index.js';
import { closing, saved, textAt } from '../monitor/support.js';
import { failureOf } from '../support/common.js';
import { problemsFrom, problemsOf, settingsOf } from './support.js';

const echo = (options) => ({ create: ({ node, key }) => ({ options, node, key }) });
const open = async (services, types = { echo }, monitor = 'none') =>
  closing(await openServices({ services, monitor }, { types }));
const borrowed = (pool, options) => pool.use((value) => value, options);
const ofType = (type) => `monitor: none\nservices:\n  db:\n    type: ${type}\n    options: { url: u }\n`;

describe('a type of your own', () => {
  it.each([
    ['db.mjs', 'export default ({ url }) => ({ create: () => url })'],
    ['db.mjs', 'export default async ({ url }) => new (class { url = url; create() { return this.url; } })()'],
    ['db.cjs', 'module.exports = ({ url }) => ({ create: () => url })'],
  ])('comes from a module beside the file that names it: %s %s', async (name, source) => {
    const file = saved({
      'conf/f': ofType(`./${name}`),
      [`conf/${name}`]: source,
      overlay: 'services: { db: { pool: { max: 3 } } }',
    });
    const services = closing(await openServices([file, join(dirname(file), '../overlay')]));
    expect(services.stats()).toMatchObject([{ name: 'db', size: 1, max: 3 }]);
    expect(await borrowed(services.pool('DB'))).toBe('u');
  });

  it.each([
    [undefined, '"./db.mjs" cannot be loaded'],
    ['export default (', '"./db.mjs" cannot be loaded'],
    ['export const create = 1', '"./db.mjs" has no default export'],
    ['export default { create() {} }', 'the default export of "./db.mjs" must be a function'],
    ['export default () => {}', '"./db.mjs" must give an object with a create function, not undefined'],
    ['export default () => ({})', '"./db.mjs" gives the wrong hooks: create is required'],
    [
      'export default () => ({ create() {}, destory() {} })',
      '"./db.mjs" gives the wrong hooks: destory is not an option; did you mean "destroy"?',
    ],
    ['export default () => { throw new Error("no host") }', '"./db.mjs" threw: no host'],
  ])('stops start-up with its path when the module is %j', async (source, cause) => {
    const file = saved({ f: ofType('./db.mjs'), ...(source && { 'db.mjs': source }) });
    expect(await problemsFrom(openServices(file), file)).toEqual([
      expect.stringContaining(`f:4: services.db.type: ${cause}`),
    ]);
  });

  it('stops start-up if it never answers', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const silent = vi.fn(() => new Promise(() => {}));
    const failure = failureOf(open({ db: { type: 'silent' } }, { silent }));
    await vi.waitFor(() => expect(silent).toHaveBeenCalled());
    await vi.advanceTimersByTimeAsync(60_000);
    expect((await failure).message).toContain('services.db.type: "silent" gave no hooks within 60 s');
  });

  it('may change its options, and is not asked again by a reload', async () => {
    const filling = vi.fn((options) => {
      options.hosts[0].port ??= 5432;
      return echo(options);
    });
    const services = await open({ db: { type: 'filling', options: { hosts: [{ name: 'a' }] } } }, { filling });
    expect((await services.reload()).changed).toEqual([]);
    expect(filling).toHaveBeenCalledTimes(1);
    expect((await borrowed(services.pool('db'))).options).toEqual({ hosts: [{ name: 'a', port: 5432 }] });
  });

  it('may be named in any letter case, and is suggested only when near', async () => {
    expect(await settingsOf(ofType('ECHO'), {}, { echo })).toHaveProperty('db');
    expect(await problemsOf(ofType('ecko'), {}, { echo })).toEqual([expect.stringContaining('did you mean "echo"?')]);
    for (const name of ['postgres', 'constructor'])
      expect(await problemsOf(ofType(name), {}, { echo })).toEqual([expect.stringMatching(/must be given in types$/)]);
  });

  it('gets numbers and booleans where the file has no quotes, and text from variables', async () => {
    const written =
      '{ port: 5432, ratio: 0.50, ssl: False, pin: 0123, code: "42", id: 12345678901234567890, at: ${PORT}, no: ~, blank: , all: [1, x] }';
    const { db } = await settingsOf(
      ofType('echo').replace('{ url: u }', () => written),
      { PORT: '1' },
      { echo },
    );
    expect(db.options).toEqual({
      port: 5432,
      ratio: 0.5,
      ssl: false,
      pin: '0123',
      code: '42',
      id: '12345678901234567890',
      at: '1',
      no: null,
      blank: undefined,
      all: [1, 'x'],
    });
  });

  it('has its other keys checked as a driver has', async () => {
    const text = `${ofType('echo')}    max: 5\n    pool: { min: many }\n`;
    expect(await problemsOf(text, {}, { echo })).toEqual([
      'f:6: services.db.max: is not an option; did you mean "pool.max"?',
      expect.stringMatching(/^f:7: services.db.pool.min: must be a whole number/),
    ]);
  });

  it('cannot show its options by throwing them', async () => {
    const picky = ({ login }) => new URL(`no URL ${login.password}`);
    const strict = ({ login }) => Promise.reject(new Error(`bad password ${login.password}`));
    for (const type of [picky, strict]) {
      const error = await failureOf(
        open({ db: { type: 'x', options: { login: { password: 'hunter2' } } } }, { x: type }),
      );
      expect(inspect(error, { depth: null })).not.toContain('hunter2');
    }
  });

  it.each([
    [{ Thrift: echo }, 'Thrift is a built-in type'],
    [{ redis: { create() {} } }, 'types.redis: must be a function'],
  ])('is refused as %o', (types, cause) => expect(open({}, types)).rejects.toThrow(cause));

  it('is proved at start-up unless it is lazy', async () => {
    const create = vi.fn(() => Promise.reject(Object.assign(new Error('wrong password'), { permanent: true })));
    const types = { bad: () => ({ create }) };
    await open({ db: { type: 'bad', lazy: true } }, types);
    expect(create).not.toHaveBeenCalled();
    await expect(open({ db: { type: 'bad' } }, types)).rejects.toMatchObject({
      code: 'CONNECT_FAILED',
      message: expect.stringMatching(/^service "db" cannot start: .*wrong password/),
    });
  });

  it('is a cluster with nodes, and goes round one that is down', async () => {
    const some = () => ({ create: ({ node }) => (node === 'dead' ? Promise.reject(new Error('refused')) : node) });
    const services = await open({ db: { type: 'some', nodes: 'dead, live' } }, { some });
    expect(await Promise.all([1, 2, 3].map(() => borrowed(services.pool('db'))))).toEqual(['live', 'live', 'live']);
  });

  it('is a keyed pool with keyed, which start-up does not connect to', async () => {
    const services = await open({ db: { type: 'echo', keyed: true, pool: { maxTotal: 2 } } });
    expect(services.stats()).toMatchObject([{ created: 0, keys: 0 }]);
    expect(await borrowed(services.keyedPool('db'), { key: 'acme' })).toMatchObject({ key: 'acme' });
    expect(() => services.pool('db')).toThrow('reach it by keyedPool(), not pool()');
  });

  it('needs maxTotal if it is keyed, and then takes no min or nodes', async () => {
    expect(
      await problemsOf(`${ofType('echo')}    keyed: yes\n    nodes: a\n    pool: { min: 1 }\n`, {}, { echo }),
    ).toEqual([
      expect.stringContaining('f:7: services.db.nodes: cannot go with keyed'),
      expect.stringContaining('f:8: services.db.pool.min: '),
      expect.stringContaining('f:8: services.db.pool.maxTotal: is required'),
    ]);
  });

  it('is on the same /health and /metrics as the others', async () => {
    const { monitoring } = await open({ db: { type: 'echo' } }, { echo }, { type: 'http', port: 0 });
    expect(JSON.parse(await textAt(`${monitoring.url}health`))).toMatchObject({
      healthy: true,
      services: [{ name: 'db' }],
    });
    expect(await textAt(`${monitoring.url}metrics`)).toContain('pool="db"');
  });

  it('is told how to be reached', async () => {
    const services = await open({ db: { type: 'echo' } });
    expect(() => services.thrift('db')).toThrow('service "db" is of type echo: reach it by pool(), not thrift()');
  });
});

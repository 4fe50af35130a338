import { pathToFileURL } from 'node:url';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { openServices } from '../../src/services/index.js';
import { captureLog, closing, labServer, saved } from '../monitor/support.js';
import { freePort, until } from '../support/loopback.js';
import { startProxy } from '../support/proxy.js';
import { runScript } from '../support/script.js';
import { Lab } from '../thrift/servers.js';

const thrift = (nodes, options) => ({ type: 'thrift', nodes, ...options });
const open = async (services, monitor = 'none') => closing(await openServices({ services, monitor }));
const deadAddress = async () => `127.0.0.1:${await freePort()}`;

async function proxied(server) {
  const proxy = await startProxy(server.port);
  onTestFinished(() => proxy.close());
  return proxy;
}

describe('openServices', () => {
  it('takes YAML, JSON, a URL or the same object', async () => {
    const { address } = await labServer();
    const config = { monitor: 'none', services: { lab: thrift('${AT}') } };
    const yaml = saved({ 'f.yaml': 'monitor: none\nservices:\n  lab: { type: thrift, nodes: ${AT} }' });
    for (const source of [yaml, saved({ 'f.json': JSON.stringify(config) }), pathToFileURL(yaml), config]) {
      const services = closing(await openServices(source, { env: { AT: address } }));
      expect(await services.thrift('lab').client(Lab).add(1, 2)).toBe(3);
    }
    expect(config.services.lab.nodes).toBe('${AT}');
  });

  it('gives each service its own pool and limits, under the name that the file spells', async () => {
    const { address } = await labServer();
    const services = await open({
      Full: thrift(address, { pool: { max: 1, acquireTimeoutMs: 200 } }),
      free: thrift(address, { pool: { max: 3 } }),
    });
    await services.thrift('full').acquire(Lab);
    await expect(services.thrift('FULL').acquire(Lab)).rejects.toThrow('pool "Full": no connection within 200 ms');
    expect(await services.thrift('free').client(Lab).add(1, 2)).toBe(3);
    expect(services.stats()).toMatchObject([
      { name: 'Full', max: 1, timeouts: 1 },
      { name: 'free', max: 3, timeouts: 0 },
    ]);
  });

  it('finds a name in any case or Unicode form, and lists the known ones for an unknown one', async () => {
    const lazy = thrift(await deadAddress(), { lazy: true });
    const services = await open({ Zähler: lazy, ['__proto__']: lazy });
    expect(services.thrift('ZA\u0308HLER')).toBe(services.get('zähler'));
    expect(services.get('__proto__').stats().name).toBe('__proto__');
    const unknown = (message) => expect.objectContaining({ code: 'UNKNOWN_SERVICE', message });
    expect(() => services.thrift('zahler')).toThrow(
      unknown('no service is named "zahler" (there are "Zähler", "__proto__"); did you mean "Zähler"?'),
    );
    expect(() => services.kudu('zähler')).toThrow(
      unknown('service "Zähler" is of type thrift: reach it by thrift(), not kudu()'),
    );
  });

  it('starts services side by side, and is unhealthy meanwhile', async () => {
    const silent = await proxied(await labServer());
    silent.onConnection = (pair) => (pair.up = () => {});
    const stuck = thrift(silent.address, { tls: true, pool: { createTimeoutMs: 20_000, createAttempts: 1 } });
    const port = await freePort();
    const failure = open({ a: stuck, b: stuck, c: stuck }, { type: 'http', port }).catch((error) => error);
    await until(() => silent.pairs.size === 3);
    const health = await fetch(`http://127.0.0.1:${port}/health`);
    expect([health.status, (await health.json()).phase]).toEqual([503, 'starting']);
    await silent.close();
    expect((await failure).code).toBe('CONNECT_FAILED');
  });

  it.each([
    ['thrift', (nodes) => ({ nodes })],
    ['kudu', (masters) => ({ masters })],
    ['griddb', (nodes) => ({ nodes, clusterName: 'c', username: 'u', password: 'p' })],
  ])('names a %s service that cannot start, and closes the others and the monitors', async (type, optionsFor) => {
    const proxy = await proxied(await labServer());
    const monitor = { close: vi.fn() };
    const services = { good: thrift(proxy.address), Bad: { type, ...optionsFor(await deadAddress()) } };
    const error = await open(services, monitor).catch((thrown) => thrown);
    expect([error.code, error.message]).toEqual([
      'CONNECT_FAILED',
      expect.stringMatching(/^service "Bad" cannot start: .*ECONNREFUSED/),
    ]);
    await until(() => proxy.accepted > 0 && proxy.pairs.size === 0);
    expect(monitor.close).toHaveBeenCalledTimes(1);
  });

  it('does not wait for a lazy service, which works once its server has come', async () => {
    const port = await freePort();
    const services = await open({ late: thrift(`127.0.0.1:${port}`, { lazy: true }) });
    expect(services.stats()).toMatchObject([{ size: 0, connectFailures: 0 }]);
    await labServer({ port });
    expect(await services.thrift('late').client(Lab).add(1, 2)).toBe(3);
  });

  it('connects to nothing if any part of the config is bad', async () => {
    const proxy = await proxied(await labServer());
    const good = thrift(proxy.address, { pool: { min: 2 } });
    await expect(open({ good, bad: {} })).rejects.toMatchObject({ code: 'INVALID_CONFIG' });
    await (await open({ other: thrift(proxy.address) })).thrift('other').client(Lab).add(1, 2);
    expect(proxy.accepted).toBe(1);
  });

  it.each([
    [undefined, undefined, 'INVALID_CONFIG', 'must be an object with the key services'],
    [{}, { monitors: 'none' }, 'INVALID_OPTION', 'did you mean "monitor"?'],
    [{}, { logger: { info() {} } }, 'INVALID_OPTION', 'logger: must be an object with the methods'],
    [[], {}, 'INVALID_CONFIG', 'the list of files is empty'],
    [{}, { env: 'A=1' }, 'INVALID_OPTION', 'env: must be an object'],
    [{}, { monitor: 'consol' }, 'INVALID_CONFIG', 'options.monitor: must be console'],
  ])('refuses the config %j with the options %j', async (config, options, code, words) => {
    await expect(openServices(config, options)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(words),
    });
  });
});

describe("a Thrift service's session", () => {
  const fileWith = (address, session) =>
    saved({
      f: JSON.stringify({ monitor: 'none', services: { lab: thrift(address, { session }) } }),
      'session.mjs': 'export default { greeting: "hello", open() {} }',
      'good.mjs': 'export default { open: () => "hello" }',
    });

  it('is a module beside the file', async () => {
    const services = closing(await openServices(fileWith((await labServer()).address, './good.mjs')));
    expect(await services.thrift('lab').use(Lab, (_, state) => state)).toBe('hello');
  });

  it.each([
    ['./none.mjs', 'session: "./none.mjs" cannot be loaded'],
    ['./session.mjs', 'session.greeting: is not an option'],
    ['hunter2', "session: must be a module's path, such as ./session.js"],
  ])('cannot be %s', (session, cause) => expect(openServices(fileWith('127.0.0.1:1', session))).rejects.toThrow(cause));
});

describe('closing', () => {
  it('finishes accepted calls, is unhealthy meanwhile, and closes the monitors last', async () => {
    const seen = [];
    const monitor = { onEvent: ({ type }) => seen.push(type), close: () => seen.push('close') };
    const services = await open({ lab: thrift((await labServer()).address) }, monitor);
    const lab = services.thrift('lab').client(Lab);
    const call = lab.sleep(100);
    const closed = Promise.all([services.close(), services.close()]);
    expect(services.monitoring.health()).toMatchObject({ healthy: false, phase: 'closing' });
    await expect(lab.add(1, 2)).rejects.toMatchObject({ code: 'POOL_CLOSED' });
    await closed;
    expect(await call).toBe(100);
    expect(seen.filter((type) => type !== 'callFailed')).toEqual(['created', 'destroyed', 'close']);
  });

  it('has one deadline for all services', async () => {
    const { address } = await labServer();
    const services = await open({ a: thrift(address), b: thrift(address) });
    const calls = ['a', 'b'].map((name) =>
      services
        .thrift(name)
        .client(Lab)
        .sleep(20_000)
        .catch(({ code }) => code),
    );
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    const closed = services.close({ timeoutMs: 15_000 });
    vi.advanceTimersByTime(15_000).useRealTimers();
    expect(services.stats().map(({ failedCalls }) => failedCalls)).toEqual([1, 1]);
    expect(await Promise.all(calls)).toEqual(['POOL_CLOSED', 'POOL_CLOSED']);
    await closed;
  });

  it('is not needed for the process to end, and no signal handler is installed', async () => {
    const config = { services: { lab: thrift((await labServer()).address) } };
    const printed = await runScript(`
      import { openServices } from 'millpond/services';
      await openServices(${JSON.stringify(config)});
      console.log(process.listenerCount('SIGTERM') + process.listenerCount('SIGINT'));`);
    expect(printed).toBe('0');
  });
});

describe("a file's monitors", () => {
  const fileWith = async (monitor, others) =>
    saved({
      'conf/f.json': JSON.stringify({ monitor, services: { lab: thrift(await deadAddress(), { lazy: true }) } }),
      ...others,
    });

  it('are console and alerts by default, and tell of failed calls once', async () => {
    const lines = captureLog();
    const server = await labServer();
    const services = closing(await openServices({ services: { lab: thrift(server.address, { pool: { max: 1 } }) } }));
    for (let i = 0; i < 3; i++) await expect(services.thrift('lab').client(Lab).refuse(0)).rejects.toThrow();
    await until(() => lines.includes('lab: idle 1, active 0, waiting 0'));
    await server.kill();
    await until(() => lines.some((line) => line.startsWith('ALERT lab: unreachable')));
    await services.close();
    expect(lines.filter((line) => line.includes('refuse failed with SERVER_ERROR'))).toEqual([
      expect.not.stringContaining('more times'),
      expect.stringContaining('(2 more times)'),
    ]);
  });

  it.each([
    ['mine.mjs', 'export default { close() { console.log("closed"); } }'],
    ['mine.cjs', 'module.exports = { close() { console.log("closed"); } }'],
    ['100% #1.cjs', 'exports.__esModule = true; exports.default = { close() { console.log("closed"); } }'],
  ])('include the module %s, found beside the file', async (name, source) => {
    const file = await fileWith(`./${name}`, { [`conf/${name}`]: source });
    const printed = await runScript(`
      import { openServices } from 'millpond/services';
      await (await openServices(${JSON.stringify(file)})).close();`);
    expect(printed).toBe('closed');
  });

  it('stop start-up if one cannot be loaded, unless code gives others', async () => {
    const file = await fileWith(['./mine.mjs'], { 'conf/mine.mjs': 'throw new Error("oops")' });
    await expect(openServices(file)).rejects.toThrow(/f.json:1: monitor\[0]: ".\/mine.mjs" cannot be loaded: oops/);
    const monitor = { close: vi.fn() };
    await (await openServices(file, { monitor })).close();
    expect(monitor.close).toHaveBeenCalled();
  });
});

describe('what is loaded', () => {
  const KEYS = { thrift: 'nodes', kudu: 'masters', griddb: 'nodes' };

  /** Our own modules that opening these types of service loads, by path. */
  async function modulesFor(types) {
    const [address, login] = [await deadAddress(), { clusterName: 'c', username: 'u', password: 'p' }];
    const service = (type) => [type, { type, [KEYS[type]]: address, lazy: true, ...(type === 'griddb' && login) }];
    const monitor = ['console', 'alerts', 'opentelemetry', { type: 'http', listen: false }];
    const file = saved({ f: JSON.stringify({ monitor, services: Object.fromEntries(types.map(service)) }) });
    const printed = await runScript(`
      import { readFileSync } from 'node:fs';
      import { Session } from 'node:inspector';
      import 'millpond';
      import { openServices } from 'millpond/services';
      await (await openServices(${JSON.stringify(file)})).close();
      const [session, root, found] = [new Session(), new URL('.', import.meta.resolve('millpond')).href, {}];
      session.connect();
      session.on('Debugger.scriptParsed', ({ params: { url } }) => {
        if (url.startsWith(root)) found[url.slice(root.length)] = readFileSync(new URL(url), 'utf8');
      });
      session.post('Debugger.enable');
      const code = (path) => found[path].replace(/^\\s*\\/\\/.*/gm, '');
      console.log(JSON.stringify(Object.keys(found).map((path) => [path, /import\\.meta|^\\w[^\\n>]*\\bawait |^await /m.test(code(path))])));`);
    return JSON.parse(printed).map(([path, moduleOnly]) => ({ path, moduleOnly }));
  }

  it.each(Object.keys(KEYS))('for %s is no other driver', async (type) => {
    const folders = new Set((await modulesFor([type])).map(({ path }) => path.split('/')[0]));
    expect(Object.keys(KEYS).filter((driver) => folders.has(driver))).toEqual([type]);
  });

  it("uses neither import.meta nor top-level await, which Jest's CommonJS mode cannot run", async () => {
    const modules = await modulesFor(Object.keys(KEYS));
    expect(modules.map(({ path }) => path)).toEqual(expect.arrayContaining(['kudu/index.js', 'chunks/http.js']));
    expect(modules.filter(({ moduleOnly }) => moduleOnly)).toEqual([]);
  });
});

import { readFileSync } from 'node:fs';
import { dirname } from 'node:path';
import { describe, expect, it, onTestFinished } from 'vitest';
import * as griddb from '../griddb/server.js';
import * as kudu from '../kudu/servers.js';
import { labServer, NASTY, saved } from '../monitor/support.js';
import { freePort } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { startProxy } from '../support/proxy.js';
import { millpond } from './run.js';

const check = (services, ...flags) => millpond(['check', saved({ f: JSON.stringify({ services }) }), ...flags]);
const cells = (table) => table.split('\n').map((line) => line.replace(/[\d.]+ ms$/, 'TIME').split(/ {2,}/));
const HEADER = ['SERVICE', 'TYPE', 'NODE', 'RESULT', 'TIME OR CAUSE'];

describe('millpond check', () => {
  it('prints the time that each node of each service took, and exits with 0', async () => {
    const [a, b] = (await Promise.all([labServer(), labServer()])).map(({ address }) => address);
    const { status, stdout, stderr } = await check({
      pair: { type: 'thrift', nodes: [a, b] },
      late: { type: 'thrift', nodes: b, lazy: true },
    });
    expect(cells(stdout.trim())).toEqual([
      HEADER,
      ['pair', 'thrift', a, 'ok', 'TIME'],
      ['pair', 'thrift', b, 'ok', 'TIME'],
      ['late', 'thrift, lazy', b, 'ok', 'TIME'],
      [''],
      ['2 services, every node reachable.'],
    ]);
    expect([status, stderr]).toEqual([0, '']);
  });

  it('gives the cause and a hint for one dead node among live ones, and exits with 1', async () => {
    const [good, bad] = [(await labServer()).address, `127.0.0.1:${await freePort()}`];
    const services = { [NASTY]: { type: 'thrift', nodes: [good, bad] } };
    const [table, json] = await Promise.all([check(services), check(services, '--json')]);
    expect([table.status, json.status]).toEqual([1, 1]);
    expect(cells(table.stdout).slice(2, 4)).toEqual([
      [expect.stringContaining('<img src=x'), 'thrift', bad, 'FAILED', `connect ECONNREFUSED ${bad}`],
      ['', expect.stringMatching(/^Nothing listens there/)],
    ]);
    expect(table.stdout).not.toMatch(/[^\n\P{Cc}]|\u2028/u);
    const nodes = [
      { node: good, ok: true, ms: expect.any(Number) },
      { node: bad, ok: false, code: 'ECONNREFUSED', hint: expect.stringMatching(/^Nothing listens/) },
    ];
    expect(JSON.parse(json.stdout)).toMatchObject({ ok: false, services: [{ name: NASTY, ok: true, nodes }] });
  });

  it('tells a silent server, a missing file and the wrong type of server apart, within its time', async () => {
    const server = await labServer();
    const [silent, other] = await Promise.all([startProxy(server.port), startProxy(server.port)]);
    onTestFinished(() => Promise.all([silent.close(), other.close()]));
    silent.onConnection = (pair) => (pair.up = () => {});
    other.onConnection = (pair) => (pair.up = () => pair.client.write('HTTP/1.1 400 Bad Request\r\n\r\n'.repeat(9)));
    const services = {
      silent: { type: 'thrift', nodes: silent.address, tls: true, pool: { createTimeoutMs: 60_000 } },
      file: { type: 'thrift', nodes: server.address, tls: { caFile: 'none.pem' } },
      kudu: { type: 'kudu', masters: other.address },
      griddb: { type: 'griddb', nodes: other.address, ...griddb.LOGIN },
    };
    const { status, stdout } = await check(services, '--json', '--timeout-ms', '3000');
    expect(JSON.parse(stdout).services.map(({ nodes }) => nodes[0].hint.split(':')[0])).toEqual([
      'No answer came',
      'A file is missing',
      'Something else answers there',
      'Something else answers there',
    ]);
    expect(status).toBe(1);
  });

  it('lays several files over each other, and with --offline connects to nothing', async () => {
    const proxy = await startProxy((await labServer()).port);
    onTestFinished(() => proxy.close());
    const base = `services: { a: { type: thrift, nodes: 127.0.0.1:${await freePort()} } }`;
    const cwd = dirname(
      saved({ base, live: `services: { a: { nodes: ${proxy.address} } }`, bad: '\nservices: { a: { max: 1 } }' }),
    );
    const run = (...args) => millpond(['check', 'base', ...args], { cwd });
    const [offline, bad] = await Promise.all([run('live', '--offline'), run('bad', '--offline')]);
    expect(offline).toEqual({ status: 0, stdout: 'The config is valid: 1 service, none connected to.\n', stderr: '' });
    expect([bad.status, bad.stderr]).toEqual([2, expect.stringContaining('bad:2: services.a.max: is not an option')]);
    expect(proxy.accepted).toBe(0);
    expect([(await run('live')).status, proxy.accepted]).toEqual([0, 1]);
  });

  it('tries types of your own, by module or from --types', async () => {
    const services = {
      plain: { type: './db.mjs' },
      broken: { type: './db.mjs', options: { url: 'bad' } },
      tenants: { type: 'db', keyed: true, options: { url: 'bad' }, pool: { maxTotal: 1 } },
      pair: { type: 'db', nodes: ['good', 'bad'] },
    };
    const file = saved({
      f: JSON.stringify({ services }),
      'db.mjs': `export default ({ url }) => ({ create({ node = url }) { if (node === 'bad') throw new Error('no luck'); return {}; } })`,
      'types.mjs': "import db from './db.mjs'; export default { db }",
    });
    const { status, stdout } = await millpond(['check', 'f', '--types', './types.mjs'], { cwd: dirname(file) });
    expect(cells(stdout).filter((row) => row.length === 5)).toEqual([
      HEADER,
      ['plain', './db.mjs', '-', 'ok', 'TIME'],
      ['broken', './db.mjs', '-', 'FAILED', expect.stringContaining('no luck')],
      ['tenants', 'db', '-', 'ok', 'keyed, so not connected to'],
      ['pair', 'db', 'good', 'ok', 'TIME'],
      ['pair', 'db', 'bad', 'FAILED', 'no luck'],
    ]);
    expect(status).toBe(1);
  });

  it('exits with 2 for a bad file', async () => {
    const services = { a: { type: 'thrift' } };
    const [plain, json] = await Promise.all([check(services), check(services, '--json')]);
    const message = expect.stringContaining('f:1: services.a.nodes: is required');
    expect(plain).toEqual({ status: 2, stdout: '', stderr: message });
    expect([json.status, JSON.parse(json.stdout)]).toEqual([
      2,
      { ok: false, error: { code: 'INVALID_CONFIG', message } },
    ]);
  });

  it("opens no monitor's port, so it runs beside the program, and ends despite a custom monitor's timer", async () => {
    const { address, port } = await labServer();
    const config = {
      monitor: [{ type: 'http', port }, './m.mjs'],
      services: { a: { type: 'thrift', nodes: address } },
    };
    const file = saved({ f: JSON.stringify(config), 'm.mjs': 'setInterval(() => {}, 1000); export default {}' });
    expect((await millpond(['check', file])).status).toBe(0);
  });
});

describe('the command line', () => {
  it.each([
    [[], 'name a command'],
    [['chek'], '"chek" is not a command'],
    [['check'], 'check takes at least one file'],
    [['check', 'f', '--jsn'], "Unknown option '--jsn'"],
    [['check', 'f', '--timeout-ms', 'soon'], '--timeout-ms must be a number'],
    [['check', 'none.yaml'], 'none.yaml: cannot be read'],
  ])('exits with 2 for %j', async (args, words) => {
    expect(await millpond(args)).toEqual({ status: 2, stdout: '', stderr: expect.stringContaining(words) });
  });

  it('prints its help, version and schema', async () => {
    const own = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
    expect(await Promise.all(['--help', '--version', 'schema'].map((arg) => millpond([arg])))).toEqual(
      [
        expect.stringMatching(/^Usage: millpond check FILE/),
        `${JSON.parse(own('package.json')).version}\n`,
        own('dist/schema.json'),
      ].map((stdout) => ({ status: 0, stdout, stderr: '' })),
    );
  });
});

describeNeeding('millpond check on Kudu', kudu.missing, () => {
  it('tries the tablet servers that the master tells of', async () => {
    const cluster = await kudu.startCluster({ tabletServers: 2 });
    onTestFinished(() => cluster.stop());
    const [good, bad] = cluster.tabletServers;
    const outcome = async () => {
      const { status, stdout } = await check({ k: { type: 'kudu', masters: cluster.addresses } }, '--json');
      return [status, Object.fromEntries(JSON.parse(stdout).services[0].nodes.map(({ node, ok }) => [node, ok]))];
    };
    const well = { [cluster.addresses]: true, [good.address]: true };
    expect(await outcome()).toEqual([0, { ...well, [bad.address]: true }]);
    await bad.kill();
    expect(await outcome()).toEqual([1, { ...well, [bad.address]: false }]);
  }, 90_000);
});

it('millpond check on GridDB proves the login and the name of the cluster', async (context) => {
  if (griddb.missing) context.skip(griddb.missing);
  const server = await griddb.startGridDB();
  onTestFinished(() => server.stop());
  const right = { type: 'griddb', ...server.options };
  const services = { right, login: { ...right, password: 'not-the-password' }, name: { ...right, clusterName: 'x' } };
  const { status, stdout } = await check(services);
  expect(cells(stdout).slice(1, 6)).toEqual([
    ['right', 'griddb', server.address, 'ok', 'TIME'],
    ['login', 'griddb', server.address, 'FAILED', expect.not.stringContaining('not-the-password')],
    ['', expect.stringMatching(/^The server refused the login/)],
    ['name', 'griddb', server.address, 'FAILED', expect.stringMatching(/cluster/i)],
    ['', expect.any(String)],
  ]);
  expect(status).toBe(1);
}, 120_000);

import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { inspect } from 'node:util';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { describe, expect, it, onTestFinished } from 'vitest';
import { parse } from 'yaml';
import { openServices } from '../../src/services/index.js';
import { DRIVERS } from '../../src/services/kinds.js';
import { connectThrift } from '../../src/thrift/index.js';
import { millpond } from '../cli/run.js';
import * as griddb from '../griddb/server.js';
import { captureLog, closing, saved, textAt } from '../monitor/support.js';
import { failureOf } from '../support/common.js';
import { freePort, until } from '../support/loopback.js';
import { settingsIn, settingsOf } from './support.js';

const SECRET = 'hunter2';
const shown = (value) => inspect(value, { depth: null, showHidden: true, getters: true, maxStringLength: null });

const YAML = `monitor:
  - { type: alerts, webhook: "http://127.0.0.1:1/${SECRET}" }
services:
  a:
    type: griddb
    nodes: 127.0.0.1:1
    clusterName: c
    username: u
    password: ${SECRET}
    tls: { passphrase: ${SECRET}, servername: s }
`;

describe('an error in a config shows no secret', () => {
  const errorOf = (content, env) =>
    settingsOf(content, env).then(
      () => undefined,
      (error) => error,
    );

  it.each([
    ['YAML', YAML],
    ['JSON', JSON.stringify(parse(YAML), undefined, 1)],
  ])('after any slip of one character around it in %s', async (_, clean) => {
    const places = [...clean.matchAll(SECRET)].flatMap(({ index }) =>
      [-3, -2, -1, 0, SECRET.length, SECRET.length + 1].map((offset) => index + offset),
    );
    const slips = places.flatMap((at) => [
      clean.slice(0, at) + clean.slice(at + 1),
      ...Array.from('\n\t "\':,#&*!|>@[]{}\\', (char) => clean.slice(0, at) + char + clean.slice(at)),
    ]);
    const errors = [];
    for (const slip of slips) errors.push([slip, await errorOf(slip)]);
    expect(errors.filter(([, error]) => error?.code === 'INVALID_CONFIG').length).toBeGreaterThan(100);
    expect(errors.filter(([, error]) => shown(error).includes(SECRET))).toEqual([]);
  });

  it.each([
    ['password:', 'pasword:'],
    [`password: ${SECRET}`, `password: [${SECRET}]`],
    [`password: ${SECRET}`, `password: ${SECRET}\n    password: ${SECRET}`],
    [`password: ${SECRET}`, `password: a\${${SECRET}`],
    ['type: griddb', 'type: ${S}'],
    ['username: u', 'username: u\n    pool: { max: "${S}" }\n    lazy: ${S}'],
    ['nodes: ', `nodes: u:${SECRET}@`],
    ['nodes: ', `nodes: griddb://u:${SECRET}@`],
    ['"http://', '"'],
    ['{ type: alerts, webhook:', '{ webhook:'],
    ['  - {', `  - http://127.0.0.1:1/${SECRET}\n  - {`],
  ])('when %j becomes %j', async (from, to) => {
    const error = await errorOf(
      YAML.replace(from, () => to),
      { S: SECRET },
    );
    expect(error.code).toBe('INVALID_CONFIG');
    expect(shown(error)).not.toContain(SECRET);
  });
});

describe('a secret in the wrong option', () => {
  const pem = generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'pkcs8', format: 'pem' });
  const body = pem.split('\n')[1].slice(-20);
  const URL_WITH_PASSWORD = `postgres://me:${SECRET}@127.0.0.1/db`;
  const nested = (path, value) => path.reduceRight((inner, key) => ({ [key]: inner }), value);

  function pathsIn(table) {
    return Object.entries(table).flatMap(([key, spec]) => [
      [key],
      ...(spec.kind === 'object' ? pathsIn(spec.fields).map((path) => [key, ...path]) : []),
    ]);
  }

  it.each([
    ['thrift', { nodes: '127.0.0.1:1' }],
    ['kudu', { masters: '127.0.0.1:1' }],
    ['griddb', { nodes: '127.0.0.1:1', ...griddb.LOGIN }],
  ])('of a %s service is in no error, whichever option that is', async (type, required) => {
    const paths = [['type'], ...pathsIn(await DRIVERS[type].options())];
    const secrets = [
      pem,
      pem.replaceAll('\n', ' '),
      pem.replaceAll('\n', '\\n'),
      URL_WITH_PASSWORD,
      SECRET,
      '90210419',
    ];
    const errors = [];
    for (const path of paths) {
      for (const S of secrets) {
        const a = { type, ...required, ...nested(path, '${S}') };
        await settingsIn({ monitor: 'none', services: { a } }, { S }).catch((error) => errors.push(error));
      }
    }
    expect(errors.length).toBeGreaterThan(paths.length * 3);
    for (const secret of [body, SECRET, '90210419']) expect(shown(errors)).not.toContain(secret);
  });

  it.each([
    ['a path', { tls: { keyFile: pem } }, "tls.keyFile: must be a file's path, not its content"],
    ['a path, in base64', { tls: { keyFile: btoa(pem.trim().padEnd(301)) } }, "must be a file's path"],
    ['a name', { tls: { servername: pem } }, 'holds a private key'],
    ['a name, without its armour', { ping: pem.split('\n').slice(1, -2).join('') }, 'holds a private key'],
    ['a key', { [pem]: 1 }, '(a private key): is not an option'],
  ])('is refused as %s', async (_, options, cause) => {
    const error = await failureOf(connectThrift({ nodes: '127.0.0.1:1', ...options }));
    expect([error.code, error.message]).toEqual(['INVALID_OPTION', expect.stringContaining(cause)]);
    expect(shown(error)).not.toContain(body);
  });

  it.each([YAML, JSON.stringify(parse(YAML))])(
    "is not shown when a file's content is given for its path",
    async (content) => {
      const error = await failureOf(openServices(content));
      expect(error.message).toContain("not a file's content");
      expect(shown(error)).not.toContain(SECRET);
    },
  );
});

it.each([
  ['thrift', 'nodes', {}],
  ['kudu', 'masters', {}],
  ['griddb', 'nodes', griddb.LOGIN],
])('a %s client and its errors show no TLS key or passphrase', async (type, key, login) => {
  const service = { type, [key]: `127.0.0.1:${await freePort()}`, tls: { key: SECRET, passphrase: SECRET }, ...login };
  const services = closing(await openServices({ monitor: 'none', services: { a: { ...service, lazy: true } } }));
  const error = await services
    .get('a')
    .start()
    .catch((thrown) => thrown);
  expect(error.code).toBe('CONNECT_FAILED');
  expect(shown([error, services.get('a')])).not.toContain(SECRET);
});

/** Everything that can be seen of a GridDB service which is out of reach or refuses its password. */
async function outputsOf(options) {
  const lines = captureLog();
  const posts = [];
  const hook = createServer(
    async (request, response) => posts.push(await text(request)) && response.writeHead(400).end(),
  );
  await once(hook.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => hook.close().closeAllConnections());
  const exporter = new InMemorySpanExporter();
  const tracerProvider = new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] });

  const service = { type: 'griddb', ...griddb.LOGIN, ...options, password: '${S}', callTimeoutMs: 1000 };
  const told = [];
  const alerts = { type: 'alerts', webhook: `http://u:\${S}@127.0.0.1:${hook.address().port}/\${S}` };
  const own = { onEvent: (event) => told.push(event), onStats: (stats) => told.push(stats) };
  const monitor = ['console', alerts, { type: 'http', port: 0 }, { type: 'opentelemetry', tracerProvider }, own];
  const env = { S: SECRET };
  const startError = await openServices({ services: { service }, monitor }, { env }).catch((error) => error);
  const services = closing(await openServices({ services: { service: { ...service, lazy: true } }, monitor }, { env }));
  const callError = await services
    .griddb('service')
    .listContainers()
    .catch((error) => error);
  await until(() => lines.some((line) => line.includes('did not reach the webhook')));

  const { url } = services.monitoring;
  const pages = await Promise.all(['', 'live', 'metrics', 'stats', 'health'].map((path) => textAt(url + path)));
  const file = saved({ f: JSON.stringify({ monitor: alerts, services: { service } }) });
  const checks = await Promise.all([[], ['--json']].map((flags) => millpond(['check', file, ...flags], { env })));
  const spans = exporter.getFinishedSpans().map(({ name, attributes, status }) => ({ name, attributes, status }));
  const objects = [services, services.griddb('service'), JSON.stringify([services, services.griddb('service')])];
  return { startError, callError, lines, posts, told, pages, checks, spans, objects };
}

function expectNoSecret(outputs, cause) {
  for (const key of ['startError', 'callError', 'lines', 'posts', 'told', 'pages', 'checks'])
    expect(shown(outputs[key]), key).toMatch(cause);
  expect(outputs.spans).not.toEqual([]);
  expect(shown(outputs)).not.toContain(SECRET);
}

it('no output, error or inspected object holds the password or the webhook in an outage', async () => {
  expectNoSecret(await outputsOf({ nodes: `127.0.0.1:${await freePort()}` }), /ECONNREFUSED/);
});

it('nor when a real GridDB refuses the password', async (context) => {
  if (griddb.missing) context.skip(griddb.missing);
  const server = await griddb.startGridDB();
  onTestFinished(() => server.stop());
  expectNoSecret(await outputsOf({ nodes: server.address }), /AUTH_FAILED|refused the login/);
}, 120_000);

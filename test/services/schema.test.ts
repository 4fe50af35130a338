import { readFileSync } from 'node:fs';
import Ajv from 'ajv';
import { expect, it } from 'vitest';
import { parse } from 'yaml';
import { examplesIn } from '../support/docs.js';
import { problemsOf, settingsOf } from './support.js';

const schema = JSON.parse(readFileSync(new URL('../../dist/schema.json', import.meta.url), 'utf8'));
const fits = new Ajv().compile(schema);

const THRIFT = { type: 'thrift', nodes: '127.0.0.1:1' };
const KUDU = { type: 'kudu', masters: ['127.0.0.1'] };
const GRIDDB = { type: 'griddb', nodes: '127.0.0.1', clusterName: 'c', username: 'u', password: 1234 };
const one = (service, monitor) => ({ services: { a: service }, monitor });

it.each([
  one(THRIFT),
  one({ ...THRIFT, nodes: [{ address: '127.0.0.1:1', max: 2 }, 'unix:/run/a'], tls: true, idempotent: 'add' }),
  one({ ...THRIFT, pool: { max: '${MAX:-4}', min: '1', idleTimeoutMs: 'off' }, tls: { caFile: 'ca.pem' } }),
  one({ ...KUDU, addressMap: { 'a:7050': '127.0.0.1:2' }, int64: 'string', pool: null }),
  one(GRIDDB, 'none'),
  one({ ...THRIFT, type: 'Thrift', protocol: 'COMPACT' }),
  one(THRIFT, ['console', { type: 'http', port: 0 }, { type: 'alerts', timeouts: 'off' }]),
  { $schema: 'x', 'x-notes': 1, ...one(THRIFT, 'console, alerts') },
])('the schema and the reader both accept %j', async (config) => {
  const text = JSON.stringify(config);
  expect(fits(JSON.parse(text)) || fits.errors).toBe(true);
  expect(await settingsOf(text)).toHaveProperty('a');
});

it.each([
  { services: {} },
  { ...one(THRIFT), monitors: 'none' },
  one({ type: 'redis', url: 'x' }),
  one({ ...THRIFT, masters: 'a' }),
  one({ ...THRIFT, nodes: [] }),
  one({ ...THRIFT, transport: 'udp' }),
  one({ ...THRIFT, pool: { max: 0 } }),
  one({ ...THRIFT, pool: { name: 'b' } }),
  one({ type: 'kudu' }),
  one({ ...GRIDDB, password: undefined }),
  one(THRIFT, 'consol'),
  one(THRIFT, { type: 'http', port: 70_000 }),
  one(THRIFT, { type: 'alerts', onAlert: 'x' }),
])('the schema and the reader both refuse %j', async (config) => {
  const text = JSON.stringify(config);
  expect(fits(JSON.parse(text))).toBe(false);
  expect(await problemsOf(text)).toHaveLength(1);
});

it.each([
  ['README.md', 0],
  ['docs/services.md', 0],
  ['docs/services.md', 1],
  ['docs/monitoring.md', 0],
  ['docs/kubernetes.md', 0],
  ['docs/recipes.md', 0],
])('the schema accepts the file in %s, number %i', (page, index) => {
  expect(fits(parse(examplesIn(page, 'yaml')[index], { merge: true })) || fits.errors).toBe(true);
});

it('the schema accepts the file of the tenants example', () => {
  const text = readFileSync(new URL('../../examples/tenants/millpond.yaml', import.meta.url), 'utf8');
  expect(fits(parse(text)) || fits.errors).toBe(true);
});

it("the schema has each driver's own defaults and help, for an editor to show", () => {
  const [thrift, kudu] = schema.properties.services.additionalProperties.allOf.map(
    ({ then }) => then.properties.pool.anyOf[0].properties.concurrency,
  );
  expect([thrift.default, kudu.default, kudu.description]).toEqual([1, 24, expect.stringMatching(/leases/i)]);
});

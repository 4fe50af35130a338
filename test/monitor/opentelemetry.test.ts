import { hasSubscribers, subscribe, unsubscribe } from 'node:diagnostics_channel';
import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { afterEach, expect, it, onTestFinished } from 'vitest';
import { connectKudu } from '../../src/kudu/index.js';
import { connectThrift, loadThrift } from '../../src/thrift/index.js';
import * as kudu from '../kudu/servers.js';
import { failureOf } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { Reader } from './opentelemetry.js';
import { attach, captureLog, closing, labServer, plainPool, saved } from './support.js';
import { knownWork } from './work.js';

const POOL = 'db.client.connection.pool.name';
const STARTS = 'tracing:millpond:call:start';

function registerTracing() {
  const exporter = new InMemorySpanExporter();
  new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
  return exporter;
}

afterEach(() => {
  for (const api of [trace, context, metrics, propagation]) api.disable();
});

it("gives the SDK's reader the right values, under the conventional names and units", async () => {
  const reader = new Reader();
  const { good, bad, service, server } = await knownWork('lab', {
    type: 'opentelemetry',
    meterProvider: new MeterProvider({ readers: [reader] }),
  });
  const found = await reader.byName();
  const read = (name, wanted = {}) => {
    const { descriptor, dataPoints } = found.get(name);
    const matches = ({ attributes }) =>
      Object.entries({ [POOL]: 'lab', ...wanted }).every(([key, value]) => attributes[key] === value);
    const { value } = dataPoints.find(matches);
    return `${value.count ?? value} ${descriptor.unit}`;
  };
  const db = (name, wanted) => read(`db.client.connection.${name}`, wanted);
  expect(db('count', { 'db.client.connection.state': 'idle' })).toBe('1 {connection}');
  expect(db('count', { 'db.client.connection.state': 'used' })).toBe('1 {connection}');
  expect(['max', 'idle.max', 'idle.min'].map((name) => db(name))).toEqual([
    '4 {connection}',
    '4 {connection}',
    '0 {connection}',
  ]);
  expect([db('pending_requests'), db('timeouts')]).toEqual(['0 {request}', '1 {timeout}']);
  expect([db('wait_time'), db('use_time'), db('create_time')]).toEqual(['7 s', '6 s', `${service.stats().created} s`]);
  expect([good, bad].map((node) => read('millpond.node.up', { 'millpond.node': node }))).toEqual(['1 ', '0 ']);
  const calls = (wanted) =>
    read('rpc.client.call.duration', {
      [POOL]: undefined,
      'millpond.service': 'lab',
      'rpc.system.name': 'thrift',
      'server.port': server.port,
      ...wanted,
    });
  expect(calls({ 'rpc.method': 'Lab/add', 'error.type': undefined })).toBe('3 s');
  expect(calls({ 'rpc.method': 'Lab/refuse', 'error.type': 'SERVER_ERROR', 'rpc.status_code': 'UNKNOWN' })).toBe('1 s');
  // An exporter makes a gauge with the unit 1 into millpond_up_ratio.
  expect([read('millpond.up'), read('millpond.state', { 'millpond.service.state': 'degraded' })]).toEqual(['1 ', '1 ']);
  const { max } = found.get('db.client.connection.use_time').dataPoints[0].value;
  expect(max > 0.14 && max < 20).toBe(true);
  expect(['count', 'timeouts'].map((name) => found.get(`db.client.connection.${name}`).isMonotonic)).toEqual([
    false,
    true,
  ]);
});

it('misses no duration, whether the reader comes mid-batch or after closing', async () => {
  const [reader, pool] = [new Reader(), plainPool()];
  const monitoring = await attach([pool], {
    type: 'opentelemetry',
    meterProvider: new MeterProvider({ readers: [reader] }),
  });
  const counted = async () => (await reader.byName()).get('db.client.connection.use_time').dataPoints[0].value.count;
  for (let i = 0; i < 1300; i++) await pool.use(() => {});
  expect(await counted()).toBe(1300);
  await pool.use(() => {});
  await monitoring.close();
  expect(await counted()).toBe(1301);
});

it("makes each call a client span under its own caller's, with no values in it", async () => {
  const exporter = registerTracing();
  const server = await labServer();
  const [service, unwatched] = await Promise.all(
    ['lab', 'other'].map(async (name) =>
      closing(await connectThrift({ nodes: server.address, pool: { name, max: 1 } })),
    ),
  );
  await attach([service], 'opentelemetry');
  const lab = service.client(Lab);
  const calls = [
    () => lab.sleep(50),
    () => lab.echo('private'),
    () => lab.add('private', 1).catch(() => lab.refuse(0)),
  ];
  const parents = [];
  const underParent = (call) =>
    trace.getTracer('test').startActiveSpan('parent', (span) => parents.push(span.spanContext().spanId) && call());
  await Promise.allSettled([unwatched.client(Lab).whoami(), ...calls.map(underParent)]);

  const spans = exporter.getFinishedSpans().filter(({ name }) => name !== 'Lab/add');
  expect(spans.map(({ name, kind, parentSpanContext }) => [name, kind, parentSpanContext.spanId])).toEqual(
    ['sleep', 'echo', 'refuse'].map((name, index) => [`Lab/${name}`, SpanKind.CLIENT, parents[index]]),
  );
  expect(spans[1].attributes).toEqual({
    'millpond.service': 'lab',
    'rpc.system.name': 'thrift',
    'rpc.method': 'Lab/echo',
    'millpond.node': server.address,
    'server.address': '127.0.0.1',
    'server.port': server.port,
    'millpond.attempts': 1,
    'millpond.wait_ms': expect.toSatisfy((ms) => ms > 40),
  });
  expect(spans[2].status).toEqual({ code: SpanStatusCode.ERROR });
  expect(
    JSON.stringify(exporter.getFinishedSpans().map(({ attributes, status, events }) => [attributes, status, events])),
  ).not.toContain('private');
});

describeNeeding('writes that Kudu gets as one request', kudu.missing, () => {
  it("are each a span under their own caller's, with the table and no values", async () => {
    const cluster = await kudu.startCluster();
    onTestFinished(() => cluster.stop());
    const { options, serverProxies, close } = await kudu.behindProxies(cluster);
    onTestFinished(close);
    const store = closing(await connectKudu({ ...options, pool: { name: 'store', max: 1 } }));
    await store.createTable('notes', { columns: { id: 'int32', text: 'string' }, primaryKey: ['id'], replicas: 1 });
    await store.insert('notes', { id: 7, text: 'private' });
    const exporter = registerTracing();
    const reader = new Reader();
    await attach([store], { type: 'opentelemetry', meterProvider: new MeterProvider({ readers: [reader] }) });
    const sent = [];
    for (const { client } of serverProxies[0].pairs) client.on('data', (chunk) => sent.push(chunk));

    const write = (_, id) =>
      trace.getTracer('test').startActiveSpan('parent', async (parent) => {
        await store.insert('notes', { id, text: 'private' }).catch(() => {});
        expect(trace.getActiveSpan()).toBe(parent);
        return parent.spanContext().spanId;
      });
    const parents = await Promise.all(Array.from({ length: 50 }, write));

    const requests = Buffer.concat(sent).toString('latin1').match(/Write/g).length;
    expect(requests).toBeLessThan(5);
    const spans = new Map(exporter.getFinishedSpans().map((span) => [span.parentSpanContext.spanId, span]));
    expect(parents.map((id) => [spans.get(id).name, spans.get(id).attributes['error.type']])).toEqual(
      parents.map((_, id) => ['insert notes', id === 7 ? 'ALREADY_EXISTS' : undefined]),
    );
    expect(spans.get(parents[49]).attributes).toEqual({
      'millpond.service': 'store',
      'db.system.name': 'kudu',
      'db.operation.name': 'insert',
      'db.collection.name': 'notes',
      'millpond.node': expect.stringMatching(/^127.0.0.1:\d+$/),
      'server.address': '127.0.0.1',
      'server.port': expect.any(Number),
      'millpond.attempts': 1,
      'millpond.wait_ms': expect.any(Number),
    });
    const { dataPoints } = (await reader.byName()).get('db.client.operation.duration');
    const failure = { 'error.type': 'ALREADY_EXISTS', 'db.response.status_code': 'ALREADY_PRESENT' };
    expect(spans.get(parents[7]).attributes).toMatchObject(failure);
    expect(dataPoints.toSorted((a, b) => a.value.count - b.value.count)).toMatchObject([
      { value: { count: 1 }, attributes: failure },
      { value: { count: 49 }, attributes: { 'db.system.name': 'kudu', 'db.operation.name': 'insert' } },
    ]);
  }, 90_000);
});

it("gives spans and metrics one error.type, which is never an exception's own field", async () => {
  const exporter = registerTracing();
  const reader = new Reader();
  const service = closing(await connectThrift({ nodes: (await labServer()).address }));
  await attach([service], { type: 'opentelemetry', meterProvider: new MeterProvider({ readers: [reader] }) });
  // The server's exception, read by an interface that calls its field `name`.
  const idl = 'exception Refusal { 1: i32 name } service Lab { void refuse(1: i32 code) throws (1: Refusal refusal) }';
  const { Lab: Named } = await loadThrift(saved({ 'named.thrift': idl }));
  expect((await failureOf(service.client(Named).refuse(987_654_321))).name).toBe(987_654_321);
  const gaveUp = new AbortController();
  const aborted = service.client(Lab, { signal: gaveUp.signal }).sleep(1000);
  gaveUp.abort(Object.assign(new Error('private'), { name: 'private' }));
  await Promise.allSettled([aborted, service.client(Lab).add('private', 1)]);

  const spans = exporter.getFinishedSpans();
  const { dataPoints } = (await reader.byName()).get('rpc.client.call.duration');
  for (const items of [spans, dataPoints]) {
    expect(items.map(({ attributes }) => attributes['error.type'])).toEqual(['Refusal', 'ABORTED', 'INVALID_VALUE']);
    const shown = JSON.stringify(
      items.map(({ name, attributes, status, events }) => [name, attributes, status, events]),
    );
    for (const secret of ['987654321', 'private']) expect(shown).not.toContain(secret);
  }
});

it('survives a span processor that throws, and says so once', async () => {
  const lines = captureLog();
  const fail = () => {
    throw new Error('oops');
  };
  const tracerProvider = new NodeTracerProvider({ spanProcessors: [{ onStart() {}, onEnd: fail }] });
  const service = closing(await connectThrift({ nodes: (await labServer()).address }));
  await attach([service], { type: 'opentelemetry', tracerProvider });
  for (const number of [1, 2]) expect(await service.client(Lab).add(number, 1)).toBe(number + 1);
  expect(lines).toEqual(['opentelemetry: a span threw (its later errors are not shown): oops']);
});

it('costs calls nothing until an SDK is registered, finds one that comes late, and lets go at closing', async () => {
  const monitoring = await attach([plainPool()], 'opentelemetry');
  expect(hasSubscribers(STARTS)).toBe(false);
  const reader = new Reader();
  metrics.setGlobalMeterProvider(new MeterProvider({ readers: [reader] }));
  registerTracing();
  await until(() => hasSubscribers(STARTS));
  expect((await reader.byName()).get('db.client.connection.max').dataPoints[0].value).toBe(10);
  await monitoring.close();
  expect(hasSubscribers(STARTS)).toBe(false);
});

it('finds events on a diagnostics channel, with no monitor on', async () => {
  const events = [];
  const listener = (event) => events.push(event);
  subscribe('millpond:event', listener);
  await plainPool({ name: 'heard' }).start();
  unsubscribe('millpond:event', listener);
  expect(events).toContainEqual({ type: 'created', pool: 'heard' });
});

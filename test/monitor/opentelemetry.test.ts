import { hasSubscribers, subscribe, unsubscribe } from 'node:diagnostics_channel';
import { context, metrics, propagation, SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { afterEach, expect, it } from 'vitest';
import { connectThrift } from '../../src/thrift/index.js';
import { until } from '../support/loopback.js';
import { Lab } from '../thrift/servers.js';
import { attach, closing, labServer, plainPool } from './support.js';
import { knownWork } from './work.js';

const POOL = 'db.client.connection.pool.name';
const STARTS = 'tracing:millpond:call:start';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
  async byName() {
    const all = (await this.collect()).resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    return new Map(all.map((metric) => [metric.descriptor.name, metric]));
  }
}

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
  const { good, bad, service } = await knownWork('lab', {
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
  expect([good, bad].map((node) => read('millpond.node.up', { 'millpond.node': node }))).toEqual(['1 1', '0 1']);
  expect(read('millpond.call.duration', { 'millpond.method': 'add', 'error.type': undefined })).toBe('3 s');
  expect(read('millpond.call.duration', { 'millpond.method': 'refuse', 'error.type': 'SERVER_ERROR' })).toBe('1 s');
  const { max } = found.get('db.client.connection.use_time').dataPoints[0].value;
  expect(max > 0.14 && max < 20).toBe(true);
  expect(['count', 'timeouts'].map((name) => found.get(`db.client.connection.${name}`).isMonotonic)).toEqual([
    false,
    true,
  ]);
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

  const spans = exporter.getFinishedSpans().filter(({ name }) => name !== 'add');
  expect(spans.map(({ name, kind, parentSpanContext }) => [name, kind, parentSpanContext.spanId])).toEqual(
    ['sleep', 'echo', 'refuse'].map((name, index) => [name, SpanKind.CLIENT, parents[index]]),
  );
  expect(spans[1].attributes).toEqual({
    'millpond.service': 'lab',
    'rpc.system': 'thrift',
    'rpc.method': 'echo',
    'millpond.node': server.address,
    'server.address': '127.0.0.1',
    'server.port': server.port,
    'millpond.attempts': 1,
    'millpond.wait_ms': expect.toSatisfy((ms) => ms > 40),
  });
  expect(spans[2].status).toEqual({ code: SpanStatusCode.ERROR, message: 'SERVER_ERROR' });
  expect(
    JSON.stringify(exporter.getFinishedSpans().map(({ attributes, status, events }) => [attributes, status, events])),
  ).not.toContain('private');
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

import {
  type Attributes,
  type BatchObservableCallback,
  createNoopMeter,
  type Meter,
  type MeterProvider,
  metrics,
  type Observable,
  type ProxyTracerProvider,
  type Tracer,
  type TracerProvider,
  trace,
} from '@opentelemetry/api';
import type { CallInfo } from '../../base/events.js';
import type { BuiltInMonitor, Guard, MonitorContext } from '../context.js';
import type { MonitoredService } from '../service.js';
import { ByCall } from './by-call.js';
import { isRpc, outcomeAttributes, requestAttributes } from './conventions.js';
import { DB_CALL_DURATION, DURATIONS, FIGURES, type Figure, type Reading } from './figures.js';
import { BOUNDS_MS } from './histogram.js';
import { Recorder } from './recorder.js';
import { traceCalls } from './spans.js';

const SCOPE = 'millpond';
const POOL = 'db.client.connection.pool.name';
/** Nodes come and go, so the attributes kept for them are dropped when there are this many. */
const MOST_NODES = 2000;

interface Settings {
  metrics: boolean;
  spans: boolean;
  meterProvider?: MeterProvider;
  tracerProvider?: TracerProvider;
}

function observable(meter: Meter, { otel, kind, unit, help }: Figure): Observable {
  const options = { unit, description: help };
  if (kind === 'flag' || kind === 'goodFlag') return meter.createObservableGauge(otel, options);
  return kind === 'total'
    ? meter.createObservableCounter(otel, options)
    : meter.createObservableUpDownCounter(otel, options);
}

function attributesOf(pool: string, { node, state }: Reading): Attributes {
  const attributes: Attributes = { [POOL]: pool };
  if (node !== undefined) attributes['millpond.node'] = node;
  if (state === 'idle' || state === 'active')
    attributes['db.client.connection.state'] = state === 'idle' ? 'idle' : 'used';
  else if (state !== undefined) attributes['millpond.service.state'] = state;
  return attributes;
}

function observeFigures(meter: Meter, context: MonitorContext, onCollect: () => void): () => void {
  const instruments = FIGURES.map((figure) => observable(meter, figure));
  const observe: BatchObservableCallback = (result) => {
    onCollect();
    for (const service of context.services) {
      const snapshot = service.snapshot();
      for (const [index, figure] of FIGURES.entries()) {
        for (const reading of figure.read(snapshot))
          result.observe(instruments[index] as Observable, reading.value, attributesOf(service.name, reading));
      }
    }
  };
  meter.addBatchObservableCallback(observe, instruments);
  return () => meter.removeBatchObservableCallback(observe, instruments);
}

/** Gives the attributes of a service's calls, making each set only once. */
function callAttributes(service: string): (method: string, call: CallInfo) => Attributes {
  const byNode = new Map<string | undefined, ByCall<Attributes, CallInfo>>();
  const make = (method: string, _outcome: unknown, call: CallInfo): Attributes => ({
    ...requestAttributes(service, method, call),
    ...outcomeAttributes(call),
  });
  return (method, call) => {
    const { node, rpcService, errorType, statusCode } = call;
    let byCall = byNode.get(node);
    if (byCall === undefined) {
      if (byNode.size >= MOST_NODES) byNode.clear();
      byNode.set(node, (byCall = new ByCall(make)));
    }
    return byCall.get(method, errorType === undefined ? rpcService : `${rpcService} ${errorType} ${statusCode}`, call);
  };
}

/** Makes the histograms, and returns the function that feeds them from a service. */
function recordDurations(meter: Meter, recorders: Recorder[]): (service: MonitoredService) => void {
  const advice = { explicitBucketBoundaries: BOUNDS_MS.map((ms) => ms / 1000) };
  const histogram = ({ otel, help }: { otel: string; help: string }): Recorder => {
    const recorder = new Recorder(meter.createHistogram(otel, { unit: 's', description: help, advice }));
    recorders.push(recorder);
    return recorder;
  };
  const waits = histogram(DURATIONS.wait);
  const uses = histogram(DURATIONS.use);
  const connects = histogram(DURATIONS.connect);
  const rpcCalls = histogram(DURATIONS.call);
  const dbCalls = histogram({ ...DURATIONS.call, otel: DB_CALL_DURATION });
  return (service) => {
    const own = { [POOL]: service.name };
    const attributesOfCall = callAttributes(service.name);
    service.measure({
      wait: (ms) => waits.record(ms, own),
      use: (ms) => uses.record(ms, own),
      connect: (ms) => connects.record(ms, own),
      call: (ms, method, _code, call) => (isRpc(call) ? rpcCalls : dbCalls).record(ms, attributesOfCall(method, call)),
    });
  };
}

/** The global tracer, once an SDK stands behind it. */
function globalTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer(SCOPE);
}

/** Metrics and spans through OpenTelemetry's API. Calls pay nothing until an SDK is registered, which is looked for each second. */
export function openTelemetryMonitor(context: MonitorContext, settings: Settings, guard: Guard): BuiltInMonitor {
  const services = new Set<MonitoredService>();
  const names = new Set<string>();
  let measure: ((service: MonitoredService) => void) | undefined;
  const undo: (() => void)[] = [];
  const recorders: Recorder[] = [];
  // The SDK runs our callback before it reads the histograms, so a reader misses nothing.
  const flush = (): void => recorders.forEach((recorder) => recorder.flush());
  let { metrics: wantsMeter, spans: wantsTracer } = settings;

  function bind(): void {
    const meter = wantsMeter ? (settings.meterProvider ?? metrics).getMeter(SCOPE) : undefined;
    if (meter !== undefined && meter !== createNoopMeter()) {
      wantsMeter = false;
      undo.push(observeFigures(meter, context, flush));
      measure = recordDurations(meter, recorders);
      services.forEach(measure);
    }
    const tracer = wantsTracer ? (settings.tracerProvider?.getTracer(SCOPE) ?? globalTracer()) : undefined;
    if (tracer !== undefined) {
      wantsTracer = false;
      undo.push(traceCalls(tracer, names, (error) => void guard('a span', () => Promise.reject(error))));
    }
  }

  bind();
  return {
    onAdd(service) {
      services.add(service);
      names.add(service.name);
      measure?.(service);
    },
    onRemove(service) {
      services.delete(service);
      names.delete(service.name);
    },
    onTick() {
      bind();
      flush();
    },
    close() {
      flush();
      for (const step of undo) step();
    },
  };
}

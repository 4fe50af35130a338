import {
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
import type { Part, Scene, Source } from '../scene.js';
import { ByCall } from './by-call.js';
import { DURATIONS, FIGURES, type Figure } from './figures.js';
import { BOUNDS_MS } from './histogram.js';
import { Recorder } from './recorder.js';
import { traceCalls } from './spans.js';

const SCOPE = 'millpond';
const POOL = 'db.client.connection.pool.name';
const STATES = { idle: 'idle', active: 'used' };

interface Settings {
  metrics: boolean;
  spans: boolean;
  meterProvider?: MeterProvider;
  tracerProvider?: TracerProvider;
}

function observable(meter: Meter, { otel, kind, unit, help }: Figure): Observable {
  const options = { unit, description: help };
  if (kind === 'flag') return meter.createObservableGauge(otel, options);
  return kind === 'total'
    ? meter.createObservableCounter(otel, options)
    : meter.createObservableUpDownCounter(otel, options);
}

function observeFigures(meter: Meter, sources: readonly Source[], onCollect: () => void): () => void {
  const instruments = FIGURES.map((figure) => observable(meter, figure));
  const observe: BatchObservableCallback = (result) => {
    onCollect();
    for (const { name, pool } of sources) {
      const stats = pool.stats();
      for (const [index, figure] of FIGURES.entries()) {
        for (const { value, node, state } of figure.read(stats)) {
          result.observe(instruments[index] as Observable, value, {
            [POOL]: name,
            ...(node && { 'millpond.node': node }),
            ...(state && { 'db.client.connection.state': STATES[state] }),
          });
        }
      }
    }
  };
  meter.addBatchObservableCallback(observe, instruments);
  return () => meter.removeBatchObservableCallback(observe, instruments);
}

function recordDurations(meter: Meter, sources: readonly Source[], recorders: Recorder[]): (() => void)[] {
  const advice = { explicitBucketBoundaries: BOUNDS_MS.map((ms) => ms / 1000) };
  const histogram = ({ otel, help }: { otel: string; help: string }): Recorder => {
    const recorder = new Recorder(meter.createHistogram(otel, { unit: 's', description: help, advice }));
    recorders.push(recorder);
    return recorder;
  };
  const waits = histogram(DURATIONS.wait);
  const uses = histogram(DURATIONS.use);
  const connects = histogram(DURATIONS.connect);
  const calls = histogram(DURATIONS.call);
  return sources.map(({ name, pool }) => {
    const own = { [POOL]: name };
    const byCall = new ByCall((method, code) => ({
      ...own,
      'millpond.method': method,
      ...(code && { 'error.type': code }),
    }));
    return pool.measure({
      wait: (ms) => waits.record(ms, own),
      use: (ms) => uses.record(ms, own),
      connect: (ms) => connects.record(ms, own),
      call: (ms, method, code) => calls.record(ms, byCall.get(method, code)),
    });
  });
}

/** The global tracer, once an SDK stands behind it. */
function globalTracer(): Tracer | undefined {
  return (trace.getTracerProvider() as ProxyTracerProvider).getDelegateTracer(SCOPE);
}

/** Metrics and spans through OpenTelemetry's API. Calls pay nothing until an SDK is registered, which is looked for each second. */
export function openTelemetryMonitor({ sources }: Scene, settings: Settings): Part {
  const undo: (() => void)[] = [];
  const recorders: Recorder[] = [];
  // The SDK runs our callback before it reads the histograms, so a reader misses nothing.
  const flush = (): void => recorders.forEach((recorder) => recorder.flush());
  let { metrics: wantsMeter, spans: wantsTracer } = settings;

  function bind(): void {
    const meter = wantsMeter ? (settings.meterProvider ?? metrics).getMeter(SCOPE) : undefined;
    if (meter !== undefined && meter !== createNoopMeter()) {
      wantsMeter = false;
      undo.push(observeFigures(meter, sources, flush), ...recordDurations(meter, sources, recorders));
    }
    const tracer = wantsTracer ? (settings.tracerProvider?.getTracer(SCOPE) ?? globalTracer()) : undefined;
    if (tracer !== undefined) {
      wantsTracer = false;
      undo.push(traceCalls(tracer, new Set(sources.map(({ name }) => name))));
    }
  }

  bind();
  return {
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

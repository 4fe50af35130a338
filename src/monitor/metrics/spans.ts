import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { type Span, SpanKind, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import type { CallTrace } from '../../driver/call.js';
import { isRpc, outcomeAttributes, requestAttributes, rpcMethod } from './conventions.js';

const START = 'tracing:millpond:call:start';
const SETTLED = 'tracing:millpond:call:asyncStart';

type Traced = CallTrace & { [span: symbol]: Span | undefined };

function start(tracer: Tracer, call: CallTrace): Span {
  const { service, method, table } = call;
  const attributes = requestAttributes(service, method, call);
  if (table !== undefined) attributes['db.collection.name'] = table;
  const name = isRpc(call) ? rpcMethod(method, call) : table === undefined ? method : `${method} ${table}`;
  return tracer.startSpan(name, { kind: SpanKind.CLIENT, attributes });
}

function end(span: Span, call: CallTrace): void {
  if (span.isRecording()) {
    span.setAttributes(outcomeAttributes(call));
    if (call.node !== undefined) span.setAttribute('millpond.node', call.node);
    span.setAttribute('millpond.wait_ms', call.waitMs).setAttribute('millpond.attempts', call.attempts);
    if (call.errorType !== undefined) span.setStatus({ code: SpanStatusCode.ERROR });
  }
  span.end();
}

/** Makes a client span of each call to these services, until the returned function is called. */
export function traceCalls(
  tracer: Tracer,
  services: ReadonlySet<string>,
  onError: (error: unknown) => void,
): () => void {
  const key = Symbol('span');
  // A sampler or a span processor may throw, and a throw in a channel's subscriber ends the process.
  const subscriber = (work: (call: Traced) => void) => (message: unknown) => {
    try {
      work(message as Traced);
    } catch (error) {
      onError(error);
    }
  };
  const onStart = subscriber((call) => {
    if (services.has(call.service)) call[key] = start(tracer, call);
  });
  const onSettled = subscriber((call) => {
    const span = call[key];
    if (span !== undefined) end(span, call);
  });
  subscribe(START, onStart);
  subscribe(SETTLED, onSettled);
  return () => {
    unsubscribe(START, onStart);
    unsubscribe(SETTLED, onSettled);
  };
}

import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { type Attributes, type Span, SpanKind, SpanStatusCode, type Tracer } from '@opentelemetry/api';
import { parseAddress } from '../../base/address.js';
import { MillpondError } from '../../base/errors.js';
import type { CallTrace } from '../../driver/call.js';

const START = 'tracing:millpond:call:start';
const SETTLED = 'tracing:millpond:call:asyncStart';

type Traced = CallTrace & { error?: unknown; [span: symbol]: Span | undefined };

function attributesOf({ service, system, method, table }: CallTrace): Attributes {
  if (system === 'thrift') return { 'millpond.service': service, 'rpc.system': system, 'rpc.method': method };
  return {
    'millpond.service': service,
    'db.system.name': system,
    'db.operation.name': method,
    'db.collection.name': table,
  };
}

function finish(span: Span, call: Traced): void {
  span.setAttribute('millpond.wait_ms', call.waitMs).setAttribute('millpond.attempts', call.attempts);
  if (call.node !== undefined) {
    const server = parseAddress(call.node);
    span
      .setAttribute('millpond.node', call.node)
      .setAttribute('server.address', 'path' in server ? server.path : server.host);
    if ('port' in server) span.setAttribute('server.port', server.port);
  }
  if (!('error' in call)) return;
  const { error } = call;
  // Only the code: a message may quote the values of the call.
  const type = error instanceof MillpondError ? error.code : error instanceof Error ? error.name : '_OTHER';
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR, message: type });
}

/** Makes a client span of each call to these services, until the returned function is called. */
export function traceCalls(tracer: Tracer, services: ReadonlySet<string>): () => void {
  const key = Symbol('span');
  const onStart = (message: unknown): void => {
    const call = message as Traced;
    if (!services.has(call.service)) return;
    const name = call.table === undefined ? call.method : `${call.method} ${call.table}`;
    call[key] = tracer.startSpan(name, { kind: SpanKind.CLIENT, attributes: attributesOf(call) });
  };
  const onSettled = (message: unknown): void => {
    const span = (message as Traced)[key];
    if (span?.isRecording()) finish(span, message as Traced);
    span?.end();
  };
  subscribe(START, onStart);
  subscribe(SETTLED, onSettled);
  return () => {
    unsubscribe(START, onStart);
    unsubscribe(SETTLED, onSettled);
  };
}

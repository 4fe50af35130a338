// The attributes that a call's span and its duration share, after OpenTelemetry's semantic conventions 1.44.
import type { Attributes } from '@opentelemetry/api';
import { parseAddress } from '../../base/address.js';
import type { CallInfo } from '../../base/events.js';

/** Thrift follows the conventions for RPC, and the stores those for databases. */
export const isRpc = ({ system }: Pick<CallInfo, 'system'>): boolean => system === 'thrift';

export function rpcMethod(method: string, { rpcService }: Pick<CallInfo, 'rpcService'>): string {
  return rpcService === undefined || method === '_OTHER' ? method : `${rpcService}/${method}`;
}

/** What is known when a call starts. */
export function requestAttributes(service: string, method: string, call: CallInfo): Attributes {
  return isRpc(call)
    ? { 'millpond.service': service, 'rpc.system.name': call.system, 'rpc.method': rpcMethod(method, call) }
    : { 'millpond.service': service, 'db.system.name': call.system, 'db.operation.name': method };
}

/** Where it went and how it ended. An error's message stays out, since it may quote the call's values. */
export function outcomeAttributes(call: CallInfo): Attributes {
  const { node, errorType, statusCode } = call;
  const attributes: Attributes = {};
  if (node !== undefined) {
    const server = parseAddress(node);
    attributes['server.address'] = 'path' in server ? server.path : server.host;
    if ('port' in server) attributes['server.port'] = server.port;
  }
  if (errorType !== undefined) attributes['error.type'] = errorType;
  if (statusCode !== undefined) attributes[isRpc(call) ? 'rpc.status_code' : 'db.response.status_code'] = statusCode;
  return attributes;
}

import type { Reply, Request } from '../wire/frames.js';
import { type Message, MessageWriter } from '../wire/protobuf.js';
import { masterRefusal } from './refusals.js';

/** One call: its request, and how its reply is read. */
export interface Rpc<Result> extends Request {
  /** A repeat could do harm, so it is not sent again once it may have run. */
  readonly atMostOnce?: boolean;
  header(out: MessageWriter): void;
  /** Throws if the reply holds an error. */
  read(reply: Reply, node: string): Result;
}

export const MASTER = 'kudu.master.MasterService';
export const TABLET_SERVER = 'kudu.tserver.TabletServerService';

const RequestHeader = { remoteMethod: 6, requiredFeatures: 11 } as const;
const RemoteMethod = { service: 1, method: 2 } as const;
/** Where nearly every reply of a master has its `MasterErrorPB`. */
const MASTER_ERROR = 1;

/** The header field that names a method. */
export function methodField(service: string, method: string): Uint8Array {
  const out = new MessageWriter().open(RequestHeader.remoteMethod);
  return out.text(RemoteMethod.service, service).text(RemoteMethod.method, method).join().finish();
}

/** A master that lacks one of the `features` refuses the call, where it would otherwise ignore the fields in silence. */
export function masterRpc<Result>(
  method: string,
  write: (out: MessageWriter) => unknown,
  read: (body: Message) => Result,
  features: readonly number[] = [],
  errorField: number = MASTER_ERROR,
): Rpc<Result> {
  return {
    header(out) {
      out.raw(methodField(MASTER, method));
      for (const feature of features) out.number(RequestHeader.requiredFeatures, feature);
    },
    write,
    read({ body }, node) {
      const error = body.message(errorField);
      if (error !== undefined) throw masterRefusal(error, node);
      return read(body);
    },
  };
}

/** For a request with no fields, or a reply that says only that all went well. */
export function empty(): void {}

export function ping(service: string): Rpc<void> {
  const method = methodField(service, 'Ping');
  return { header: (out) => out.raw(method), write: empty, read: empty };
}

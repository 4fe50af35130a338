import type { Reply, Request } from '../wire/frames.js';
import { type Message, Out } from '../wire/protobuf.js';
import { masterRefusal } from './refusals.js';

/** One call: its request, and how its reply is read. */
export interface Rpc<Result> extends Request {
  header(out: Out): void;
  /** Throws if the reply holds an error. */
  read(reply: Reply, node: string): Result;
}

export const MASTER = 'kudu.master.MasterService';
export const TABLET_SERVER = 'kudu.tserver.TabletServerService';

/** The header field that names a method. */
export function methodField(service: string, method: string): Uint8Array {
  return new Out().open(6).text(1, service).text(2, method).join().finish();
}

export function masterRpc<Result>(
  method: string,
  write: (out: Out) => unknown,
  read: (body: Message) => Result,
  features: readonly number[] = [],
): Rpc<Result> {
  return {
    header(out) {
      out.raw(methodField(MASTER, method));
      for (const feature of features) out.number(11, feature);
    },
    write,
    read({ body }, node) {
      const error = body.message(1);
      if (error !== undefined) throw masterRefusal(error, node);
      return read(body);
    },
  };
}

export function ping(service: string): Rpc<void> {
  const method = methodField(service, 'Ping');
  return { header: (out) => out.raw(method), write() {}, read() {} };
}

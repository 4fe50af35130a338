// The little of @types/node-int64 and @types/thrift that generated typings lean on.
declare module 'node-int64' {
  class Int64 {
    buffer: Buffer;
    toOctetString(separator?: string): string;
  }
  export = Int64;
}

declare module 'thrift' {
  export namespace Thrift {
    class TException extends Error {}
  }
  export interface TTransport {}
  export interface TProtocol {}
}

import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';

/** What a reply holds. */
export type Outcome =
  | { readonly kind: 'result'; readonly value: unknown }
  /** A declared exception. */
  | { readonly kind: 'exception'; readonly value: unknown }
  /** A TApplicationException: the server could not run the call, or it threw something undeclared. */
  | { readonly kind: 'failure'; readonly value: { readonly type: number; name?: string; message?: string } }
  /** Neither the result nor an exception that we know. The value is the field id of one that we do not. */
  | { readonly kind: 'missing'; readonly value: number | undefined };

/** One method of a service: how its arguments are written and its replies read. Both may throw a `Mismatch`. */
export abstract class Method {
  readonly name: string;
  readonly bareName: Buffer;
  /** With the service's name in front, if it is multiplexed. */
  readonly wireName: Buffer;
  readonly oneway: boolean;

  constructor(name: string, multiplexedName: string | undefined, oneway: boolean) {
    this.name = name;
    this.bareName = Buffer.from(name);
    this.wireName = multiplexedName === undefined ? this.bareName : Buffer.from(`${multiplexedName}:${name}`);
    this.oneway = oneway;
  }

  /** Writes what follows the header of a call. */
  abstract write(writer: Writer, args: readonly unknown[]): void;
  /** Reads what follows the header of a reply. */
  abstract read(reader: Reader): Outcome;
}

import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { MillpondError, messageOf } from '../../base/errors.js';

export const NO_BYTES: Buffer = Buffer.alloc(0);

export function badReply(why: string): MillpondError {
  return new MillpondError('PROTOCOL_ERROR', `the reply from Kudu ${why}`, { mayHaveRun: true });
}

/** Writes fields by number. An undefined value writes nothing. */
export class MessageWriter extends BinaryWriter {
  number(field: number, value: number | undefined): this {
    if (value === undefined) return this;
    this.tag(field, WireType.Varint);
    return value >>> 0 === value ? this.uint32(value) : this.int64(value);
  }

  flag(field: number, value: boolean | undefined): this {
    return value ? this.number(field, 1) : this;
  }

  text(field: number, value: string | undefined): this {
    return value === undefined ? this : this.tag(field, WireType.LengthDelimited).string(value);
  }

  /** Bytes, or a message that is already encoded. */
  blob(field: number, value: Uint8Array | undefined): this {
    return value === undefined ? this : this.tag(field, WireType.LengthDelimited).bytes(value);
  }

  eightBytes(field: number, value: Uint8Array | undefined): this {
    return value === undefined ? this : this.tag(field, WireType.Bit64).raw(value);
  }

  /** Begins a nested message, which `join` ends. */
  open(field: number): this {
    return this.tag(field, WireType.LengthDelimited).fork();
  }
}

/** The fields of one message, by number. An absent one reads as zero or empty. Bytes are views of the reply. */
export class Message {
  readonly #bytes: Buffer;
  readonly #reader: BinaryReader;
  /** Three numbers a field: its tag, then its value and 0, or where its bytes begin and end. */
  readonly #entries: number[] = [];

  constructor(bytes: Buffer, start = 0, end: number = bytes.length, reader: BinaryReader = new BinaryReader(bytes)) {
    this.#bytes = bytes;
    this.#reader = reader;
    try {
      for (reader.pos = start; reader.pos < end; ) {
        const tag = reader.uint32();
        const type = tag & 7;
        if (type === 0) this.#entries.push(tag, reader.uint32(), 0);
        else {
          const length = type === 2 ? reader.uint32() : type === 1 ? 8 : type === 5 ? 4 : Infinity;
          this.#entries.push(tag, reader.pos, (reader.pos += length));
        }
      }
    } catch (cause) {
      throw badReply(`is malformed: ${messageOf(cause)}`);
    }
    if (reader.pos !== end) throw badReply('has a field that runs past its message');
  }

  /** The low 32 bits. */
  number(field: number): number {
    const at = this.#find(field << 3);
    return at < 0 ? 0 : (this.#entries[at + 1] as number);
  }

  numbers(field: number): number[] {
    const numbers = this.#all(field << 3).map((at) => this.#entries[at + 1] as number);
    const packed = this.blob(field);
    if (packed === undefined) return numbers;
    try {
      for (const reader = new BinaryReader(packed); reader.pos < packed.length; ) numbers.push(reader.uint32());
    } catch (cause) {
      throw badReply(`is malformed: ${messageOf(cause)}`);
    }
    return numbers;
  }

  blob(field: number): Buffer | undefined {
    return this.#slice(this.#find((field << 3) | 2));
  }

  blobs(field: number): Buffer[] {
    return this.#all((field << 3) | 2).map((at) => this.#slice(at) as Buffer);
  }

  /** For bytes that outlive the reply. */
  copy(field: number): Buffer | undefined {
    const bytes = this.blob(field);
    return bytes && Buffer.from(bytes);
  }

  text(field: number): string {
    return this.blob(field)?.toString() ?? '';
  }

  eightBytes(field: number): Buffer | undefined {
    return this.#slice(this.#find((field << 3) | 1));
  }

  message(field: number): Message | undefined {
    const at = this.#find((field << 3) | 2);
    return at < 0 ? undefined : this.#nested(at);
  }

  messages(field: number): Message[] {
    return this.#all((field << 3) | 2).map((at) => this.#nested(at));
  }

  #find(tag: number): number {
    let at = this.#entries.length - 3;
    while (at >= 0 && this.#entries[at] !== tag) at -= 3;
    return at;
  }

  #all(tag: number): number[] {
    const found: number[] = [];
    for (let at = 0; at < this.#entries.length; at += 3) if (this.#entries[at] === tag) found.push(at);
    return found;
  }

  #slice(at: number): Buffer | undefined {
    return at < 0 ? undefined : this.#bytes.subarray(this.#entries[at + 1], this.#entries[at + 2]);
  }

  #nested(at: number): Message {
    return new Message(this.#bytes, this.#entries[at + 1], this.#entries[at + 2], this.#reader);
  }
}

// The binary protocol: fixed widths, the highest byte first.
import { STOP, tagOf } from './kinds.js';
import { Reader, WORD } from './reader.js';
import { Writer } from './writer.js';

const VERSION = 0x8001;

/** `Buffer.readInt32BE` without its checks, which `advance` has made. */
function int32At(bytes: Buffer, at: number): number {
  const high = ((bytes[at] as number) << 24) | ((bytes[at + 1] as number) << 16);
  return high | ((bytes[at + 2] as number) << 8) | (bytes[at + 3] as number);
}

export class BinaryWriter extends Writer {
  writeFieldBegin(type: number, id: number): void {
    const at = this.extend(3);
    this.bytes[at] = type;
    this.view.setInt16(at + 1, id);
  }

  protected header(name: Uint8Array, type: number, id: number): void {
    this.i32((VERSION << 16) | type);
    this.i32(name.length);
    this.raw(name);
    this.i32(id);
  }

  protected list(type: number, size: number): void {
    this.byte(type);
    this.i32(size);
  }

  protected map(keyType: number, valueType: number, size: number): void {
    this.byte(keyType);
    this.list(valueType, size);
  }

  protected bool(value: boolean): void {
    this.byte(value ? 1 : 0);
  }

  protected i16(value: number): void {
    const at = this.extend(2);
    this.view.setInt16(at, value);
  }

  protected i32(value: number): void {
    const at = this.extend(4);
    this.view.setInt32(at, value);
  }

  protected i64(high: number, low: number): void {
    const at = this.extend(8);
    this.view.setInt32(at, high);
    this.view.setInt32(at + 4, low);
  }

  protected double(value: number): void {
    const at = this.extend(8);
    this.view.setFloat64(at, value);
  }

  protected size(count: number): void {
    this.i32(count);
  }

  protected string(value: string): number {
    this.extend(4);
    const count = this.text(value);
    this.view.setInt32(this.end - count - 4, count);
    return count;
  }
}

export class BinaryReader extends Reader {
  readMessageBegin(): void {
    const first = this.readI32();
    if (first >= 0) {
      // Old servers send no version, and begin with the name.
      this.passName(first);
      this.messageType = this.byte();
    } else {
      if (first >>> 16 !== VERSION) throw new Error('it is not in the binary protocol');
      this.messageType = first & 0xff;
      this.passName(this.readI32());
    }
    this.id = this.readI32();
  }

  readTag(): number {
    const type = this.byte();
    return type === STOP ? STOP : tagOf(this.readI16(), type);
  }

  readListBegin(): number {
    return this.list(this.byte(), this.readI32());
  }

  readMapBegin(): number {
    return this.map(this.byte(), this.byte(), this.readI32());
  }

  readBool(): boolean {
    return this.byte() !== 0;
  }

  readI16(): number {
    const at = this.advance(2);
    const { bytes } = this;
    return (((bytes[at] as number) << 24) >> 16) | (bytes[at + 1] as number);
  }

  readI32(): number {
    return int32At(this.bytes, this.advance(4));
  }

  readDouble(): number {
    this.loadI64();
    return WORD.getFloat64(0);
  }

  readLength(): number {
    return this.readI32();
  }

  loadI64(): void {
    const at = this.advance(8);
    WORD.setInt32(0, int32At(this.bytes, at));
    WORD.setInt32(4, int32At(this.bytes, at + 4));
  }
}

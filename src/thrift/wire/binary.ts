// The binary protocol: fixed widths, the highest byte first.
import { STOP } from './kinds.js';
import { Reader } from './reader.js';
import { Writer } from './writer.js';

const VERSION = 0x8001;

export class BinaryWriter extends Writer {
  writeFieldBegin(name: string, type: number, id: number): void {
    this.fieldName = name;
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
    this.i32(high);
    this.i32(low);
  }

  protected double(value: number): void {
    const at = this.extend(8);
    this.view.setFloat64(at, value);
  }

  protected size(count: number): void {
    this.i32(count);
  }

  protected string(value: string): void {
    this.extend(4);
    const count = this.text(value);
    this.view.setInt32(this.end - count - 4, count);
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

  readFieldBegin(): { ftype: number; fid: number } {
    const { field } = this;
    field.ftype = this.byte();
    field.fid = field.ftype === STOP ? 0 : this.readI16();
    return field;
  }

  readListBegin(): { etype: number; size: number } {
    return this.list(this.byte(), this.readI32());
  }

  readMapBegin(): { ktype: number; vtype: number; size: number } {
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
    const at = this.advance(4);
    const { bytes } = this;
    const high = ((bytes[at] as number) << 24) | ((bytes[at + 1] as number) << 16);
    return high | ((bytes[at + 2] as number) << 8) | (bytes[at + 3] as number);
  }

  readDouble(): number {
    return this.bytes.readDoubleBE(this.advance(8));
  }

  readLength(): number {
    return this.readI32();
  }

  skipI64(): void {
    this.advance(8);
  }

  protected copyI64(into: Buffer): void {
    const at = this.advance(8);
    for (let i = 0; i < 8; i++) into[i] = this.bytes[at + i] as number;
  }
}

import assert from 'node:assert/strict';
import Int64 from 'node-int64';
import thrift from 'thrift';
import { describe, expect, it } from 'vitest';
import { BinaryReader, BinaryWriter } from '../../src/thrift/wire/binary.js';
import { CompactReader, CompactWriter } from '../../src/thrift/wire/compact.js';
import { times } from '../support/common.js';
import { int64, samples } from './arbitrary.js';
import { codecFor, decode, methodOf } from './decode.js';
import { frame, stockBytes, WIRES } from './rig.js';
import { types } from './servers.js';

const { Type, MessageType } = thrift.Thrift;
const WRITE = Symbol.for('write');
const OURS = { binary: [BinaryWriter, BinaryReader], compact: [CompactWriter, CompactReader] };
const mirror = methodOf('mirror');

describe.each(WIRES)('$transport, $protocol', (wire) => {
  const codec = codecFor(wire);
  /** A message of `mirror` from the stock writer, whose one field is a struct that `writeBody` fills. */
  const message = (type, fieldId, writeBody) => {
    const bytes = stockBytes((out) => {
      out.writeMessageBegin('mirror', type, 300);
      out.writeStructBegin();
      out.writeFieldBegin('value', Type.STRUCT, fieldId);
      writeBody(out);
      out.writeFieldStop();
    }, wire.protocol);
    return wire.transport === 'framed' ? frame(bytes) : bytes;
  };
  const replyOf = (value) => message(MessageType.REPLY, 0, (out) => value[WRITE](out));
  const replyWithField = (type, id, writeValue) =>
    message(MessageType.REPLY, 0, (out) => {
      out.writeStructBegin();
      out.writeFieldBegin('field', type, id);
      writeValue(out);
      out.writeFieldBegin('medium', Type.I32, 4);
      out.writeI32(7);
      out.writeFieldStop();
      out.writeStructEnd();
    });

  it('writes the same bytes as the stock writer', () => {
    for (const value of samples(300)) {
      const stock = message(MessageType.CALL, 1, (out) => value[WRITE](out));
      expect(
        codec
          .transport()
          .wrap(codec.encode(mirror, 300, [value]))
          .toString('hex'),
      ).toBe(stock.toString('hex'));
    }
  });

  it('reads what the stock writer wrote, many replies to a chunk', () => {
    const values = samples(300, 2);
    assert.deepEqual(decode(codec, mirror, [Buffer.concat(values.map(replyOf))]), values);
  });

  it('reads replies that are split at any byte, or at every byte', () => {
    const values = samples(8, 3);
    for (let i = 0; i < values.length; i += 2) {
      const pair = values.slice(i, i + 2);
      const bytes = Buffer.concat(pair.map(replyOf));
      const singles = times(bytes.length, (at) => bytes.subarray(at, at + 1));
      assert.deepEqual(decode(codec, mirror, singles), pair);
      for (let at = 1; at < bytes.length; at++) {
        assert.deepEqual(decode(codec, mirror, [bytes.subarray(0, at), bytes.subarray(at)]), pair);
      }
    }
  });

  it('reads no part of a long reply again for each chunk', () => {
    const flags = times(200_000, () => true);
    const bytes = replyOf(new types.Everything({ flags }));
    const { prototype } = OURS[wire.protocol][1];
    const { readBool } = prototype;
    let reads = 0;
    prototype.readBool = function () {
      reads++;
      return readBool.call(this);
    };
    try {
      const chunks = times(Math.ceil(bytes.length / 1000), (i) => bytes.subarray(i * 1000, (i + 1) * 1000));
      expect(decode(codec, mirror, chunks)[0].flags).toHaveLength(flags.length);
    } finally {
      prototype.readBool = readBool;
    }
    expect(reads).toBeLessThan(flags.length * 2.01);
  });

  it('passes over fields that a newer server added', () => {
    for (const value of samples(50, 4)) {
      const bytes = replyWithField(Type.STRUCT, 2, (out) => value[WRITE](out));
      assert.deepEqual(decode(codec, mirror, [bytes]), [new types.Everything({ medium: 7 })]);
    }
  });

  it('gives i64 and binary values that do not keep the reply alive', () => {
    const value = new types.Everything({ large: 5, bytes: Buffer.alloc(300_000), text: 'x'.repeat(400_000) });
    const [{ large, bytes }] = decode(codec, mirror, [replyOf(value)]);
    expect(large).toBeInstanceOf(Int64);
    expect(large.buffer.buffer.byteLength).toBeLessThanOrEqual(Buffer.poolSize);
    expect(bytes.buffer.byteLength).toBe(300_000);
  });

  it.each([
    ['a list of two billion', Type.LIST, (out) => out.writeListBegin(Type.BOOL, 2e9), /claims 2000000000 elements/],
    ['a map of a billion', Type.MAP, (out) => out.writeMapBegin(Type.I32, Type.I32, 1e9), /claims 1000000000 elements/],
    ['a list of nothing', Type.LIST, (out) => out.writeListBegin(Type.STOP, 2), /unknown type/],
    [
      'endless nesting',
      Type.LIST,
      (out) => times(5000, () => out.writeListBegin(Type.LIST, 1)),
      /nested more than 1000/,
    ],
  ])('refuses %s', (_, type, write, problem) => {
    expect(() => decode(codec, mirror, [replyWithField(type, type === Type.MAP ? 40 : 2, write)])).toThrow(problem);
  });

  it('takes a reply of exactly maxMessageBytes, and refuses a longer one from its first bytes', () => {
    const bytes = replyOf(new types.Everything({ text: 'x'.repeat(1000) }));
    const length = bytes.length - (wire.transport === 'framed' ? 4 : 0);
    expect(decode(codecFor({ ...wire, maxMessageBytes: length }), mirror, [bytes, bytes])).toHaveLength(2);
    expect(() => decode(codecFor({ ...wire, maxMessageBytes: length - 1 }), mirror, [bytes])).toThrow(
      /maxMessageBytes/,
    );
    const start = bytes.subarray(0, 50);
    expect(() => decode(codecFor({ ...wire, maxMessageBytes: 500 }), mirror, [start])).toThrow(/maxMessageBytes/);
  });
});

describe.each(['binary', 'compact'])('values in the %s protocol', (protocol) => {
  const [Writer, Reader] = OURS[protocol];
  const codec = codecFor({ protocol });
  const encoded = (fields) => codec.encode(mirror, 1, [fields]).toString('hex');
  const readerOf = (bytes) => {
    const reader = new Reader();
    reader.open(bytes, 0, bytes.length);
    return reader;
  };
  const written = (write) => {
    const writer = new Writer();
    write(writer);
    return writer.finish();
  };

  it.each([
    { tiny: 128 },
    { tiny: -129 },
    { small: 32_768 },
    { medium: 2 ** 32 + 5 },
    { medium: 2 ** 31 },
    { medium: 1.5 },
    { medium: NaN },
    { medium: 'x' },
    { medium: '' },
    { medium: true },
    { large: 2 ** 53 },
    { large: 2n ** 63n },
    { large: -(2n ** 63n) - 1n },
    { large: '0x10' },
    { large: 0.5 },
    { large: new Date() },
    { real: 'x' },
    { flag: 'no' },
    { text: 5 },
    { text: '\ud83d' },
    { bytes: [1] },
    { bytes: '\ud83d' },
    { flags: [true, null] },
    { series: { one: [] } },
  ])('refuses %o and names the field', (fields) => {
    const message = expect.stringContaining(`mirror: value.${Object.keys(fields)[0]}`);
    expect(() => encoded(fields)).toThrow(
      expect.objectContaining({ code: 'INVALID_VALUE', mayHaveRun: false, message }),
    );
  });

  it.each([
    { stamps: new Set([1]) },
    { series: new Map([[1, []]]) },
    { series: { 1: new Set([0.5]) } },
    { items: { one: Object.assign(new types.Item(), { tags: new Set(['tag']) }) } },
  ])('refuses a Set or a Map at any depth, which would go out empty: %o', (fields) => {
    expect(() => encoded(fields)).toThrow(/expected (an array|a plain object)/);
  });

  it('takes an object whose other properties form a loop', () => {
    const fields = { flags: [] };
    fields.owner = { first: fields, second: fields };
    expect(encoded(fields)).toBe(encoded({ flags: [] }));
  });

  it('refuses a struct that holds itself', () => {
    const tree = new types.Tree({ value: 1, children: [] });
    tree.children.push(tree);
    expect(() => encoded({ tree })).toThrow(/holds itself/);
  });

  it('takes an i64 as a bigint, decimal text, a safe number, or an Int64 at any offset', () => {
    for (const value of [0n, 100n, -1n, 2n ** 32n, -(2n ** 32n) - 1n, 2n ** 53n - 1n, 2n ** 63n - 1n, -(2n ** 63n)]) {
      const expected = stockBytes((out) => out.writeI64(int64(value)), protocol);
      const shifted = new Int64(Buffer.concat([Buffer.from('abc'), int64(value).buffer]), 3);
      for (const form of [value, String(value), shifted, ...[Number(value)].filter(Number.isSafeInteger)]) {
        expect(written((out) => out.writeI64(form))).toEqual(expected);
      }
      expect(readerOf(expected).readBigInt()).toBe(value);
    }
  });

  it('keeps every double as it is', () => {
    for (const value of [-0, NaN, -Infinity, Number.MIN_VALUE, Number.MAX_VALUE, 0.1]) {
      expect(readerOf(written((out) => out.writeDouble(value))).readDouble()).toBe(value);
    }
  });

  it('writes text of any length and alphabet as the stock writer does', () => {
    for (const length of [0, 42, 43, 48, 49, 64, 127, 128, 4095, 4096, 16_383, 16_384, 300_000]) {
      for (const text of ['a', 'é', '東', '😀'].map((letter) => letter.repeat(length))) {
        const stock = stockBytes((out) => out.writeString(text), protocol);
        expect(written((out) => out.writeString(text)).equals(stock)).toBe(true);
      }
    }
  });

  it('agrees with the stock writer on a uuid', () => {
    const id = '123e4567-e89b-42d3-a456-426614174000';
    const write = (out) => out.writeListBegin(Type.UUID, 1) ?? out.writeUuid(id);
    const stock = stockBytes(write, protocol);
    expect(written(write)).toEqual(stock);
    const reader = readerOf(stock);
    expect([reader.readListBegin(), reader.elementType, reader.readUuid()]).toEqual([1, Type.UUID, id]);
  });

  it('is not disturbed by a getter that makes a call of its own', () => {
    const tree = new types.Tree({ children: [] });
    const meddling = Object.defineProperty(new types.Tree({ children: [] }), 'value', {
      get: () => void encoded({ text: 'meanwhile' }),
    });
    expect(encoded({ tree: { children: [meddling] } })).toBe(encoded({ tree: { children: [tree] } }));
  });
});

it('reads the header of an old server, which has no version', () => {
  const bytes = stockBytes((out) => {
    out.strictWrite = false;
    out.writeMessageBegin('refuse', MessageType.REPLY, 1);
    out.writeFieldStop();
  });
  expect(decode(codecFor({ transport: 'buffered' }), methodOf('refuse'), [bytes])).toEqual([undefined]);
});

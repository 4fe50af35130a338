import { describe, expect, it } from 'vitest';
import { ByteReader } from '../../src/net/byte-reader.js';
import { ByteWriter, recycle } from '../../src/net/byte-writer.js';
import { Frames } from '../../src/net/frames.js';
import { Gatherer } from '../../src/net/gatherer.js';
import { seeded } from '../support/random.js';

const SIZES = [0, 1, 7, 300, 5000, 70_000, 300_000];

describe('a writer', () => {
  it('never changes a finished message, whatever is written, dropped or recycled later', () => {
    const random = seeded(1);
    const writer = new ByteWriter();
    const kept = [];
    for (let n = 0; n < 200; n++) {
      const pieces = Array.from({ length: 1 + random.below(3) }, () => Buffer.alloc(random.pick(SIZES), n));
      for (const piece of pieces) writer.raw(piece);
      const fate = random.pick(['keep', 'drop', 'recycle']);
      if (fate === 'drop') writer.rewind();
      else if (fate === 'recycle') recycle(writer.finish());
      else kept.push([writer.finish(), Buffer.concat(pieces)]);
    }
    expect(kept.filter(([message, expected]) => !message.equals(expected)).length).toBe(0);
  });

  it('gives a recycled message its memory again', () => {
    const writer = new ByteWriter();
    const large = () => {
      writer.extend(1e6);
      return writer.finish();
    };
    const first = large();
    recycle(first);
    expect([large().buffer === first.buffer, large().buffer === first.buffer]).toEqual([true, false]);
  });
});

describe('a reader', () => {
  it.each([-1, 3, NaN])('refuses to move %d bytes where two remain', (count) => {
    const reader = new ByteReader(Buffer.alloc(10), 4, 6);
    expect(() => reader.advance(count)).toThrow(expect.objectContaining({ code: 'PROTOCOL_ERROR' }));
  });

  it('reads text of any length and alphabet as it was written', () => {
    const writer = new ByteWriter();
    for (let length = 0; length < 70; length++) {
      const plain = 'abcdefghijklmnopqrstuvwxyz'.repeat(3).slice(0, length);
      for (const text of [plain, `${plain}é`, `\ufeff${plain}`, `${plain}😀${plain}`]) {
        const count = writer.text(text);
        expect(new ByteReader(writer.finish()).text(count)).toBe(text);
      }
    }
  });
});

describe('frames', () => {
  const framing = { headerBytes: 4, lengthAt: (bytes, start) => 4 + bytes.readUInt32BE(start) };

  it('come out whole and in order, however the stream is cut', () => {
    const random = seeded(2);
    const sent = Array.from({ length: 100 }, (_, n) => {
      const frame = Buffer.alloc(4 + random.pick(SIZES), n);
      frame.writeUInt32BE(frame.length - 4);
      return frame;
    });
    const got = [];
    const frames = new Frames(framing, (bytes, start, end) => got.push(bytes.subarray(start, end)));
    const stream = Buffer.concat(sent);
    for (let at = 0; at < stream.length; ) frames.push(stream.subarray(at, (at += 1 + random.pick(SIZES.slice(0, 6)))));
    expect(got.map((frame, n) => frame.equals(sent[n]))).toEqual(sent.map(() => true));
  });

  it('get memory for what has come, not for what is claimed', () => {
    const gatherer = new Gatherer();
    gatherer.add(Buffer.alloc(10), 200e6);
    expect(gatherer.view().buffer.byteLength).toBeLessThan(3e6);
  });
});

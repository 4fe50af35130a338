import { checkOptions } from '../../src/base/options.js';
import { Codec } from '../../src/thrift/messages/codec.js';
import { Method } from '../../src/thrift/messages/generated.js';
import { THRIFT_OPTIONS } from '../../src/thrift/options.js';
import { Lab } from './servers.js';

export const codecFor = (options) => new Codec(checkOptions('test', THRIFT_OPTIONS, { nodes: 'a:1', ...options }));
export const methodOf = (name) => new Method(Lab.Client, name, undefined);

/** The outcomes of the replies in `chunks`. Each chunk is overwritten once pushed, as the shared read buffer is. */
export function decode(codec, method, chunks) {
  const outcomes = [];
  const keep = (outcome) => outcomes.push(outcome);
  const splitter = codec.splitter((reader) =>
    codec.settle({ resolve: keep, reject: keep, throw: keep }, method, reader),
  );
  for (const chunk of chunks) {
    // With room to spare, so that it is not mistaken for a buffer that a value may keep.
    const lent = Buffer.concat([chunk], chunk.length * 2).subarray(0, chunk.length);
    splitter.push(lent);
    lent.fill(0xaa);
  }
  return outcomes;
}

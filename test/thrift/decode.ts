import { checkOptions } from '../../src/base/options.js';
import { DeclaredException } from '../../src/driver/outcome.js';
import { buffered, framed } from '../../src/thrift/connection/transports.js';
import { Codec } from '../../src/thrift/messages/codec.js';
import { interfaceOf, sourceOf } from '../../src/thrift/interface.js';
import { THRIFT_OPTIONS } from '../../src/thrift/options.js';
import { Lab } from './servers.js';

/** A codec, with a way to make the transport that its options name. */
export function codecFor(options) {
  const settings = checkOptions('test', THRIFT_OPTIONS, { nodes: 'a:1', ...options });
  const codec = new Codec(settings);
  const { transport, maxMessageBytes } = settings;
  return Object.assign(codec, {
    transport: () => (transport === 'framed' ? framed(maxMessageBytes) : buffered(maxMessageBytes, codec.newReader())),
  });
}

export const methodOf = (name, module = Lab, int64?) =>
  interfaceOf(sourceOf(module), undefined, int64).methods.get(name)();

/** The outcomes of the replies in `chunks`. Each chunk is overwritten once pushed, as the shared read buffer is. */
export function decode(codec, method, chunks) {
  const outcomes = [];
  const keep = (reader) => {
    try {
      outcomes.push(codec.decode(method, reader, 'a:1'));
    } catch (error) {
      if (error.code === 'PROTOCOL_ERROR') throw error.cause;
      outcomes.push(error instanceof DeclaredException ? error.value : error);
    }
  };
  const splitter = codec.transport().splitter(codec.opening(keep));
  for (const chunk of chunks) {
    // With room to spare, so that it is not mistaken for a buffer that a value may keep.
    const lent = Buffer.concat([chunk], chunk.length * 2).subarray(0, chunk.length);
    splitter.push(lent);
    lent.fill(0xaa);
  }
  return outcomes;
}

// A struct's loops over its fields, written out as code. The engine can then inline each field's codec, and build the
// result as one object literal, which is several times faster. Names enter the code only as JSON strings.
import { compile } from '../../base/compile.js';
import { within } from '../wire/mismatch.js';
import type { FieldCodec, Fields } from './fields.js';
import type { ValueCodec } from './scalars.js';

/** Beyond this the engine would not optimise the function, and a loop does as well. */
const MOST_FIELDS = 256;

function reading(all: readonly FieldCodec[]): string {
  const properties = all.map(({ name, hasFallback }, n) => {
    // Written plainly, `__proto__` would set the prototype.
    const key = name === '__proto__' ? '["__proto__"]' : JSON.stringify(name);
    return `${key}: value${n}${hasFallback ? ` ?? field${n}.fallback()` : ''}`;
  });
  return `(reader) => {
    let tag${all.map((_, n) => `, value${n}`).join('')};
    reader.readStructBegin();
    try {
      while ((tag = reader.readTag()) !== 0) {
        switch (tag) {
          ${all.map(({ tag }, n) => `case ${tag}: value${n} = codec${n}.read(reader); break;`).join('\n')}
          default: reader.skip(tag & 0xff);
        }
      }
    } catch (error) {
      throw within(fields.nameOf(tag), error);
    }
    reader.readEnd();
    return { ${properties.join(', ')} };
  }`;
}

function writing(all: readonly FieldCodec[]): string {
  const steps = all.map(({ name, id, codec, isShadowed, hasFallback }, n) => {
    const given = isShadowed ? `field${n}.valueIn(source)` : `source[${JSON.stringify(name)}]`;
    return `name = undefined;
      if ((value = ${given} ?? ${hasFallback ? `field${n}.fallback()` : 'undefined'}) !== undefined) {
        name = ${JSON.stringify(name)};
        writer.writeFieldBegin(${codec.type}, ${id});
        codec${n}.write(writer, value);
      }`;
  });
  return `(writer, given) => {
    const source = fields.check(given);
    let name, value;
    writer.writeStructBegin();
    try {
      ${steps.join('\n')}
    } catch (error) {
      throw within(name, error);
    }
    writer.writeStructEnd();
  }`;
}

/** Gives undefined where the process forbids making code from text. */
export function unrolled(fields: Fields): Omit<ValueCodec, 'type'> | undefined {
  const { all } = fields;
  if (all.length > MOST_FIELDS) return undefined;
  const constants = all.map((_, n) => `const field${n} = fields.all[${n}], codec${n} = field${n}.codec;`);
  const body = `${constants.join('\n')} return { read: ${reading(all)}, write: ${writing(all)} };`;
  return compile(body, { fields, within });
}

import { STRUCT } from '../wire/kinds.js';
import { Mismatch } from '../wire/mismatch.js';
import type { FieldCodec, Fields } from './fields.js';
import { setProperty } from './properties.js';
import type { ValueCodec } from './scalars.js';
import { unrolled } from './unrolled.js';

type Coding = Omit<ValueCodec, 'type'>;

export type ExceptionClass = new (fields?: Record<string, unknown>) => Error;

/** Is built on first use: a struct may hold itself, and a program uses few of a large file's. */
export function lazyCodec(build: () => Coding): ValueCodec {
  const built = (): ValueCodec => Object.assign(codec, build());
  const codec: ValueCodec = {
    type: STRUCT,
    read: (reader) => built().read(reader),
    write: (writer, value) => built().write(writer, value),
  };
  return codec;
}

function looping(fields: Fields): Coding {
  return {
    read(reader) {
      const values = new Map<FieldCodec, unknown>();
      fields.read(reader, (field, value) => values.set(field, value));
      const struct = {};
      for (const field of fields.all) setProperty(struct, field.name, values.get(field) ?? field.fallback());
      return struct;
    },
    write(writer, value) {
      const source = fields.check(value);
      writer.writeStructBegin();
      for (const field of fields.all) field.write(writer, field.valueIn(source) ?? field.fallback());
      writer.writeStructEnd();
    },
  };
}

export function structCoding(fields: Fields): Coding {
  return unrolled(fields) ?? looping(fields);
}

export function exceptionCoding(fields: Fields, Exception: ExceptionClass): Coding {
  const struct = looping(fields);
  return { ...struct, read: (reader) => new Exception(struct.read(reader) as Record<string, unknown>) };
}

export function unionCoding(fields: Fields): Coding {
  const notOne = (found: string): Mismatch =>
    new Mismatch(`the union ${fields.owner} needs exactly one member, but has ${found}`);
  return {
    read(reader) {
      const union = {};
      let members = 0;
      fields.read(reader, (field, value) => {
        members++;
        setProperty(union, field.name, value);
      });
      if (members > 1) throw notOne(Object.keys(union).join(' and '));
      return union;
    },
    write(writer, value) {
      const source = fields.check(value);
      let chosen: string | undefined;
      writer.writeStructBegin();
      for (const field of fields.all) {
        const member = field.valueIn(source);
        if (member === undefined || member === null) continue;
        if (chosen !== undefined) throw notOne(`${chosen} and ${field.name}`);
        chosen = field.name;
        field.write(writer, member);
      }
      if (chosen === undefined) throw notOne('none');
      writer.writeStructEnd();
    },
  };
}

// Methods that are known from their declarations in a .thrift file.
import type { Field, Signature } from '../idl/schema.js';
import { Codecs } from '../values/codecs.js';
import type { Fields } from '../values/fields.js';
import { EXCEPTION, I32, idIn, STOP, STRING, STRUCT, tagOf, typeIn } from '../wire/kinds.js';
import { Mismatch } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import type { Writer } from '../wire/writer.js';
import { Method, type Outcome } from './method.js';

/** A reply is a struct with the result in this field, or an exception in the field that `throws` gives it. */
const RESULT_ID = 0;
const NOTHING: Outcome = { kind: 'result', value: undefined };
const MISSING: Outcome = { kind: 'missing', value: undefined };

/** TApplicationException { 1: string message, 2: i32 type }. A garbled message is better than none. */
function readFailure(reader: Reader): Outcome {
  let message = '';
  let type = 0;
  reader.readStructBegin();
  for (let tag; (tag = reader.readTag()) !== STOP; ) {
    if (tag === tagOf(1, STRING)) message = reader.text(reader.readLength());
    else if (tag === tagOf(2, I32)) type = reader.readI32();
    else reader.skip(typeIn(tag));
  }
  reader.readEnd();
  return { kind: 'failure', value: { name: 'TApplicationException', type, message } };
}

export class DeclaredMethod extends Method {
  readonly #parameters: Fields;
  readonly #reply: Fields;
  readonly #isVoid: boolean;

  constructor(
    { name, oneway, parameters, returns, throws }: Signature,
    codecs: Codecs,
    multiplexedName: string | undefined,
  ) {
    super(name, multiplexedName, oneway === true);
    const result: Field[] = returns === undefined ? [] : [{ id: RESULT_ID, name: 'result', type: returns }];
    this.#parameters = codecs.fields(name, parameters);
    this.#reply = codecs.fields(name, [...result, ...throws]);
    this.#isVoid = returns === undefined;
  }

  write(writer: Writer, args: readonly unknown[]): void {
    const { all } = this.#parameters;
    if (args.length > all.length && args.slice(all.length).some((arg) => arg !== undefined)) {
      throw new Mismatch(
        `it takes (${all.map(({ name }) => name).join(', ')}), but was given ${args.length} arguments`,
      );
    }
    let index = 0;
    writer.writeStructBegin();
    for (const field of all) field.write(writer, args[index++] ?? field.fallback());
    writer.writeStructEnd();
  }

  read(reader: Reader): Outcome {
    if (reader.messageType === EXCEPTION) return readFailure(reader);
    let known: Outcome | undefined;
    let otherwise = this.#isVoid ? NOTHING : MISSING;
    this.#reply.read(
      reader,
      ({ id }, value) => (known = { kind: id === RESULT_ID ? 'result' : 'exception', value }),
      (tag) => {
        // An exception that our file does not declare must not pass for the success of a void method.
        if (typeIn(tag) === STRUCT && idIn(tag) !== RESULT_ID) otherwise = { kind: 'missing', value: idIn(tag) };
      },
    );
    return known ?? otherwise;
  }
}

/** A method that is known only by its name. It is sent no arguments, and its result is passed over. */
export function bareMethod(name: string, multiplexedName: string | undefined): Method {
  const codecs = new Codecs({ definitions: [], int64: 'bigint' });
  return new DeclaredMethod({ name, parameters: [], throws: [] }, codecs, multiplexedName);
}

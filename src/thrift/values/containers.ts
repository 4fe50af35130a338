import { isMap, isSet } from 'node:util/types';
import { BOOL, I64, MAP, STRING, UUID } from '../wire/kinds.js';
import { expected, holdsProperties, within, wrongElements } from '../wire/mismatch.js';
import type { Reader } from '../wire/reader.js';
import { DECIMAL, type Writer } from '../wire/writer.js';
import { setProperty } from './properties.js';
import type { ValueCodec } from './scalars.js';

/** An array is made at its full size up to here. Beyond, it grows, so that a size which is a lie costs little. */
const MOST_RESERVED = 4096;

/** A list or a set. */
export class ListCodec implements ValueCodec {
  readonly type: number;
  readonly #element: ValueCodec;

  constructor(type: number, element: ValueCodec) {
    this.type = type;
    this.#element = element;
  }

  read(reader: Reader): unknown[] {
    const element = this.#element;
    const size = reader.readListBegin();
    if (reader.elementType !== element.type && size > 0) throw wrongElements(element.type, reader.elementType);
    // oxlint-disable-next-line unicorn/no-new-array -- the argument is a length
    const list = new Array<unknown>(Math.min(size, MOST_RESERVED));
    let index = 0;
    try {
      for (; index < size; index++) list[index] = element.read(reader);
    } catch (error) {
      throw within(index, error);
    }
    reader.readEnd();
    return list;
  }

  write(writer: Writer, value: unknown): void {
    const list: unknown[] | undefined = Array.isArray(value) ? value : isSet(value) ? [...value] : undefined;
    if (list === undefined) throw expected('an array or a Set', value);
    const element = this.#element;
    const size = list.length;
    writer.writeListBegin(element.type, size);
    let index = 0;
    try {
      for (; index < size; index++) element.write(writer, list[index]);
    } catch (error) {
      throw within(index, error);
    }
    writer.writeContainerEnd();
  }
}

abstract class MapCodec implements ValueCodec {
  readonly type = MAP;
  protected readonly key: ValueCodec;
  protected readonly value: ValueCodec;

  constructor(key: ValueCodec, value: ValueCodec) {
    this.key = key;
    this.value = value;
  }

  abstract read(reader: Reader): unknown;
  abstract write(writer: Writer, value: unknown): void;

  /** Gives the number of entries. */
  protected readBegin(reader: Reader): number {
    const size = reader.readMapBegin();
    if (size > 0 && reader.keyType !== this.key.type) throw wrongElements(this.key.type, reader.keyType);
    if (size > 0 && reader.elementType !== this.value.type) throw wrongElements(this.value.type, reader.elementType);
    return size;
  }
}

/** A map as a plain object. */
export class ObjectMapCodec extends MapCodec {
  read(reader: Reader): Record<string, unknown> {
    const map = {};
    for (let left = this.readBegin(reader); left > 0; left--) {
      const key = String(this.key.read(reader));
      try {
        setProperty(map, key, this.value.read(reader));
      } catch (error) {
        throw within(key, error);
      }
    }
    reader.readEnd();
    return map;
  }

  write(writer: Writer, map: unknown): void {
    if (holdsProperties(map)) {
      const keys = Object.keys(map);
      writer.writeMapBegin(this.key.type, this.value.type, keys.length);
      for (const key of keys) this.#writeEntry(writer, this.#keyFrom(key), map[key]);
    } else if (isMap(map)) {
      const entries = [...map];
      writer.writeMapBegin(this.key.type, this.value.type, entries.length);
      for (const [key, value] of entries) this.#writeEntry(writer, key, value);
    } else throw expected('a plain object or a Map', map);
    writer.writeContainerEnd();
  }

  /** The key that a property's name stands for. What stands for none is left for the key's codec to refuse. */
  #keyFrom(name: string): unknown {
    const { type } = this.key;
    if (type === STRING || type === UUID || type === I64) return name;
    if (type === BOOL) return name === 'true' || name === 'false' ? name === 'true' : name;
    return DECIMAL.test(name) ? Number(name) : name;
  }

  #writeEntry(writer: Writer, key: unknown, value: unknown): void {
    try {
      this.key.write(writer, key);
      this.value.write(writer, value);
    } catch (error) {
      throw within(typeof key === 'object' ? undefined : String(key as string), error);
    }
  }
}

/** A map as an array of `[key, value]`. */
export class PairMapCodec extends MapCodec {
  read(reader: Reader): [unknown, unknown][] {
    const pairs: [unknown, unknown][] = [];
    const size = this.readBegin(reader);
    try {
      while (pairs.length < size) pairs.push([this.key.read(reader), this.value.read(reader)]);
    } catch (error) {
      throw within(pairs.length, error);
    }
    reader.readEnd();
    return pairs;
  }

  write(writer: Writer, map: unknown): void {
    if (!Array.isArray(map) && !isMap(map)) throw expected('an array of [key, value], or a Map', map);
    const pairs: unknown[] = [...map];
    writer.writeMapBegin(this.key.type, this.value.type, pairs.length);
    for (const [index, pair] of pairs.entries()) {
      let side: number | undefined;
      try {
        if (!Array.isArray(pair) || pair.length !== 2) throw expected('a pair of [key, value]', pair);
        this.key.write(writer, pair[(side = 0)]);
        this.value.write(writer, pair[(side = 1)]);
      } catch (error) {
        throw within(index, within(side, error));
      }
    }
    writer.writeContainerEnd();
  }
}

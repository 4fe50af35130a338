import { BOOL, BYTE, DOUBLE, I16, I32, I64, LIST, MAP, SET, STOP, STRING, STRUCT, typeIn, UUID } from './kinds.js';

/** What a walk needs of a reader. */
export interface Source {
  readonly at: number;
  readonly keyType: number;
  readonly elementType: number;
  advance(count: number): number;
  readStructBegin(): void;
  readTag(): number;
  readListBegin(): number;
  readMapBegin(): number;
  readEnd(): void;
  readBool(): boolean;
  readI16(): number;
  readI32(): number;
  readLength(): number;
  loadI64(): void;
}

/** An open struct or container. A map's keys and values alternate, so they are its even and odd items. */
interface Level {
  readonly type: number;
  readonly even: number;
  readonly odd: number;
  left: number;
  readonly outer: Level | undefined;
}

/** Passes over one value without building it. If the bytes run out, it can go on from `stepAt` when more have come. */
export class Walk {
  /** Where the step under way began. */
  stepAt = 0;
  #level: Level | undefined;

  /** Passes over a scalar, or enters a struct or container. */
  begin(source: Source, type: number): void {
    switch (type) {
      case BOOL:
        return void source.readBool();
      case BYTE:
        return void source.advance(1);
      case I16:
        return void source.readI16();
      case I32:
        return void source.readI32();
      case I64:
        return source.loadI64();
      case DOUBLE:
        return void source.advance(8);
      case UUID:
        return void source.advance(16);
      case STRING:
        return void source.advance(source.readLength());
      case STRUCT:
        source.readStructBegin();
        return this.#enter(STRUCT, STOP, STOP, 0);
      case SET:
      case LIST: {
        const size = source.readListBegin();
        return this.#enter(LIST, source.elementType, source.elementType, size);
      }
      case MAP: {
        const size = source.readMapBegin();
        return this.#enter(MAP, source.keyType, source.elementType, size * 2);
      }
      default:
        throw new Error(`it holds a value of the unknown type ${type}`);
    }
  }

  /** Goes on until everything entered has ended. */
  finish(source: Source): void {
    for (let level = this.#level; level !== undefined; level = this.#level) {
      this.stepAt = source.at;
      if (level.type === STRUCT) {
        const tag = source.readTag();
        if (tag === STOP) this.#leave(source, level);
        else this.begin(source, typeIn(tag));
      } else if (level.left > 0) {
        this.begin(source, level.left & 1 ? level.odd : level.even);
        level.left--;
      } else this.#leave(source, level);
    }
  }

  #enter(type: number, even: number, odd: number, left: number): void {
    this.#level = { type, even, odd, left, outer: this.#level };
  }

  #leave(source: Source, { outer }: Level): void {
    source.readEnd();
    this.#level = outer;
  }
}

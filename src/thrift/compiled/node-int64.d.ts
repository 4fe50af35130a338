declare module 'node-int64' {
  export default class Int64 {
    readonly buffer: Buffer;
    readonly offset: number;
    constructor(buffer: Buffer);
    /** Infinite where a number would not be exact. */
    valueOf(): number;
    toString(radix?: number): string;
  }
}

declare module 'node-int64' {
  export default class Int64 {
    constructor(buffer: Buffer);
  }
}

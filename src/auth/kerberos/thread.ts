import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { detached } from '../../base/time.js';
import { type FunctionName, type Library, type Output, type Status, statusArguments } from './library.js';

/** Text, because a one-file bundle leaves no second file to start a worker from. It only relays calls. */
const SOURCE = `
const { parentPort, workerData: { koffiPath, file, structs, prototypes } } = require('node:worker_threads');
const koffi = require(koffiPath);
const library = koffi.load(file);
for (const [name, members] of Object.entries(structs)) koffi.struct(name, members);
const functions = new Map(prototypes.map(([name, prototype]) => [name, library.func(prototype)]));
parentPort.on('message', ({ name, args }) => {
  const minor = [0];
  const major = functions.get(name)(minor, ...args);
  parentPort.postMessage({ major, minor: minor[0], args });
});
`;

/**
 * The library on a worker thread, for calls that may wait half a minute for a KDC. On Node's own pool, four of those
 * would stall all file access. Pointers are good on either thread. Make one call at a time.
 */
export class Thread {
  readonly #library: Library;
  #worker: Worker | undefined;

  constructor(library: Library) {
    this.#library = library;
  }

  /** Fills the arrays and objects among `args`, as a call on this thread would. */
  async call(name: FunctionName, ...args: unknown[]): Promise<Status> {
    const worker = (this.#worker ??= this.#start());
    const answered = once(worker, 'message');
    // Listening has made it keep the process alive.
    worker.unref();
    worker.postMessage({ name, args });
    const [{ major, minor, args: filled }] = await answered;
    for (const [index, arg] of args.entries()) if (arg instanceof Object) Object.assign(arg, filled[index]);
    return { major, minor };
  }

  /** Only the thread on which a call failed knows the details. */
  async describe(status: Status): Promise<string> {
    const text: Output = {};
    await this.call('display_status', ...statusArguments(status), text);
    return this.#library.take(text).toString();
  }

  #start(): Worker {
    const options = { eval: true, execArgv: [], workerData: this.#library.declarations };
    return detached(() => new Worker(SOURCE, options)).on('error', () => (this.#worker = undefined));
  }
}

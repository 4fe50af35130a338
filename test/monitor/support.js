import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { format } from 'node:util';
import { onTestFinished, vi } from 'vitest';
import { createPool } from '../../src/index.js';
import { attachMonitors } from '../../src/monitor/index.js';
import { startServer } from '../thrift/servers.js';
import { scratchFolder } from '../support/common.js';

/** Quotes, markup, line breaks and a terminal's escape. */
export const NASTY = 'a"b\\ <img src=x onerror="window.ran=1"></script>\nfake_metric 1\r\u2028\u001b[31m{x} %s /?#';

/** Closes it when the test ends. */
export function closing(thing) {
  onTestFinished(() => thing.close({ timeoutMs: 0 }));
  return thing;
}

/** A real Thrift server that goes when the test ends. */
export async function labServer(options) {
  const server = await startServer(options);
  onTestFinished(() => server.kill());
  return server;
}

export const plainPool = (options) => closing(createPool({ create: () => ({}), ...options }));

export const attach = async (...args) => closing(await attachMonitors(...args));

/** A pool whose server can be switched off and on. */
export function switchedPool(options, make = createPool) {
  const off = new Map();
  const open = new Set();
  const create = ({ evict, node }) => {
    if (off.has(node)) return off.get(node)();
    open.add({ evict, node });
    return {};
  };
  return {
    pool: closing(make({ create, ...options })),
    /** `connectMs` is how long its connects then take to fail. */
    stop: (node, { connectMs } = {}) => {
      const refuse = () => {
        throw Object.assign(new Error('connect ECONNREFUSED'), { code: 'ECONNREFUSED' });
      };
      off.set(node, connectMs ? () => new Promise((resolve) => setTimeout(resolve, connectMs)).then(refuse) : refuse);
      for (const connection of open) if (connection.node === node) connection.evict(new Error('hung up'));
    },
    start: (node) => off.delete(node),
  };
}

/** The lines that monitors write, without their times. */
export function captureLog() {
  const lines = [];
  const spy = vi
    .spyOn(console, 'error')
    .mockImplementation((...args) => void lines.push(format(...args).replace(/^\S+ millpond /, '')));
  onTestFinished(() => spy.mockRestore());
  return lines;
}

/** Writes files into a folder that goes when the test ends, and gives the first one's path. */
export function saved(files) {
  const folder = scratchFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  return join(folder, Object.keys(files)[0]);
}

export const textAt = async (url) => (await fetch(url)).text();

/** What the http monitor answers at a path, asked with no socket, so that it works on a fake clock. */
export const ask = ({ handler }, url) =>
  new Promise((resolve) => handler({ method: 'GET', url }, { writeHead() {}, end: resolve }));

export const askJson = async (monitoring, url) => JSON.parse(await ask(monitoring, url));

/** Callers who arrive every `everyMs` and hold a lease for `holdMs`. Both can be changed while they come. */
export function traffic(pool, pace, options) {
  const hold = () => new Promise((resolve) => setTimeout(resolve, pace.holdMs));
  let timer;
  const arrive = () => {
    pool.use(hold, options).catch(() => {});
    timer = setTimeout(arrive, pace.everyMs);
  };
  arrive();
  pace.stop = () => clearTimeout(timer);
  onTestFinished(pace.stop);
  return pace;
}

/** Callers who each call again as soon as they have an outcome, until the returned function is called or the test ends. */
export function loopingCallers(count, call) {
  let calling = true;
  const stop = () => void (calling = false);
  const caller = async () => {
    while (calling) await call().catch(() => new Promise((resolve) => setTimeout(resolve, 10)));
  };
  for (let i = 0; i < count; i++) void caller();
  onTestFinished(stop);
  return stop;
}

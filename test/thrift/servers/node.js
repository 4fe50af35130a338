// The Lab service on the stock Node runtime. It runs calls side by side, and answers in finishing order.
import { openSync, readFileSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import thrift from 'thrift';
import Lab from '../gen-nodejs/Lab.js';
import types from '../gen-nodejs/lab_types.js';
import { makeItems } from '../values.js';

const options = JSON.parse(process.argv[2]);
const { name, port, path, transport, protocol, multiplexedName, delayMicros, tls } = options;
const journal = options.journal && openSync(options.journal, 'a');
const counts = new Map();

function bump(key) {
  if (journal) writeSync(journal, `${key}\n`);
  counts.set(key, (counts.get(key) ?? 0) + 1);
  return counts.get(key);
}

const handler = {
  whoami: () => name,
  add: (a, b) => (delayMicros ? sleep(delayMicros / 1000, (a + b) | 0) : (a + b) | 0),
  echo: (text) => text,
  mirror: (value) => value,
  sleep: (ms) => sleep(ms, ms),
  refuse: async (code) => {
    throw code === 0 ? new Error('out of order') : new types.Refusal({ code });
  },
  bump,
  note: (key) => void bump(key),
  count: (key) => counts.get(key) ?? 0,
  getItems: (count) => makeItems(count).map((item) => new types.Item(item)),
  putItems: (items) => items.length,
  getBlob: (size) => Buffer.alloc(size, 'x'),
  putBlob: (blob) => blob.length,
};

let isSick = false;
process.on('SIGUSR2', () => (isSick = !isSick));
for (const [method, run] of Object.entries(handler)) {
  const unlessSick = (...args) => (isSick && method !== 'note' ? Promise.reject(new Error('sick')) : run(...args));
  // Generated code tells a handler that returns a promise by its number of parameters.
  handler[method] = Object.defineProperty(unlessSick, 'length', { value: run.length });
}

let processor = new Lab.Processor(handler);
if (multiplexedName) {
  const plain = processor;
  processor = new thrift.MultiplexedProcessor();
  processor.registerProcessor(multiplexedName, plain);
}
const files = tls && { key: readFileSync(tls.keyFile), cert: readFileSync(tls.certFile) };
thrift
  .createMultiplexServer(processor, {
    transport: transport === 'framed' ? thrift.TFramedTransport : thrift.TBufferedTransport,
    protocol: protocol === 'binary' ? thrift.TBinaryProtocol : thrift.TCompactProtocol,
    // Without `secureOptions` the stock server offers no TLS 1.3.
    tls: tls && { ...files, secureOptions: 0, ...(tls.mutual && { ca: files.cert, requestCert: true }) },
  })
  .on('connection', (socket) => socket.setNoDelay(true))
  // The stock server reports each reset connection here.
  .on('error', (error) => {
    if (error.syscall === 'listen') throw error;
  })
  .listen(path ? { path } : { host: '127.0.0.1', port }, () => console.log('ready'));

process.stdin.on('end', () => process.exit()).resume();

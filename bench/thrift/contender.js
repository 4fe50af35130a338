// One contender. Each is set up by the first round, and gives the function that makes one call (two on a lease).
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { here } from '../../test/thrift/toolchain.js';
import { contend, load } from '../harness.js';
import { CALLS } from './calls.js';
import { thriftrwCaller } from './thriftrw.js';

process.noDeprecation = true;
const require = createRequire(import.meta.url);
const thrift = require('thrift');
const HOST = '127.0.0.1';
const MAX = 10;
const IDL = here('idl/lab.thrift');

const stockOptions = ({ transport, protocol, tls }) => ({
  transport: transport === 'framed' ? thrift.TFramedTransport : thrift.TBufferedTransport,
  protocol: protocol === 'binary' ? thrift.TBinaryProtocol : thrift.TCompactProtocol,
  ...(tls && { ca: readFileSync(tls.certFile) }),
});

async function stockClient(Lab, work) {
  const connection = thrift[work.tls ? 'createSSLConnection' : 'createConnection'](HOST, work.port, stockOptions(work));
  await once(connection, 'connect');
  return thrift.createClient(Lab, connection);
}

const callOn = (client, { method, args }) =>
  new Promise((resolve, reject) =>
    client[method](...args, (error, result) => (error ? reject(error) : resolve(result))),
  );

const CONTENDERS = {
  async millpond(_, work, call) {
    const { loadThrift } = await import('millpond/thrift');
    return CONTENDERS.compiled((await loadThrift(IDL)).Lab, work, call);
  },

  async compiled(Lab, { port, transport, protocol, tls, concurrency, way }, { method, args }) {
    const { connectThrift } = await import('millpond/thrift');
    const service = await connectThrift({
      nodes: [`${HOST}:${port}`],
      transport,
      protocol,
      tls: tls && { caFile: tls.certFile },
      pool: { max: MAX, concurrency },
    });
    const twice = async (client) => {
      await client[method](...args);
      return client[method](...args);
    };
    if (way === 'use') return () => service.use(Lab, twice);
    if (way === 'signal') return () => service.client(Lab, { signal: new AbortController().signal })[method](...args);
    if (way === 'acquire') {
      return async () => {
        const lease = await service.acquire(Lab);
        try {
          return await twice(lease.value);
        } finally {
          lease.release();
        }
      };
    }
    const client = service.client(Lab);
    return () => client[method](...args);
  },

  'generic-pool'(Lab, work, call) {
    const factory = { create: () => stockClient(Lab, work), destroy: async () => {} };
    const pool = require('generic-pool').createPool(factory, { max: MAX, acquireTimeoutMillis: 5000 });
    const twice = work.way === 'use' || work.way === 'acquire';
    const pooled = async () => {
      const client = await pool.acquire();
      try {
        if (twice) await callOn(client, call);
        return await callOn(client, call);
      } finally {
        void pool.release(client);
      }
    };
    if (work.way !== 'signal') return pooled;
    // The stock client takes no signal, so its caller listens.
    return () =>
      new Promise((resolve, reject) => {
        new AbortController().signal.addEventListener('abort', reject);
        pooled().then(resolve, reject);
      });
  },

  thriftrw(_, { port }, { method, args }) {
    const factory = { create: () => thriftrwCaller(IDL, HOST, port, method), destroy: async () => {} };
    const pool = require('generic-pool').createPool(factory, { max: MAX, acquireTimeoutMillis: 5000 });
    return () => pool.use((call) => call(args));
  },

  'node-thrift-pool'(Lab, work, call) {
    const bounds = { host: HOST, port: work.port, max_connections: MAX };
    const client = require('node-thrift-pool')(thrift, Lab, bounds, stockOptions(work));
    return () => callOn(client, call);
  },

  async 'one-shared-connection'(Lab, work, call) {
    const client = await stockClient(Lab, work);
    return () => callOn(client, call);
  },
};

async function prepare(work) {
  const types = process.argv[2] === 'millpond' ? undefined : require(`${work.generated}/lab_types.js`);
  const call = CALLS[work.call](work.size, (type, fields) => (types ? new types[type](fields) : fields));
  const makeCall = await CONTENDERS[process.argv[2]](require(`${work.generated}/Lab.js`), work, call);
  return async () => {
    if (!call.isRight(await makeCall())) throw new Error(`a wrong answer to ${call.method}`);
  };
}

let checkedCall;
await contend(async (work) => load(work, (checkedCall ??= await prepare(work))));

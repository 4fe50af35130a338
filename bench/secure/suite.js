// What HTTP, SASL and Kerberos cost once connected. A Thrift call echoes a text, and a Kudu call looks one up.
// HTTP runs against the stock C++ server, and the peer is the stock client with a keep-alive agent: with ten sockets,
// as millpond has, or with one for each caller. SASL runs against Apache's Java transport, beside millpond's own framed
// transport on the same server. One Kudu cluster takes both Kerberos and plain logins, and both contenders encrypt.
import { missing as noKdc, kuduFlags, startKdc } from '../../test/auth/kdc.js';
import { missing as noJava, startSecureLab } from '../../test/auth/secure-lab.js';
import { missing as noKudu, startCluster } from '../../test/kudu/servers.js';
import { missing as noThrift, startServer } from '../../test/thrift/servers.js';
import { generate } from '../../test/thrift/toolchain.js';
import { compare, node, printHeader, selected } from '../harness.js';

const SMALL = { size: 10, callers: 100 };

const contender = (kind, options) => node(new URL('contender.js', import.meta.url), kind, JSON.stringify(options));

/** Each starts its servers, and gives its contenders and how to stop. */
async function http() {
  const server = await startServer({ runtime: 'cpp', transport: 'http' });
  const { address, port } = server;
  const contenders = {
    millpond: contender('thrift', { nodes: address, transport: 'http' }),
    'stock, 10 sockets': contender('stock', { port, maxSockets: 10 }),
    stock: contender('stock', { port }),
  };
  return { contenders, stop: () => server.kill() };
}

const sasl = (mode) => async (kdc) => {
  const lab = await startSecureLab([mode, 'framed'], kdc);
  const plain = { type: 'plain', username: 'a', password: 'a-secret' };
  const auth = mode === 'plain' ? plain : { ...kdc.add('alice'), service: 'lab' };
  const contenders = {
    millpond: contender('thrift', { nodes: lab.nodes[mode], auth }),
    framed: contender('thrift', { nodes: lab.nodes.framed }),
  };
  return { contenders, stop: () => lab.stop() };
};

async function kudu(kdc) {
  const cluster = await startCluster({ flags: [...kuduFlags(kdc), '--rpc_authentication=optional'] });
  const masters = cluster.addresses;
  const contenders = {
    millpond: contender('kudu', { masters, tls: true, auth: kdc.add('alice') }),
    'TLS alone': contender('kudu', { masters, tls: { rejectUnauthorized: false } }),
  };
  return { contenders, stop: () => cluster.stop() };
}

const ROWS = [
  { title: 'Small calls over HTTP, 100 callers', goal: 2, start: http, work: SMALL },
  { title: 'Small calls over HTTP, 1 caller', start: http, work: { ...SMALL, callers: 1 } },
  { title: 'Small calls over SASL PLAIN', goal: 0.95, start: sasl('plain'), work: SMALL },
  { title: 'Small calls over SASL GSSAPI, encrypted', start: sasl('auth-conf'), work: SMALL },
  { title: 'Kudu look-ups under Kerberos', goal: 0.95, start: kudu, work: SMALL },
];

export default async function suite() {
  const missing = noThrift('cpp') ?? noJava ?? noKdc ?? noKudu;
  if (missing) return console.log(`Skipped: ${missing}`);
  const generated = await generate('js:node');
  printHeader();
  for (const { start, work, ...row } of ROWS.filter(({ title }) => selected(title))) {
    const kdc = await startKdc();
    try {
      const { contenders, stop } = await start(kdc);
      await compare({ ...row, contenders, work: { ...work, generated }, warmUpRounds: 6, roundMs: 600 }).finally(stop);
    } finally {
      await kdc.stop();
    }
  }
}

import { createSocket } from 'node:dgram';
import dns from 'node:dns';
import { once } from 'node:events';
import { onTestFinished } from 'vitest';

const TYPES = { 1: 'A', 28: 'AAAA', 33: 'SRV' };
const [SERVER_FAILURE, NO_SUCH_NAME] = [2, 3];
const HEADER_BYTES = 12;

const shorts = (...values) => Buffer.from(values.flatMap((value) => [value >> 8, value & 255]));
const encodeName = (name) =>
  Buffer.concat([...name.split('.'), ''].map((label) => Buffer.from([label.length, ...Buffer.from(label)])));

const DATA = {
  A: (address) => Buffer.from(address.split('.').map(Number)),
  AAAA: (address) => shorts(...address.split(':').map((group) => Number.parseInt(group, 16))),
  SRV: ({ name, port }) => Buffer.concat([shorts(0, 0, port), encodeName(name)]),
};

/**
 * A name server on loopback, which becomes the process's only one.
 * `zone[name]` is `{ A, AAAA, SRV }`, each a list, or `'fails'`; it may be changed at any time.
 */
export async function useNameServer(zone) {
  const asked = [];
  const socket = createSocket('udp4').on('message', (query, { port, address }) => {
    const labels = [];
    let at = HEADER_BYTES;
    for (; query[at] > 0; at += query[at] + 1) labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
    const [name, type] = [labels.join('.').toLowerCase(), query.readUInt16BE(at + 1)];
    asked.push(`${TYPES[type]} ${name}`);
    const code = zone[name] === undefined ? NO_SUCH_NAME : zone[name] === 'fails' ? SERVER_FAILURE : 0;
    const records = (zone[name]?.[TYPES[type]] ?? []).map(DATA[TYPES[type]]);
    const answers = records.flatMap((data) => [shorts(0xc000 + HEADER_BYTES, type, 1, 0, 0, data.length), data]);
    const header = shorts(query.readUInt16BE(0), 0x8180 + code, 1, records.length, 0, 0);
    socket.send(Buffer.concat([header, query.subarray(HEADER_BYTES, at + 5), ...answers]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  // The machine's servers are never put back, so that a look-up that outlives its test stays on loopback too.
  dns.setServers([`127.0.0.1:${socket.address().port}`]);
  onTestFinished(() => void socket.close());
  return { zone, asked };
}

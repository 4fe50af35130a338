import { createSocket } from 'node:dgram';
import { once } from 'node:events';

const SECONDS_FROM_1900_TO_1970 = 2_208_988_800;
const [REFERENCE, ORIGIN, RECEIVED, SENT] = [16, 24, 32, 40];

/** A time server on loopback whose clock is `aheadMs` ahead. `flags` make a Kudu server take its time from it. */
export async function startTimeServer(aheadMs = 0) {
  const socket = createSocket('udp4', (request, { address, port }) => {
    const seconds = (performance.timeOrigin + performance.now() + aheadMs) / 1000 + SECONDS_FROM_1900_TO_1970;
    const reply = Buffer.alloc(48);
    // Version 3, a server's reply, stratum 1.
    reply.set([0b011_100, 1]);
    request.copy(reply, ORIGIN, SENT, SENT + 8);
    for (const at of [REFERENCE, RECEIVED, SENT]) reply.writeBigUInt64BE(BigInt(seconds * 2 ** 32), at);
    socket.send(reply, port, address);
  });
  await once(socket.bind(0, '127.0.0.1').unref(), 'listening');
  return {
    flags: [
      '--time_source=builtin',
      `--builtin_ntp_servers=127.0.0.1:${socket.address().port}`,
      '--builtin_ntp_client_bind_address=127.0.0.1',
    ],
    close: () => socket.close(),
  };
}

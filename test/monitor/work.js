import { connectThrift } from '../../src/thrift/index.js';
import { freePort, until } from '../support/loopback.js';
import { Lab } from '../thrift/servers.js';
import { attach, closing, labServer } from './support.js';

/**
 * A monitored service with one good node and one dead, after three adds, a failed call, a 150 ms sleep and
 * a time-out. That makes seven borrows, of which one is still held; one more connection is idle.
 */
export async function knownWork(name, monitors) {
  const server = await labServer();
  const [good, bad] = [server.address, `127.0.0.1:${await freePort()}`];
  const service = closing(
    await connectThrift({ nodes: [good, bad], lazy: true, pool: { name, max: 2, idleTimeoutMs: 'off' } }),
  );
  const monitoring = await attach([service], monitors);
  await service.start();
  await until(() => service.stats().nodes[1].down);
  const lab = service.client(Lab);
  for (let i = 0; i < 3; i++) await lab.add(1, 2);
  await lab.refuse(0).catch(() => {});
  await lab.sleep(150);
  await service.acquire(Lab);
  const second = await service.acquire(Lab);
  await service.acquire(Lab, { timeoutMs: 10 }).catch(() => {});
  second.release();
  return { service, monitoring, server, good, bad };
}

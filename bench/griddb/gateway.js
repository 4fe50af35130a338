// Keeps 5,000 requests to the example gateway under way, each on a socket of its own, and then looks for every reading.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { connect } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { startGateway } from '../../test/griddb/gateway.js';
import { Ledger } from '../../test/soak/ledger.js';

export const REQUESTS = 5000;
const SENSORS = 1000;

const timeOf = (n) => new Date(Date.UTC(2026, 0, 1) + n);

/** Node's own HTTP client would take more of the machine than the gateway does. */
async function post(socket, n) {
  const body = JSON.stringify({ time: timeOf(n), value: n });
  const headers = `host: gateway\r\ncontent-type: application/json\r\ncontent-length: ${body.length}`;
  socket.write(`POST /sensors/s${n % SENSORS}/readings HTTP/1.1\r\n${headers}\r\n\r\n${body}`);
  const [answer] = await once(socket, 'data');
  return answer.toString('latin1', 9, 12);
}

export async function loadGateway(server, grid, seconds) {
  const { url, child, exited } = await startGateway(server.address, server.sqlPort);
  const [acknowledged, statuses, sockets] = [new Ledger(), {}, []];
  let [next, isOver, connections] = [0, false, 0];
  const device = async (socket) => {
    while (!isOver) {
      const n = next++;
      const status = await post(socket, n);
      statuses[status] = (statuses[status] ?? 0) + 1;
      if (status === '204') acknowledged.set(n, 1);
    }
  };
  const watch = async () => {
    for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(250)) {
      connections = Math.max(connections, (await (await fetch(`${url}/stats`)).json()).size);
    }
  };
  try {
    while (sockets.length < REQUESTS) {
      sockets.push(connect(new URL(url).port, '127.0.0.1'));
      await once(sockets.at(-1), 'connect');
    }
    await Promise.all([...sockets.map(device), watch().finally(() => (isOver = true))]);
  } finally {
    for (const socket of sockets) socket.destroy();
    child.kill('SIGTERM');
    await exited;
  }
  let found = 0;
  for (let sensor = 0; sensor < SENSORS; sensor++) {
    for (const { time, value } of await grid.search(`sensor_s${sensor}`, {})) {
      if (value % SENSORS === sensor && +time === +timeOf(value)) found += acknowledged.get(value);
    }
  }
  const { 204: stored = 0, ...others } = statuses;
  assert.equal(found, stored, 'every acknowledged reading is in the database');
  return { stored, others, connections };
}

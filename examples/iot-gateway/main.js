// An HTTP gateway for sensor readings. docs/griddb.md says how to run it.
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { openServices } from 'millpond/services';
import { buildApp } from './app.js';
import { Sensors } from './sensors.js';

const { HOST = '127.0.0.1', PORT = '8080', KEEP_DAYS = '30' } = process.env;
const SWEEP_EVERY_MS = 3_600_000;
if (!(Number(KEEP_DAYS) > 0)) throw new Error('KEEP_DAYS must be a number above 0');

const services = await openServices(fileURLToPath(new URL('millpond.yaml', import.meta.url)));
const app = buildApp(services.griddb('sensors'));

const stopping = new AbortController();

async function sweep({ signal }) {
  const sensors = new Sensors(services.griddb('sensors'));
  while (!signal.aborted) {
    // The monitors report a failure, and the next sweep makes up for it.
    await sensors.expire(Number(KEEP_DAYS), signal).catch(() => {});
    await sleep(SWEEP_EVERY_MS, undefined, { signal }).catch(() => {});
  }
}

async function drain() {
  stopping.abort();
  // In this order: requests that were accepted still need the database.
  await app.close();
  await services.close();
}
process.once('SIGTERM', drain).once('SIGINT', drain);

console.log(await app.listen({ host: HOST, port: Number(PORT), backlog: 4096 }));
await sweep(stopping);

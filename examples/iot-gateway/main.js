// An HTTP gateway for sensor readings. docs/griddb.md says how to run it.
import { fileURLToPath } from 'node:url';
import { openServices } from 'millpond/services';
import { buildApp } from './app.js';

const { HOST = '127.0.0.1', PORT = '8080' } = process.env;

const services = await openServices(fileURLToPath(new URL('millpond.yaml', import.meta.url)));
const app = buildApp(services.griddb('sensors'));

async function drain() {
  // In this order: requests that were accepted still need the database.
  await app.close();
  await services.close();
}
process.once('SIGTERM', drain).once('SIGINT', drain);

console.log(await app.listen({ host: HOST, port: Number(PORT), backlog: 4096 }));

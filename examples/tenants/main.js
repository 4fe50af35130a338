// A multi-tenant API over PostgreSQL, Redis and Thrift. docs/recipes.md says how to run it.
import { fileURLToPath } from 'node:url';
import { openServices } from 'millpond/services';
import { loadThrift } from 'millpond/thrift';
import pino from 'pino';
import { buildApp } from './app.js';

const here = (file) => fileURLToPath(new URL(file, import.meta.url));
const { HOST = '127.0.0.1', PORT = '8080' } = process.env;
const logger = pino();

const { Calculator } = await loadThrift(here('calculator.thrift'));
const services = await openServices([here('millpond.yaml'), ...process.argv.slice(2)], { logger });
const app = buildApp({
  ledgers: services.keyedPool('ledgers'),
  counters: services.pool('counters'),
  calculator: services.thrift('calculator').client(Calculator),
  logger,
});

process.on('SIGHUP', () =>
  services.reload().then(
    (changes) => logger.info(changes, 'reloaded'),
    (error) => logger.error(error, 'not reloaded'),
  ),
);

async function drain() {
  // In this order: requests that were accepted still need the services.
  await app.close();
  await services.close();
}
process.once('SIGTERM', drain).once('SIGINT', drain);

await app.listen({ host: HOST, port: Number(PORT) });

// The gateway's routes. Each sensor has a time series of its own, made when its first reading comes.
import Fastify from 'fastify';
import { Sensors } from './sensors.js';

const MOST_READINGS = 10_000;
/** The database is saturated or out of reach. A reading is keyed by its time, so sending it again is always safe. */
const BUSY = ['QUEUE_FULL', 'ACQUIRE_TIMEOUT', 'CALL_TIMEOUT', 'CONNECT_FAILED', 'CONNECTION_LOST', 'POOL_CLOSED'];

const object = (properties, required = Object.keys(properties)) => ({
  type: 'object',
  properties,
  required,
  additionalProperties: false,
});
// GridDB's names ignore letter case, so two spellings would share one series.
const params = object({ sensor: { type: 'string', pattern: '^[a-z0-9_-]{1,64}$' } });
const time = { type: 'string' };
const reading = object({ time, value: { type: 'number' } });
const body = { anyOf: [reading, { type: 'array', items: reading, maxItems: MOST_READINGS }] };
const limit = { type: 'string', pattern: '^([1-9][0-9]{0,3}|10000)$' };
const span = { from: time, to: time };

function statusOf({ code, failures, statusCode = 500 }) {
  const codes = failures?.map(({ error }) => error.code) ?? [code];
  if (codes.some((one) => BUSY.includes(one))) return 503;
  if (codes.every((one) => one === 'INVALID_VALUE')) return 400;
  return code === 'UNKNOWN_TABLE' ? 404 : statusCode;
}

export function buildApp(grid) {
  // By default Fastify would turn a null value into 0, and drop a misspelt field.
  const app = Fastify({ ajv: { customOptions: { coerceTypes: false, removeAdditional: false } } });
  let isDraining = false;
  const sensors = new Sensors(grid);

  app.post('/sensors/:sensor/readings', { schema: { params, body } }, async (request, reply) => {
    await sensors.store(request.params.sensor, request.body);
    return reply.code(204).send();
  });

  app.get('/sensors/:sensor/readings', { schema: { params, querystring: object({ ...span, limit }, []) } }, (request) =>
    sensors.readings(request.params.sensor, request.query, Number(request.query.limit ?? MOST_READINGS)),
  );

  app.get('/sensors/:sensor/hourly', { schema: { params, querystring: object(span, []) } }, (request) =>
    sensors.hourlyMeans(request.params.sensor, request.query),
  );

  app.get('/sensors/latest', () => sensors.latest());

  app.get('/stats', async () => grid.stats());

  app.setErrorHandler((error, _request, reply) => {
    const status = statusOf(error);
    if (status === 503) reply.header('retry-after', '1');
    // Only what is wrong with the request is the device's business; the monitors report the rest.
    const told = { 404: 'no such sensor', 500: 'internal error', 503: 'try again later' }[status] ?? error.message;
    return reply.code(status).send({ error: told, failed: error.failures?.map(({ index }) => index) });
  });

  // A connection that is kept alive after its last answer would hold up the drain.
  app.addHook('preClose', async () => {
    isDraining = true;
  });
  app.addHook('onSend', (_request, reply, _payload, done) => {
    if (isDraining) reply.header('connection', 'close');
    done();
  });

  return app;
}

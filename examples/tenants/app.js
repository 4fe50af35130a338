// The routes. Each tenant has a ledger of payments, in a database of its own.
import Fastify from 'fastify';

const BUSY = ['QUEUE_FULL', 'ACQUIRE_TIMEOUT', 'CALL_TIMEOUT', 'CONNECT_FAILED', 'CONNECTION_LOST', 'POOL_CLOSED'];
const [NO_SUCH_DATABASE, UNIQUE_VIOLATION] = ['3D000', '23505'];

const object = (properties) => ({ type: 'object', properties, required: Object.keys(properties) });
const name = { type: 'string', pattern: '^[a-z0-9_]{1,40}$' };
const cents = { type: 'integer', minimum: 0, maximum: 1e9 };
const params = object({ tenant: name });
const body = object({ id: name, amount: cents, fee: cents });

function statusOf({ code, cause, statusCode = 500 }) {
  if (cause?.code === NO_SUCH_DATABASE) return 404;
  if (code === UNIQUE_VIOLATION) return 409;
  return BUSY.includes(code) ? 503 : statusCode;
}

export function buildApp({ ledgers, counters, calculator, logger }) {
  const app = Fastify({ loggerInstance: logger, disableRequestLogging: true });

  app.post('/tenants/:tenant/payments', { schema: { params, body } }, async (request, reply) => {
    const { tenant } = request.params;
    const { id, amount, fee } = request.body;
    const total = await calculator.add(amount, fee);
    await ledgers.use(
      async (db) => {
        await db.query('begin');
        await db.query('insert into payments (id, total) values ($1, $2)', [id, total]);
        await db.query('update account set balance = balance + $1', [total]);
        await db.query('commit');
      },
      { key: tenant },
    );
    const number = await counters.use((redis) => redis.incr(`payments:${tenant}`));
    return reply.code(201).send({ total, number });
  });

  app.get('/tenants/:tenant/report', { schema: { params } }, async (request) => {
    const report = 'select (select count(*) from payments) as payments, balance from account';
    // When a tenant's connections are all in use, its payments go first.
    const { rows } = await ledgers.use((db) => db.query(report), { key: request.params.tenant, priority: 'low' });
    return rows[0];
  });

  app.setErrorHandler((error, request, reply) => {
    const status = statusOf(error);
    if (status === 500) request.log.error(error);
    const told = { 404: 'no such tenant', 409: 'that id is taken', 500: 'internal error', 503: 'try again later' };
    return reply.code(status).send({ error: told[status] ?? error.message });
  });

  return app;
}

// Each pool behind the same two calls, with no promise added around its own.
const TIMEOUT_MS = 5000;
const create = async () => ({});
const destroy = async () => {};
const alive = () => true;

export const POOLS = {
  async millpond({ max, validate, signal }) {
    const { createPool } = await import('millpond');
    const pool = createPool({ create, destroy, max, ...(validate && { validate: alive, validateAfterIdleMs: 0 }) });
    const options = signal ? { signal: new AbortController().signal } : undefined;
    return { acquire: () => pool.acquire(options), release: (lease) => lease.release(), use: (work) => pool.use(work) };
  },
  async 'generic-pool'({ max, validate }) {
    const { createPool } = (await import('generic-pool')).default;
    const options = { max, acquireTimeoutMillis: TIMEOUT_MS, testOnBorrow: Boolean(validate) };
    const pool = createPool({ create, destroy, validate: async () => true }, options);
    return { acquire: () => pool.acquire(), release: (value) => pool.release(value), use: (work) => pool.use(work) };
  },
  async tarn({ max, validate }) {
    const { Pool } = (await import('tarn')).default;
    const pool = new Pool({
      create,
      destroy,
      min: 0,
      max,
      acquireTimeoutMillis: TIMEOUT_MS,
      ...(validate && { validate: alive }),
    });
    return { acquire: () => pool.acquire().promise, release: (value) => pool.release(value) };
  },
  async 'lightning-pool'({ max, validate }) {
    const { Pool } = await import('lightning-pool');
    const options = { max, acquireTimeoutMillis: TIMEOUT_MS, maxQueue: 1e6, validation: Boolean(validate) };
    const pool = new Pool({ create, destroy, validate: alive }, options);
    return { acquire: () => pool.acquire(), release: (value) => pool.release(value) };
  },
  async 'sequelize-pool'({ max }) {
    const { Pool } = (await import('sequelize-pool')).default;
    const pool = new Pool({ create, destroy, validate: alive, min: 0, max, acquireTimeoutMillis: TIMEOUT_MS });
    return { acquire: () => pool.acquire(), release: (value) => pool.release(value) };
  },
  async '@databases/connection-pool'({ max }) {
    const { default: createPool } = (await import('@databases/connection-pool')).default;
    const pool = createPool({
      openConnection: create,
      closeConnection: destroy,
      maxSize: max,
      queueTimeoutMilliseconds: TIMEOUT_MS,
    });
    return { acquire: () => pool.getConnection(), release: (lease) => lease.release() };
  },
};

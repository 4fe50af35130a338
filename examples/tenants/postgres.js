// A database for each tenant: the key names it.
import pg from 'pg';

/** A wrong password, and a database that does not exist. */
const HOPELESS = ['28P01', '3D000'];

export default ({ url }) => ({
  async create({ key, evict }) {
    const { href } = Object.assign(new URL(url), { pathname: `tenant_${key}` });
    const client = new pg.Client(href).on('error', evict);
    await client.connect().catch((error) => {
      throw Object.assign(error, { permanent: HOPELESS.includes(error.code) });
    });
    return client;
  },
  validate: (client) => client.query('select 1'),
  reset: (client) => client.query('rollback'),
  destroy: (client) => client.end(),
});

// node examples/hive/main.js 'select 1' [OVERLAY.yaml]
import { fileURLToPath } from 'node:url';
import { openServices } from 'millpond/services';
import { Hive, query } from './hive.js';

const [statement = 'show databases', ...overlays] = process.argv.slice(2);
const services = await openServices([fileURLToPath(new URL('millpond.yaml', import.meta.url)), ...overlays]);
try {
  console.log(await services.thrift('hive').use(Hive, (client, session) => query(client, session, statement)));
} finally {
  await services.close();
}

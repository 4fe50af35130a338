// One contender. Its arguments are its kind, and its options as JSON.
import { Agent } from 'node:http';
import { createRequire } from 'node:module';
import { contend, load } from '../harness.js';

process.noDeprecation = true;
const require = createRequire(import.meta.url);

/** Each gives the function that makes one call with a text, and must answer with that text. */
const KINDS = {
  async thrift(options, { generated }) {
    const { connectThrift } = await import('millpond/thrift');
    const client = (await connectThrift(options)).client(require(`${generated}/Lab.js`));
    return (text) => client.echo(text);
  },

  stock({ port, maxSockets }, { generated }) {
    const thrift = require('thrift');
    const agent = new Agent({ keepAlive: true, maxSockets });
    const connection = thrift.createHttpConnection('127.0.0.1', port, { nodeOptions: { agent } });
    const client = thrift.createHttpClient(require(`${generated}/Lab.js`), connection);
    return (text) =>
      new Promise((resolve, reject) => client.echo(text, (error, result) => (error ? reject(error) : resolve(result))));
  },

  async kudu(options, { size }) {
    const { connectKudu } = await import('millpond/kudu');
    const kudu = await connectKudu(options);
    await kudu.createTable('texts', { columns: { id: 'int32', text: 'string' }, ifNotExists: true });
    await kudu.upsert('texts', { id: size, text: 'x'.repeat(size) });
    return async () => (await kudu.get('texts', size)).text;
  },
};

let call;
await contend(async (work) => {
  call ??= await KINDS[process.argv[2]](JSON.parse(process.argv[3]), work);
  const text = 'x'.repeat(work.size);
  return load(work, async () => {
    if ((await call(text)) !== text) throw new Error('a wrong answer');
  });
});

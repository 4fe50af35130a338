import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import thrift from 'thrift';
import { onTestFinished } from 'vitest';
import { Lab } from '../thrift/servers.js';

/** Answers a request's body with Apache's own processor. */
function answer(body, handler) {
  return new Promise((resolve) => {
    const output = new thrift.TBinaryProtocol(new thrift.TBufferedTransport(undefined, resolve));
    thrift.TBufferedTransport.receiver((input) =>
      new Lab.Processor(handler).process(new thrift.TBinaryProtocol(input), output),
    )(body);
  });
}

/** A web server that keeps its `requests`. Its `intercept` sees each first, and returns true if it has dealt with it. */
export async function serve({ intercept = async () => false, tls, path } = {}) {
  const site = { requests: [], sockets: new Set(), intercept };
  const handler = { add: (a, b) => a + b, echo: (text) => text, whoami: () => site.address };
  const onRequest = async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    site.requests.push(request);
    site.sockets.add(request.socket);
    if (await site.intercept(request, response)) return;
    response.end(body.includes('note') ? '' : await answer(body, handler));
  };
  const keys = tls && { cert: readFileSync(tls.certFile), key: readFileSync(tls.keyFile) };
  const server = tls ? createSecureServer(keys, onRequest) : createServer(onRequest);
  await once(server.listen(path ?? { port: 0, host: '127.0.0.1' }), 'listening');
  site.stop = () => server.close().closeAllConnections();
  onTestFinished(site.stop);
  return Object.assign(site, { server, address: path ?? `127.0.0.1:${server.address().port}` });
}

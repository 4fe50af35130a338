// A stock Thrift server whose calls take 5 ms. It ends when the demo does.
import { setTimeout as sleep } from 'node:timers/promises';
import thrift from 'thrift';
import Calculator from './gen-nodejs/Calculator.js';

const handler = { add: (a, b) => sleep(5, a + b) };
const server = thrift.createServer(Calculator, handler, { transport: thrift.TFramedTransport });
// The stock server reports each client's reset as an error of its own.
server.on('error', (error) => server.listening || console.error(error));
server.listen(Number(process.argv[2]), '127.0.0.1', () => process.send?.(server.address().port));
process.on('disconnect', () => process.exit());

// Prints the milliseconds that a new process takes to load a .thrift file and make a client's class.
import { connectThrift, loadThrift } from 'millpond/thrift';

const [path, name] = process.argv.slice(2);
const service = await connectThrift({ nodes: '127.0.0.1:1', lazy: true });
const began = performance.now();
service.client((await loadThrift(path))[name]);
console.log(performance.now() - began);

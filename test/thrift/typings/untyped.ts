import { connectThrift } from 'millpond/thrift';
import Lab from './gen/Lab.js';

const service = await connectThrift({ nodes: ['127.0.0.1:9090'] });
export const sum: number = await service.client(Lab).add(1, 2);
export const inherited: string = await service.use(Lab, (client) => client.whoami());

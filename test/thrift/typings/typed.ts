import { connectThrift, type ThriftClient } from 'millpond/thrift';
import type Int64 from 'node-int64';
import Lab from './gen/Lab.js';
import * as LabNamespace from './gen/Lab.js';
import types from './gen/lab_types.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

const service = await connectThrift({ nodes: ['127.0.0.1:9090'] });
const lab: ThriftClient<typeof Lab> = service.client(Lab, { idempotent: ['add'] });
const sum = lab.add(1, 2);
const inherited = service.client(LabNamespace).whoami();
const nothing = lab.note('key');
const items = service.use(Lab, (client) => client.getItems(1));
const blob = (await service.acquire(Lab.Client)).value.getBlob(1);
const { large } = await lab.mirror({ large: 5n, stamps: [1, '2'], bytes: new Uint8Array(1) });
await lab.mirror(new types.Everything({ text: 'text' }));

export const results: [
  Same<typeof sum, Promise<number>>,
  Same<typeof inherited, Promise<string>>,
  Same<typeof nothing, Promise<void>>,
  Same<typeof items, Promise<types.Item[]>>,
  Same<typeof blob, Promise<Buffer>>,
  Same<typeof large, Int64 | undefined>,
] = [true, true, true, true, true, true];

// @ts-expect-error: text is no i32
await lab.add('1', 2);
// @ts-expect-error: there are no callbacks
await lab.add(1, 2, () => {});
// @ts-expect-error: there is no such method
await lab.subtract(1, 2);
// @ts-expect-error: a field keeps its type
await lab.mirror({ medium: 5n });

import { connectThrift, loadThrift, type ThriftClient } from 'millpond/thrift';
import * as idl from './language.js';
import { $includes, type Choice, Denied, Level, Mirror, type User } from './language.js';
import * as asText from './text.js';

type Same<A, B> = (<T>() => T extends A ? 1 : 2) extends <T>() => T extends B ? 1 : 2 ? true : false;

const service = await connectThrift({ nodes: ['127.0.0.1:9090'] });
const mirror: ThriftClient<typeof Mirror> = service.client(Mirror);
const user = await mirror.user({ id: '1', roles: new Set(['a']), level: 'HIGH', avatar: 'text', manager: { id: 2 } });
const maps = await mirror.maps({
  byText: { a: 1 },
  byId: new Map([[1n, '2']]),
  byLevel: { MID: true, [Level.LOW]: false },
  byFlag: { true: 1 },
  byBytes: [[new Uint8Array(1), 1]],
  byPoint: new Map([[{ x: 1 }, ['a']]]),
});
const choice = await mirror.choice({ several: [{ number: 1 }] });
const inherited = await service.use(Mirror, (client) => client.point({ x: 1 }));
const textId = (await service.client(asText.Mirror).user({ id: 1n })).id;
const denied = new Denied({ message: 'no' });
const error: Error = denied;
const offTheMap = new $includes.shapes.OffTheMap({ at: { x: $includes.shapes.SIDE } });

// What came back may be sent again.
await Promise.all([mirror.user(user), mirror.maps(maps), mirror.choice(choice), mirror.denial(denied)]);
await Promise.all([
  mirror.page(),
  mirror.page(undefined, 'after'),
  mirror.awkward({}),
  mirror.new(1),
  mirror.empty({}),
]);
await service.client((await loadThrift('any.thrift')).Any).anything(1);

export const results: [
  Same<typeof user, User>,
  Same<typeof user.id, bigint>,
  Same<typeof textId, string>,
  Same<typeof user.name, string>,
  Same<typeof user.avatar, Buffer | undefined>,
  Same<typeof user.level, number | undefined>,
  Same<typeof maps.byId, { [key: string]: bigint } | undefined>,
  Same<typeof maps.byBytes, [Buffer, number][] | undefined>,
  Same<typeof choice, Choice>,
  Same<typeof choice.number, bigint | undefined>,
  Same<typeof inherited.y, number>,
  Same<ReturnType<typeof mirror.poke>, Promise<void>>,
  Same<typeof denied.code, number>,
  Same<typeof Level.MID, 16>,
  Same<typeof idl.BIG, bigint>,
  Same<typeof idl.delete, number>,
  Same<typeof idl.class.default, 0>,
  Same<idl.Error['code'], number | undefined>,
] = [true, true, true, true, true, true, true, true, true, true, true, true, true, true, true, true, true, true];
export const exported = { error, offTheMap, user, choice, inherited };

// @ts-expect-error: a required field is missing
await mirror.user({ name: 'ann' });
// @ts-expect-error: there is no such field
await mirror.user({ id: 1, nmae: 'ann' });
// @ts-expect-error: there is no such member
await mirror.user({ id: 1, level: 'LOUD' });
// @ts-expect-error: text is no list
await mirror.user({ id: 1, roles: 'abc' });
// @ts-expect-error: text is no struct, even an empty one
await mirror.empty('abc');
// @ts-expect-error: a union has only one member
await mirror.choice({ text: 'a', number: 1 });
// @ts-expect-error: and no fewer
await mirror.choice({});
// @ts-expect-error: a map's values keep their type
await mirror.maps({ byText: { a: 'one' } });
// @ts-expect-error: and so do its keys
await mirror.maps({ byLevel: { LOUD: true } });
// @ts-expect-error: an object cannot hold binary keys
await mirror.maps({ byBytes: { a: 1 } });
// @ts-expect-error: an argument is missing
await mirror.forget();
// @ts-expect-error: text is no i32
await mirror.page('1');
// @ts-expect-error: there is no such method
await mirror.absent();

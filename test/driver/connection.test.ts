import { Duplex } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, it, onTestFinished, vi } from 'vitest';
import { branchAll } from '../../src/driver/branches.js';
import { RpcConnection } from '../../src/driver/connection.js';
import { Operation } from '../../src/driver/operation.js';

class Work extends Operation {
  remainingMs = () => 1000;
}

/** Its replies are single bytes, each its own id. Byte 0 is malformed. */
class ByteConnection extends RpcConnection {
  validate = () => true;

  receive(chunk) {
    if (chunk.includes(0)) throw new Error('a zero');
    for (const id of chunk) this.answer(id, `reply ${id}`);
  }
}

function open() {
  const writes = [];
  const ends = [];
  const socket = new Duplex({
    read() {},
    writev(pieces, done) {
      writes.push(pieces.map(({ chunk }) => chunk).join(''));
      done();
    },
  });
  const context = { node: 'a:1', evict: ({ code }) => ends.push(code), retire: () => ends.push('retired') };
  const connection = new ByteConnection(socket, context);
  onTestFinished(() => connection.destroy('the test is over'));
  const request = (id, operation?) => connection.request(id, Buffer.from(String(id)), (reply) => reply, operation);
  return {
    connection,
    socket,
    writes,
    ends,
    request,
    ask: (id, operation?) => request(id, operation).catch((error) => error),
  };
}

describe('a connection', () => {
  it('writes at once when quiet, joins the writes of a tick when busy, and matches replies by id', async () => {
    const { socket, writes, ask } = open();
    const replies = [1, 2, 3].map((id) => ask(id));
    expect(writes).toEqual(['1']);
    await turn();
    expect(writes).toEqual(['1', '23']);
    socket.push(Buffer.of(3, 1, 2));
    expect(await Promise.all(replies)).toEqual(['reply 1', 'reply 2', 'reply 3']);
  });

  it('tells each request whether it had left when it ended', async () => {
    const { connection, writes, ends, ask } = open();
    const outcomes = [ask(1), ask(2)];
    connection.destroy('a test');
    outcomes.push(ask(3));
    expect((await Promise.all(outcomes)).map(({ mayHaveRun }) => mayHaveRun)).toEqual([true, false, false]);
    await turn();
    expect([writes, ends]).toEqual([['1'], ['CONNECTION_LOST']]);
  });

  it('ends at a malformed reply', async () => {
    const { socket, ends, ask } = open();
    const outcome = ask(1);
    socket.push(Buffer.of(0));
    expect(await outcome).toMatchObject({ code: 'PROTOCOL_ERROR', message: 'bad reply from a:1: a zero' });
    expect([ends, socket.destroyed]).toEqual([['PROTOCOL_ERROR'], true]);
  });

  it('names TLS when that is what answers', async () => {
    const { socket, ask } = open();
    const outcome = ask(1);
    socket.push(Buffer.of(21, 3, 1, 0, 2, 2, 70));
    expect((await outcome).message).toContain('it speaks TLS');
  });

  it('sends nothing for an operation that was cancelled a moment before', async () => {
    const { writes, ask } = open();
    const operation = new Work();
    operation.cancel('gone');
    expect([await ask(1, operation), writes]).toEqual(['gone', []]);
  });

  it('rejects a cancelled request at once, and frees its place when its reply comes', async () => {
    const { connection, socket, ends, ask } = open();
    const [operation, release] = [new Work(), vi.fn()];
    const [abandoned, wanted] = [ask(1, operation), ask(2)];
    operation.cancel('gone');
    connection.afterAbandoned(release);
    socket.push(Buffer.of(2));
    expect([await abandoned, await wanted, release.mock.calls.length]).toEqual(['gone', 'reply 2', 0]);
    socket.push(Buffer.of(1));
    await turn();
    expect([release.mock.calls.length, connection.inFlight, ends]).toEqual([1, 0, []]);
  });

  it('retires when the reply to a cancelled request has not come after three seconds', async () => {
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'] });
    onTestFinished(() => void vi.useRealTimers());
    const { connection, ends, ask } = open();
    const operation = new Work();
    void ask(1, operation);
    operation.cancel('gone');
    const released = new Promise((resolve) => connection.afterAbandoned(resolve));
    vi.advanceTimersByTime(3000);
    await released;
    expect(ends).toEqual(['retired']);
  });

  it('sends what is unsent, then its last bytes, when it closes', async () => {
    const { connection, socket, writes, ask } = open();
    const outcomes = [ask(1), ask(2)];
    await connection.close(Buffer.from('bye'));
    expect([writes.join(''), socket.destroyed]).toEqual(['12bye', true]);
    expect((await Promise.all(outcomes)).map(({ mayHaveRun }) => mayHaveRun)).toEqual([true, true]);
  });
});

describe('the branches of an operation', () => {
  const spread = (request, operation, branches = []) =>
    branchAll(operation, [1, 2], (id, one) => branches.push(one) && request(id, one));

  it('are all cancelled with it, even if that came first', async () => {
    const { request, writes } = open();
    const operation = new Work();
    const joined = spread(request, operation);
    operation.cancel('gone');
    await expect(joined).rejects.toBe('gone');
    await expect(spread(request, operation)).rejects.toBe('gone');
    await turn();
    expect(writes).toEqual(['1', '2']);
  });

  it('are cancelled when one of them fails', async () => {
    const { connection, request } = open();
    const branches = [];
    const joined = spread(request, new Work(), branches);
    connection.refuse(1, 'refused');
    await expect(joined).rejects.toBe('refused');
    expect(branches[1].done).toBe(true);
  });
});

import { Duplex } from 'node:stream';
import { setImmediate as turn } from 'node:timers/promises';
import { describe, expect, it } from 'vitest';
import { AskingLink } from '../../src/driver/asking-link.js';
import { branchAll } from '../../src/driver/branches.js';

/** A link whose replies are single bytes, each its own id. Byte 0 is malformed. */
function openLink() {
  const writes = [];
  const ends = [];
  const socket = new Duplex({
    read() {},
    writev(pieces, done) {
      writes.push(pieces.map(({ chunk }) => chunk).join(''));
      done();
    },
  });
  const push = (chunk) => {
    if (chunk.includes(0)) throw new Error('a zero');
    for (const id of chunk) link.answer(id, `reply ${id}`);
  };
  const link = new AskingLink(socket, 'a:1', { push }, (failure) => ends.push(failure.code));
  const ask = (id, operation?) => link.ask(id, Buffer.from(String(id)), operation).catch((error) => error);
  return { link, socket, writes, ends, ask };
}

describe('a link', () => {
  it('writes at once when quiet, joins the writes of a tick when busy, and matches replies by id', async () => {
    const { socket, writes, ask } = openLink();
    const replies = [1, 2, 3].map((id) => ask(id));
    expect(writes).toEqual(['1']);
    await turn();
    expect(writes).toEqual(['1', '23']);
    socket.push(Buffer.of(3, 1, 2));
    expect(await Promise.all(replies)).toEqual(['reply 1', 'reply 2', 'reply 3']);
  });

  it('tells each request whether it had left when the link ended', async () => {
    const { link, writes, ends, ask } = openLink();
    const outcomes = [ask(1), ask(2)];
    link.destroy('a test');
    outcomes.push(ask(3));
    expect((await Promise.all(outcomes)).map(({ mayHaveRun }) => mayHaveRun)).toEqual([true, false, false]);
    await turn();
    expect([writes, ends]).toEqual([['1'], ['CONNECTION_LOST']]);
  });

  it('ends at a malformed reply', async () => {
    const { socket, ends, ask } = openLink();
    const outcome = ask(1);
    socket.push(Buffer.of(0));
    expect(await outcome).toMatchObject({ code: 'PROTOCOL_ERROR', message: 'bad reply from a:1: a zero' });
    expect([ends, socket.destroyed]).toEqual([['PROTOCOL_ERROR'], true]);
  });

  it('forgets a request whose callers have gone, and drops its late reply', async () => {
    const { link, socket, ask } = openLink();
    const operation = {};
    const outcomes = [ask(1, operation), ask(2)];
    operation.onAbandon('gone');
    expect(link.inFlight).toBe(1);
    socket.push(Buffer.of(1, 2));
    expect(await Promise.all(outcomes)).toEqual(['gone', 'reply 2']);
  });

  it('sends what is unsent, then its last bytes, when it closes', async () => {
    const { link, socket, writes, ask } = openLink();
    const outcomes = [ask(1), ask(2)];
    await link.close(Buffer.from('bye'));
    expect([writes.join(''), socket.destroyed]).toEqual(['12bye', true]);
    expect((await Promise.all(outcomes)).map(({ mayHaveRun }) => mayHaveRun)).toEqual([true, true]);
  });
});

describe('the branches of an operation', () => {
  const spread = (link, operation) => branchAll(operation, [1, 2], (id, one) => link.ask(id, Buffer.of(id), one));

  it('are all abandoned with it', async () => {
    const { link } = openLink();
    const operation = {};
    const joined = spread(link, operation);
    operation.onAbandon('gone');
    await expect(joined).rejects.toBe('gone');
    expect(link.inFlight).toBe(0);
  });

  it('are abandoned when one of them fails', async () => {
    const { link } = openLink();
    const joined = spread(link, {});
    link.take(1).fail('refused');
    await expect(joined).rejects.toBe('refused');
    expect(link.inFlight).toBe(0);
  });
});

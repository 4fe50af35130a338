import { expect, it } from 'vitest';
import { PagedStream } from '../../src/rows/stream.js';
import { makeCalls, settle } from './rig.js';

/** A page that is a function is called for its outcome. */
function streamOf(pages, options) {
  const cursor = {
    asked: 0,
    closed: 0,
    finished: false,
    async next() {
      const page = pages[cursor.asked++];
      const rows = typeof page === 'function' ? await page() : page;
      cursor.finished = cursor.asked === pages.length;
      return rows;
    },
    close: async () => cursor.closed++,
  };
  return { cursor, stream: new PagedStream(makeCalls(), 'query', 'table', options, () => cursor) };
}

async function read(stream, onItem) {
  const items = [];
  try {
    for await (const item of stream) if (items.push(item) && (await onItem?.())) break;
  } catch (error) {
    items.push(error.code ?? error);
  }
  return items;
}

it('gives rows, or pages of which none is empty', async () => {
  const pages = [[], [1, 2], [], [3], []];
  expect(await read(streamOf(pages).stream)).toEqual([1, 2, 3]);
  expect(await read(streamOf(pages).stream.pages())).toEqual([[1, 2], [3]]);
});

it('asks for nothing until it is read, and then stays one page ahead', async () => {
  const { cursor, stream } = streamOf([[1], [2], [3], [4]]);
  await settle();
  expect(cursor.asked).toBe(0);
  await stream[Symbol.asyncIterator]().next();
  await settle();
  expect(cursor.asked).toBe(2);
});

it('gives reads that overlap their rows in order', async () => {
  const rows = streamOf([[1], [2, 3]]).stream[Symbol.asyncIterator]();
  const results = await Promise.all([rows.next(), rows.next(), rows.next(), rows.next()]);
  expect(results.map(({ value }) => value)).toEqual([1, 2, 3, undefined]);
});

it('closes the cursor when the reader leaves early, and not when it has finished', async () => {
  const [left, finished] = [streamOf([[1], [2], [3]]), streamOf([[1], [2], [3]])];
  await Promise.all([read(left.stream, () => true), read(finished.stream)]);
  await settle();
  expect([left.cursor.closed, finished.cursor.closed]).toEqual([1, 0]);
});

it('gives the rows before a page that failed, and then its error', async () => {
  const { stream } = streamOf([[1, 2], () => Promise.reject('broken')]);
  expect(await read(stream, settle)).toEqual([1, 2, 'broken']);
});

it("times each page, and not the reader's time", async () => {
  const { stream } = streamOf([[1], [2], () => new Promise(() => {})], { timeoutMs: 10 });
  expect(await read(stream, () => new Promise((resolve) => setTimeout(resolve, 30)))).toEqual([1, 2, 'CALL_TIMEOUT']);
});

it('stops in the middle of a page when its signal aborts', async () => {
  const control = new AbortController();
  const { stream } = streamOf([[1, 2, 3]], { signal: control.signal });
  expect(await read(stream, () => control.abort('enough'))).toEqual([1, 'enough']);
});

it('hands a fault in its arguments to the reader', async () => {
  const stream = new PagedStream(makeCalls(), 'query', 'table', undefined, () => {
    throw new RangeError('bad');
  });
  expect(await read(stream)).toEqual([new RangeError('bad')]);
});

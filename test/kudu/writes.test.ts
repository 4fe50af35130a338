import { once } from 'node:events';
import { Readable } from 'node:stream';
import { expect, it, onTestFinished } from 'vitest';
import { failureOf, times } from '../support/common.js';
import { examplesIn, runExamples } from '../support/docs.js';
import { track } from '../support/fakes.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { seeded } from '../support/random.js';
import { runScript } from '../support/script.js';
import { byId, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

const outcomes = (promises) =>
  Promise.all(promises.map((promise) => promise.then(() => 'ok').catch(({ code }) => code)));

describeNeeding('writing to Kudu', missing, () => {
  const rig = useCluster();
  const freeze = () => {
    const [server] = rig.cluster.tabletServers;
    server.freeze();
    onTestFinished(server.thaw);
    return server.thaw;
  };

  it('inserts, updates, upserts and deletes, leaving absent columns alone', async () => {
    const { kudu } = rig;
    const unit = { type: 'string', nullable: false, default: 'C' };
    const table = await rig.table({ columns: { ...SIMPLE.columns, unit } });
    await kudu.insert(table, { id: 1 });
    expect(await kudu.get(table, 1)).toEqual({ id: 1, text: null, unit: 'C' });
    await kudu.update(table, { id: 1, text: 'a' });
    await kudu.upsert(table, { id: 1, text: undefined, unit: 'F' });
    expect(await kudu.get(table, { id: 1 })).toEqual({ id: 1, text: 'a', unit: 'F' });
    await kudu.upsert(table, [{ id: 1, text: null }, { id: 2 }, { id: 3 }]);
    await kudu.delete(table, [2, { id: 3, text: 'a whole row' }]);
    await kudu.insert(table, []);
    expect(await kudu.search(table, {})).toEqual([{ id: 1, text: null, unit: 'F' }]);
  });

  it('makes one request for a steady upsert, and one per tablet for many callers', async () => {
    const table = await rig.table(hashed(4));
    const { kudu, sent, warm } = await rig.tapped();
    await warm(table);
    await kudu.upsert(table, { id: 0 });
    sent();
    await kudu.upsert(table, { id: 0 });
    expect(sent()).toEqual(['Write']);
    await Promise.all(times(1000, (id) => kudu.upsert(table, { id })));
    expect(sent()).toEqual(times(4, () => 'Write'));
    expect(await kudu.search(table, {})).toHaveLength(1000);
  });

  it('gives each caller of a merged request its own outcome', async () => {
    const { kudu } = rig;
    const columns = {
      ...SIMPLE.columns,
      must: { type: 'bool', nullable: false },
      once: { type: 'int8', immutable: true },
    };
    const table = await rig.table({ columns }, [{ id: 1, must: true, once: 1 }]);
    const cases = [
      ['ALREADY_EXISTS', kudu.insert(table, { id: 1, must: true })],
      ['ok', kudu.insert(table, { id: 2, must: true })],
      ['NOT_FOUND', kudu.update(table, { id: 3, must: true })],
      ['NOT_FOUND', kudu.delete(table, 3)],
      ['INVALID_VALUE', kudu.insert(table, { id: 4, must: null })],
      ['INVALID_VALUE', kudu.insert(table, { id: 5 })],
      ['INVALID_VALUE', kudu.insert(table, { id: 6, must: true, text: 'x'.repeat(70_000) })],
      ['INVALID_VALUE', kudu.insert(table, { id: 7, must: true, text: 'x'.repeat(60_000_000) })],
      ['INVALID_VALUE', kudu.update(table, { id: 1, once: 2 })],
      ['INVALID_VALUE', kudu.update(table, { id: 1 })],
      ['INVALID_VALUE', kudu.upsert(table, { text: 'no key' })],
      ['INVALID_VALUE', kudu.upsert(table, null)],
      ['INVALID_VALUE', kudu.upsert(undefined, { id: 1 })],
      ['UNKNOWN_COLUMN', kudu.upsert(table, { id: 8, txet: '' })],
      ['ok', kudu.upsert(table, { id: 1, must: true, text: 'still here' })],
      ['ok', kudu.insert(table, { id: 9, must: false })],
    ];
    expect(await outcomes(cases.map(([, call]) => call))).toEqual(cases.map(([code]) => code));
    expect(await kudu.search(table, {}, { columns: ['id', 'text'] })).toEqual([
      { id: 1, text: 'still here' },
      { id: 2, text: null },
      { id: 9, text: null },
    ]);
  });

  it('fails only the row whose key is too long for the server', async () => {
    const table = await rig.table({ columns: { id: 'string' }, hash: [{ columns: ['id'], buckets: 2 }] });
    const lengths = [1, 20_000, 2, 70_000, 3, 4];
    const calls = lengths.map((length) => rig.kudu.insert(table, { id: 'x'.repeat(length) }));
    expect(await outcomes(calls)).toEqual(lengths.map((length) => (length < 10 ? 'ok' : 'INVALID_VALUE')));
  });

  it('lists the failed rows of an array, writes the others, and tells the monitors', async () => {
    const table = await rig.table(hashed(3), [{ id: 2 }]);
    const kudu = await rig.connect();
    const events = [];
    kudu.subscribe((event) => event.type === 'callFailed' && events.push(event));
    const error = await failureOf(kudu.insert(table, [{ id: 1 }, { id: 2 }, { id: 3, text: 3 }, { id: 4 }, { id: 1 }]));
    expect(error.code).toBe('ROWS_FAILED');
    expect(error.failures).toMatchObject([
      { index: 1, error: { code: 'ALREADY_EXISTS' } },
      { index: 2, error: { code: 'INVALID_VALUE' } },
      { index: 4, error: { code: 'ALREADY_EXISTS' } },
    ]);
    expect(byId(await kudu.search(table, {})).map(({ id }) => id)).toEqual([1, 2, 4]);
    expect(events).toMatchObject([{ method: 'insert', error }]);
  });

  it('applies unawaited writes to a key in call order, through broken connections', async () => {
    const table = await rig.table(hashed(3));
    const { kudu, proxy } = await rig.tapped();
    const random = seeded(4);
    const model = new Map();
    const calls = [];
    const expected = [];
    for (let step = 0; step < 3000; step++) {
      const row = { id: random.below(20), text: `${step}`.padEnd(random.below(3000)) };
      const method = random.pick(['insert', 'update', 'upsert', 'delete']);
      const refusal = model.has(row.id) ? { insert: 'ALREADY_EXISTS' } : { update: 'NOT_FOUND', delete: 'NOT_FOUND' };
      expected.push(refusal[method] ?? 'ok');
      if (method === 'delete') model.delete(row.id);
      else if (refusal[method] === undefined) model.set(row.id, row);
      calls.push(outcomes([kudu[method](table, row)]));
      if (step % 50 === 0) await new Promise(setImmediate);
      if (step % 300 === 299) proxy.inject(random.pick(['reset', 'cutReply']));
    }
    expect((await Promise.all(calls)).flat()).toEqual(expected);
    expect(byId(await kudu.search(table, {}))).toEqual(byId([...model.values()]));
  });

  it('with ignore, passes over taken keys, missing rows and immutable columns, but not for other callers', async () => {
    const table = await rig.table({ columns: { ...SIMPLE.columns, once: { type: 'int8', immutable: true } } });
    const { kudu, sent } = await rig.tapped();
    await kudu.insert(
      table,
      [1, 2, 3].map((id) => ({ id, text: 'old', once: 1 })),
    );
    const ignore = { ignore: true };
    sent();
    const cases = [
      ['ok', kudu.insert(table, [{ id: 1, text: 'new' }, { id: 4 }], ignore)],
      ['ALREADY_EXISTS', kudu.insert(table, { id: 1 }, { ignore: false })],
      [
        'ok',
        kudu.update(
          table,
          [
            { id: 2, text: 'new', once: 2 },
            { id: 9, text: 'new' },
          ],
          ignore,
        ),
      ],
      ['NOT_FOUND', kudu.update(table, { id: 9, text: 'new' })],
      ['ok', kudu.upsert(table, { id: 3, text: 'new', once: 2 }, ignore)],
      ['INVALID_VALUE', kudu.upsert(table, { id: 3, once: 2 })],
      ['ok', kudu.delete(table, new Set([4, 9]), ignore)],
      ['NOT_FOUND', kudu.delete(table, 4)],
      ['INVALID_VALUE', kudu.insert(table, { id: 5, text: 'x'.repeat(70_000) }, ignore)],
      ['INVALID_OPTION', kudu.insert(table, { id: 6 }, { ignore: 'yes' })],
      ['INVALID_OPTION', kudu.insert(table, { id: 6 }, { ingore: true })],
    ];
    expect(await outcomes(cases.map(([, call]) => call))).toEqual(cases.map(([code]) => code));
    expect(sent().filter((method) => method === 'Write')).toHaveLength(1);
    expect(await kudu.search(table, {})).toEqual(
      ['old', 'new', 'new'].map((text, at) => ({ id: at + 1, text, once: 1 })),
    );
  });

  it('writes what a getter gives, and what a stream does', async () => {
    class Item {
      #id;
      constructor(id) {
        this.#id = id;
      }
      get id() {
        return this.#id;
      }
      get text() {
        return `item ${this.#id}`;
      }
    }
    const [table, copy] = [await rig.table(hashed(2)), await rig.table()];
    await rig.kudu.insert(table, Readable.from(times(20_000, (id) => new Item(id))));
    await rig.kudu.insert(copy, rig.kudu.scan(table));
    await rig.kudu.delete(copy, new Item(0));
    expect(await rig.kudu.search(copy, {})).toEqual(times(19_999, (at) => ({ id: at + 1, text: `item ${at + 1}` })));
  });

  it('takes a Buffer as one key, though it is iterable', async () => {
    const table = await rig.table({ columns: { id: 'binary' } }, [{ id: Buffer.of(1, 2) }]);
    await rig.kudu.delete(table, Buffer.of(1, 2));
    expect(await rig.kudu.search(table, {})).toEqual([]);
  });

  it('has several requests under way to a tablet, and applies each once when their replies are lost', async () => {
    const table = await rig.table(SIMPLE, [{ id: -1 }]);
    const { kudu, proxy } = await rig.tapped();
    await kudu.get(table, -1);
    proxy.inject('dropReplies');
    const written = Promise.all([kudu.insert(table, longRows(5000)), kudu.delete(table, 4999)]);
    await until(async () => (await rig.kudu.count(table, { id: { gte: 0, lt: 4999 } })) === 4999);
    proxy.inject('reset');
    await written;
    expect(await rig.kudu.count(table, {})).toBe(5000);
  });

  it('fails an insert of 500,000 taken keys in little more memory than it first took', {
    timeout: 180_000,
  }, async () => {
    const table = await rig.table(hashed(2));
    const source = `
      const options = { masters: '${rig.cluster.addresses}', callTimeoutMs: 150_000 };
      const kudu = await (await import('millpond/kudu')).connectKudu(options);
      const rows = Array.from({ length: 500_000 }, (_, id) => ({ id, text: 'some text' }));
      await kudu.insert('${table}', rows);
      const { code, failures } = await kudu.insert('${table}', rows).catch((error) => error);
      console.log(code, failures.length, failures[499_999].index, failures[499_999].error.code);`;
    const printed = await runScript(source, { flags: ['--max-old-space-size=256'], timeout: 170_000 });
    expect(printed).toBe('ROWS_FAILED 500000 499999 ALREADY_EXISTS');
    await rig.kudu.dropTable(table);
  });

  it('applies an insert once when its reply is lost', async () => {
    const table = await rig.table(SIMPLE, [{ id: 0 }]);
    const { kudu, proxy, sent } = await rig.tapped();
    await kudu.get(table, 0);
    proxy.inject('dropReplies');
    const inserts = outcomes([kudu.insert(table, { id: 1 }), kudu.insert(table, { id: 0 })]);
    await until(() => rig.kudu.get(table, 1));
    await rig.kudu.delete(table, [0, 1]);
    proxy.inject('reset');
    expect(await inserts).toEqual(['ok', 'ALREADY_EXISTS']);
    expect(sent().filter((method) => method === 'Write')).toHaveLength(2);
    expect(await kudu.search(table, {})).toEqual([]);
  });

  it('never lets a write that was given up overwrite a later one', async () => {
    const table = await rig.table(SIMPLE, [{ id: 0 }]);
    const { kudu, proxy } = await rig.tapped();
    await kudu.upsert(table, { id: 0 });
    const held = [];
    for (const pair of proxy.pairs) pair.up = (chunk) => held.push({ pair, chunk });
    const controller = new AbortController();
    const early = failureOf(kudu.upsert(table, { id: 0, text: 'early' }, { signal: controller.signal }));
    const [{ pair, chunk }] = await until(() => held.length > 0 && held);
    // The server's side of the connection stays, as it would with the request still in the network.
    const { server } = pair;
    server.destroySoon = () => {};
    controller.abort();
    await early;
    kudu.clear();
    await kudu.upsert(table, { id: 0, text: 'late' });
    server.write(chunk);
    await once(server, 'data');
    server.destroy();
    expect(await kudu.get(table, 0)).toEqual({ id: 0, text: 'late' });
  });

  it('runs the example of the page on writing', async () => {
    const replace = { '127.0.0.1:7051': rig.cluster.addresses };
    expect(await runExamples(examplesIn('docs/writes.md'), { replace })).toBe('1 ALREADY_EXISTS\n10002');
  });

  it('takes a copy of the row when the call is made', async () => {
    const table = await rig.table({ columns: { id: 'int32', bytes: 'binary', time: 'timestamp' } });
    const row = { id: 1, bytes: Buffer.of(1), time: new Date(1) };
    const written = rig.kudu.insert(table, [row]);
    row.id = row.bytes[0] = row.time.setTime(2);
    await written;
    expect(await rig.kudu.search(table, {})).toEqual([{ id: 1, bytes: Buffer.of(1), time: new Date(1) }]);
  });

  it('splits an array that is larger than any frame that a server takes', async () => {
    const table = await rig.table();
    const text = 'x'.repeat(60_000);
    await rig.kudu.insert(
      table,
      times(1000, (id) => ({ id, text })),
    );
    expect(await rig.kudu.search(table, {}, { columns: [] })).toHaveLength(1000);
    await rig.kudu.dropTable(table);
  });

  it('rejects a write that gets no answer, and says whether it may have run', async () => {
    const table = await rig.table();
    const kudu = await rig.connect({ pool: { validateAfterIdleMs: Infinity } });
    await kudu.insert(table, { id: 0 });
    const thaw = freeze();
    const first = failureOf(kudu.insert(table, { id: 1 }, { timeoutMs: 1000 }));
    await until(() => kudu.stats().waiting === 0);
    const controller = new AbortController();
    const aborted = failureOf(kudu.update(table, { id: 1, text: 'aborted' }, { signal: controller.signal }));
    const queued = failureOf(kudu.update(table, { id: 1, text: 'queued' }, { timeoutMs: 1 }));
    controller.abort('enough');
    expect(await aborted).toBe('enough');
    expect(await queued).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: false });
    expect(await first).toMatchObject({ code: 'CALL_TIMEOUT', mayHaveRun: true });
    expect((await first).message).toContain(rig.cluster.tabletServers[0].address);
    thaw();
    await kudu.upsert(table, { id: 1 });
    expect(await kudu.get(table, 1)).toEqual({ id: 1, text: null });
  });

  it('holds no more than maxQueuedBytes for a slow server, and loses nothing that it accepted', async () => {
    const table = await rig.table(hashed(2));
    const kudu = await rig.connect({ maxQueuedBytes: 100_000 });
    const thaw = freeze();
    const calls = outcomes(times(500, (id) => kudu.insert(table, { id, text: 'x'.repeat(1000) })));
    expect(kudu.stats().queuedBytes).toBeLessThanOrEqual(100_000);
    thaw();
    const codes = await calls;
    const accepted = codes.indexOf('QUEUE_FULL');
    expect(accepted).toBeGreaterThan(50);
    expect(codes).toEqual(times(500, (id) => (id < accepted ? 'ok' : 'QUEUE_FULL')));
    expect(await kudu.search(table, {})).toHaveLength(accepted);
    expect(kudu.stats().queuedBytes).toBe(0);
  });

  it('finishes accepted writes on close, even those of a client that has not connected yet', async () => {
    const table = await rig.table(hashed(2));
    const kudu = await rig.connect({ lazy: true });
    const calls = times(2000, (id) => track(kudu.insert(table, { id, text: 'x'.repeat(2000) })));
    const closed = kudu.close();
    await expect(kudu.insert(table, { id: -1 })).rejects.toMatchObject({ code: 'POOL_CLOSED' });
    await closed;
    expect(calls.filter(({ settled, error }) => !settled || error)).toEqual([]);
    expect(await rig.kudu.search(table, {}, { columns: ['id'] })).toHaveLength(2000);
  });

  it('fails the writes that are left at the deadline of close', async () => {
    const table = await rig.table();
    const kudu = await rig.connect();
    freeze();
    const failure = failureOf(kudu.insert(table, { id: 1 }));
    await kudu.close({ timeoutMs: 100 });
    expect(await failure).toMatchObject({ code: 'POOL_CLOSED' });
    expect(kudu.stats()).toMatchObject({ size: 0, waiting: 0, queuedBytes: 0 });
  });

  it('does not sit out an outage on close', async () => {
    const table = await rig.table();
    const { kudu, proxy } = await rig.tapped();
    await kudu.insert(table, { id: 1 });
    await proxy.close();
    const failure = failureOf(kudu.insert(table, { id: 2 }, { timeoutMs: 600_000 }));
    await kudu.close({ timeoutMs: 600_000 });
    expect((await failure).message).toContain(rig.cluster.tabletServers[0].address);
  });

  it('holds the process for a write that nobody awaits or flushes, and for nothing else', async () => {
    const table = await rig.table();
    await runScript(`
      const kudu = await (await import('millpond/kudu')).connectKudu({ masters: '${rig.cluster.addresses}' });
      kudu.insert('${table}', { id: 1 });`);
    expect(await rig.kudu.get(table, 1)).toBeDefined();
  });

  it('keeps nothing for callers that have finished', async () => {
    const table = await rig.table(hashed(2));
    const source = `
      const kudu = await (await import('millpond/kudu')).connectKudu({ masters: '${rig.cluster.addresses}' });
      const { signal } = new AbortController();
      const caller = async (_, id) => {
        for (let round = 0; round < 100; round++) await kudu.upsert('${table}', { id, text: 'a' }, { signal });
        for (let round = 0; round < 5; round++) await kudu.get('${table}', id, { signal });
      };
      const heapAfterWork = async () => {
        await Promise.all(Array.from({ length: 1000 }, caller));
        return gc() ?? process.memoryUsage().heapUsed;
      };
      console.log(-(await heapAfterWork()) + (await heapAfterWork()));`;
    expect(Number(await runScript(source, { flags: ['--expose-gc'] }))).toBeLessThan(700_000);
  });
});

describeNeeding('writing to Kudu with a tablet down', missing, () => {
  const rig = useCluster({ tabletServers: 2 });

  it('goes on with the other tablets, whenever the schema is read again', async () => {
    const table = await rig.table(hashed(8));
    const kudu = await rig.connect();
    await kudu.upsert(
      table,
      times(64, (id) => ({ id })),
    );
    await rig.cluster.tabletServers[0].kill();
    const upsert = (id) => track(kudu.upsert(table, { id }, { timeoutMs: 600_000 }));
    const first = times(64, upsert);
    const healthy =
      (await until(() => first.some(({ settled }) => settled) && first.findIndex(({ settled }) => settled) + 1)) - 1;
    // Long enough for routine looks at the schema; each misfit forces another.
    for (const began = performance.now(); performance.now() - began < 2500; ) {
      const misfit = failureOf(kudu.upsert(table, { id: healthy, extra: 1 }));
      await kudu.upsert(table, { id: healthy });
      expect(await misfit).toMatchObject({ code: 'UNKNOWN_COLUMN' });
    }
    expect(first.some(({ settled }) => !settled)).toBe(true);
  });
});

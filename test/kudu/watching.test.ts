import { expect, it, onTestFinished, vi } from 'vitest';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { collect, hashed, methodsIn, SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

const BOUNDED = { ...SIMPLE, range: { columns: ['id'], bounds: [{ lower: 0, upper: 10 }] } };
const OPEN_ENDED = { id: { gte: 5 } };

function useFakeClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance', 'Date'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

/** Keeps back what is sent through a proxy, until the function that this gives is called. */
function holdRequests({ pairs }) {
  const releases = [...pairs].map((pair) => {
    const [{ up }, held] = [pair, []];
    pair.up = (chunk) => held.push(chunk);
    return () => held.splice(0).forEach((pair.up = up));
  });
  return () => releases.forEach((release) => release());
}

describeNeeding("another client's changes to a Kudu table", missing, () => {
  const rig = useCluster();
  const swap = async (one, other) => {
    await rig.kudu.alterTable(one, { renameTo: `${one}-retired` });
    await rig.kudu.alterTable(other, { renameTo: one });
  };

  it('show with the first check that follows them, though no call names them', async () => {
    const [table, next] = [await rig.table(), await rig.table(hashed(2))];
    const { kudu, heard } = await rig.tapped();
    /** The checks that the client makes until a condition holds. The last may be the next one, already sent. */
    const checksUntil = async (condition) => {
      heard();
      await until(condition);
      return methodsIn(heard()).filter((method) => method === 'IsAlterTableDone').length;
    };
    await kudu.insert(table, { id: 1 });
    await rig.kudu.alterTable(table, { addColumns: { n: 'int32' } });
    expect(await checksUntil(async () => 'n' in (await kudu.get(table, 1)))).toBeLessThanOrEqual(2);
    await swap(table, next);
    const reachesNext = () => kudu.upsert(table, { id: 2 }).then(() => rig.kudu.get(table, 2));
    expect(await checksUntil(reachesNext)).toBeLessThanOrEqual(2);
  });

  it.each(['a pause in its use', 'a freeze of the process'])('show in the very first call after %s', async (what) => {
    const [table, next] = [await rig.table(), await rig.table()];
    useFakeClock();
    const kudu = await rig.connect();
    await kudu.insert(table, { id: 1 });
    // Long enough even if the fake clock outruns a check, which then has to time out first.
    for (let seconds = 0; what.includes('pause') && seconds < 15; seconds++) {
      await vi.advanceTimersByTimeAsync(1000);
      await until(() => kudu.stats().leases === 0);
    }
    await swap(table, next);
    if (what.includes('freeze')) vi.setSystemTime(Date.now() + 60_000);
    await kudu.insert(table, { id: 2 });
    expect(await rig.kudu.search(table, {}, { columns: ['id'] })).toEqual([{ id: 2 }]);
  });

  it('cost the master no more for many calls, and hold up none while it is asked', async () => {
    const table = await rig.table();
    const { kudu, heard, warm, masterProxies } = await rig.tapped();
    await warm(table);
    const release = holdRequests(masterProxies[0]);
    const methods = [];
    heard();
    await until(async () => {
      await Promise.all(times(50, (id) => (id % 2 ? kudu.get(table, id) : kudu.upsert(table, { id }))));
      methods.push(...methodsIn(heard()));
      const check = methods.indexOf('IsAlterTableDone');
      return check >= 0 && methods.length > check + 200;
    });
    release();
    expect(methods.filter((method) => /Table/.test(method))).toEqual(['IsAlterTableDone']);
  });

  it('include a new range, for which open-ended reads share their questions', async () => {
    const table = await rig.table(BOUNDED, [{ id: 5 }]);
    const { kudu, sent, warm } = await rig.tapped();
    await warm(table);
    expect(await Promise.all(times(200, () => kudu.count(table, OPEN_ENDED)))).toEqual(times(200, () => 1));
    expect(sent().filter((method) => method !== 'Scan').length).toBeLessThanOrEqual(2);
    for (const [id, read] of [
      [10, () => kudu.search(table, OPEN_ENDED)],
      [20, () => kudu.search(table, {}, { after: 0, limit: 9 })],
      [30, () => collect(kudu.scan(table, { where: OPEN_ENDED, snapshot: true }))],
      [40, () => kudu.getMany(table, [40])],
    ]) {
      await rig.kudu.alterTable(table, { addRanges: [{ lower: id, upper: id + 10 }] });
      await rig.kudu.insert(table, { id });
      expect((await read()).at(-1)).toEqual({ id, text: null });
    }
  });

  it('are asked about beside an open-ended search, which goes on if no master answers', async () => {
    const row = { id: 5, text: null };
    const table = await rig.table(BOUNDED, [row]);
    const { kudu, sent, warm, masterProxies } = await rig.tapped();
    await warm(table);
    const release = holdRequests(masterProxies[0]);
    expect(await kudu.search(table, OPEN_ENDED)).toEqual([row]);
    expect(sent()).toEqual(expect.arrayContaining(['Scan', 'GetTableLocations']));
    expect([await kudu.count(table, {}), await kudu.get(table, 15)]).toEqual([1, undefined]);
    expect(sent()).toEqual(['Scan']);
    release();
    await masterProxies[0].close();
    expect(await kudu.search(table, OPEN_ENDED)).toEqual([row]);
  });
});

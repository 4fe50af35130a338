import { afterEach, expect, it, onTestFinished, vi } from 'vitest';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { collect, hashed, longRows, SIMPLE, useCluster } from './rig.js';
import { cli, missing } from './servers.js';

describeNeeding('three masters and three tablet servers', missing, () => {
  const rig = useCluster({ masters: 3, tabletServers: 3 });
  const killed = [];
  const kill = async (find) => {
    killed.push(await until(find, 30_000));
    await killed.at(-1).kill();
  };
  afterEach(async () => {
    await Promise.all(killed.splice(0).map((server) => server.restart()));
    await rig.cluster.ready();
  }, 90_000);

  /** Runs `trouble` under 200 inserters, and checks that no call failed and no row was lost. */
  async function underInserts(table, trouble) {
    const kudu = await rig.connect();
    let next = 0;
    let last = Infinity;
    const inserter = async () => {
      while (next < last) await kudu.insert(table, { id: next++, text: 'x' });
    };
    const troubled = async () => {
      await until(() => next > 2000, 30_000);
      await trouble(kudu);
    };
    await Promise.all([...times(200, inserter), troubled().finally(() => (last = next + 2000))]);
    const ids = (await kudu.search(table, {})).map(({ id }) => id).sort((a, b) => a - b);
    expect(ids).toEqual(times(next, (id) => id));
    expect(kudu.stats().failedCalls).toBe(0);
  }

  it("fail no call and lose no row when a tablet's leader is killed", { timeout: 90_000 }, async () => {
    const table = await rig.table({ ...hashed(3), replicas: 3 });
    await underInserts(table, () => kill(() => rig.cluster.leaderOf(table)));
  });

  it('fail no call and lose no row when the leading master is killed', { timeout: 90_000 }, async () => {
    const table = await rig.table({ ...hashed(3), replicas: 3 });
    await underInserts(table, async (kudu) => {
      await kill(() => rig.cluster.leadingMaster());
      const [newcomer] = await Promise.all([rig.connect(), kudu.createTable('afterwards', { ...SIMPLE, replicas: 3 })]);
      expect(await newcomer.listTables()).toContain('afterwards');
    });
  });

  it('fail no call when a leader freezes or steps down, and readers miss no write', { timeout: 90_000 }, async () => {
    const table = await rig.table({ ...SIMPLE, replicas: 3 });
    const [, tablet] = /\bT (\w+)/.exec(await rig.alter('list', `--tables=${table}`, '--list_tablets'));
    const reader = await rig.connect({ callTimeoutMs: 3000 });
    await underInserts(table, async (kudu) => {
      const seesNextWrite = async (text) => {
        await kudu.update(table, { id: 0, text });
        expect(await reader.get(table, 0, { timeoutMs: 30_000 })).toEqual({ id: 0, text });
      };
      await seesNextWrite('at first');
      await until(() =>
        cli('tablet', 'leader_step_down', rig.cluster.addresses, tablet).then(
          () => true,
          () => false,
        ),
      );
      await seesNextWrite('stepped down');
      const leader = await until(() => rig.cluster.leaderOf(table), 30_000);
      leader.freeze();
      await seesNextWrite('frozen').finally(leader.thaw);
    });
  });

  it('finish a scan whose server is killed', { timeout: 90_000 }, async () => {
    const rows = longRows(6000);
    const table = await rig.table({ ...SIMPLE, replicas: 3 }, rows);
    const onRow = (count) => count === 1 && kill(() => rig.cluster.leaderOf(table));
    expect(await collect(rig.kudu.scan(table), onRow)).toEqual(rows);
  });

  it('go on serving known tables while no master answers', { timeout: 90_000 }, async () => {
    const table = await rig.table({ ...SIMPLE, replicas: 3 });
    vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout'], shouldAdvanceTime: true });
    onTestFinished(() => void vi.useRealTimers());
    const kudu = await rig.connect();
    await kudu.insert(table, { id: 1 });
    for (const master of rig.cluster.masters) await kill(() => master);
    await vi.advanceTimersByTimeAsync(10_000);
    await kudu.insert(table, { id: 2 });
    expect(await kudu.search(table, {})).toHaveLength(2);
  });

  it('are not usable through a follower alone, and the error says so', async () => {
    const leader = await until(() => rig.cluster.leadingMaster());
    const { address } = rig.cluster.masters.find((master) => master !== leader);
    await expect(rig.connect({ masters: address, callTimeoutMs: 1000 })).rejects.toThrow(
      /no leading master; list them all/,
    );
  });
});

import { afterAll, expect, it, onTestFinished } from 'vitest';
import { times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { describeNeeding } from '../support/needs.js';
import { startTimeServer } from './ntp.js';
import { byId, hashed, SIMPLE, useCluster } from './rig.js';
import { cli, missing } from './servers.js';

/** Kudu allows up to 10 s between clocks. */
const AHEAD_MS = 5000;

describeNeeding('tablet servers of which one has a clock that is ahead', missing, () => {
  const clocks = [];
  const rig = useCluster(async () => {
    clocks.push(await startTimeServer(AHEAD_MS), await startTimeServer(), await startTimeServer());
    return { tabletServers: 3, flagsOfEach: clocks.map(({ flags }) => flags) };
  });
  afterAll(() => clocks.forEach((clock) => clock.close()));

  it('show every finished write in a snapshot of the present', async () => {
    const table = await rig.table(hashed(6));
    for (let round = 0; round < 5; round++) {
      const rows = times(30, (id) => ({ id, text: `${round}` }));
      const reader = await rig.connect();
      await rig.kudu.upsert(table, rows);
      expect(byId(await reader.search(table, {}, { snapshot: true }))).toEqual(rows);
    }
  });

  it.each([1, 2])('hide no finished write from a read that falls to follower %i', { timeout: 90_000 }, async (slow) => {
    const { addresses, tabletServers } = rig.cluster;
    const table = await rig.table({ ...SIMPLE, replicas: 3 }, [{ id: 1, text: 'old' }]);
    const listed = await rig.alter('list', `--tables=${table}`, '--list_tablets');
    const [, tablet] = /\bT (\w+)/.exec(listed);
    const [, uuid] = new RegExp(`(\\w+) ${tabletServers[0].address}`).exec(listed);
    await until(async () => {
      if ((await rig.cluster.leaderOf(table)) === tabletServers[0]) return true;
      await cli('tablet', 'leader_step_down', addresses, tablet, `--new_leader_uuid=${uuid}`).catch(() => {});
    }, 60_000);
    const readers = await Promise.all(times(2, () => rig.tapped()));
    for (const { kudu, proxy } of readers) {
      await kudu.get(table, 1);
      await proxy.close();
    }
    const lag = (on) =>
      cli(
        'tserver',
        'set_flag',
        '--force',
        tabletServers[slow].address,
        'follower_reject_update_consensus_requests',
        on,
      );
    await lag('true');
    onTestFinished(() => lag('false'));
    await rig.kudu.update(table, { id: 1, text: 'new' });
    const reads = Promise.all([readers[0].kudu.get(table, 1), readers[1].kudu.search(table, {})]);
    await until(() => readers.every(({ serverProxies }) => serverProxies[1].accepted + serverProxies[2].accepted > 0));
    await lag('false');
    expect((await reads).flat()).toEqual(times(2, () => ({ id: 1, text: 'new' })));
  });
});

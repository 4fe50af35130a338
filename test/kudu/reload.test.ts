import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, it, onTestFinished } from 'vitest';
import { openServices } from '../../src/services/index.js';
import { failureOf, scratchFolder } from '../support/common.js';
import { describeNeeding } from '../support/needs.js';
import { SIMPLE, useCluster } from './rig.js';
import { missing } from './servers.js';

describeNeeding('a Kudu service whose file is reloaded', missing, () => {
  const rigs = [useCluster(), useCluster()];

  it('moves to new masters with its next call, and keeps its int64', async () => {
    const [table] = await Promise.all(rigs.map((rig, at) => rig.table(SIMPLE, [{ id: 1, text: `cluster ${at}` }])));
    const file = join(scratchFolder(), 'millpond.json');
    const save = (at, more) => {
      const store = { type: 'kudu', masters: rigs[at].cluster.addresses, ...more };
      writeFileSync(file, JSON.stringify({ monitor: 'none', services: { store } }));
    };
    save(0);
    const services = await openServices(file);
    onTestFinished(() => services.close());
    const kudu = services.kudu('store');
    expect(await kudu.get(table, 1)).toMatchObject({ text: 'cluster 0' });
    save(1);
    await services.reload();
    expect(await kudu.get(table, 1)).toMatchObject({ text: 'cluster 1' });
    expect(kudu.stats().nodes.map(({ address }) => address)).not.toContain(rigs[0].cluster.addresses);
    save(1, { int64: 'string' });
    expect((await failureOf(services.reload())).message).toContain('int64');
  });
});

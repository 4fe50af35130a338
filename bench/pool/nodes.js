// Borrows from a cluster of many nodes, with no I/O.
import { createCluster } from 'millpond';
import { contend, load } from '../harness.js';

const nodes = Array.from({ length: Number(process.argv[3]) }, (_, index) => `node-${index}`);
const create = async () => ({});
const job = async () => {};

/** Both sizes may open 1,000 connections, so that only the number of nodes differs. */
async function coldBurst(callers) {
  const cluster = createCluster({ nodes, create, max: 1000 / nodes.length, maxCreating: 1000 });
  const began = performance.now();
  await Promise.all(Array.from({ length: callers }, () => cluster.use(job)));
  const seconds = (performance.now() - began) / 1000;
  await cluster.close();
  return { count: callers, seconds };
}

let warm;
await contend(({ burst, ...work }) => {
  if (burst) return coldBurst(burst);
  warm ??= createCluster({ nodes, create });
  return load({ ...work, checkEvery: 256 }, () => warm.use(job));
});

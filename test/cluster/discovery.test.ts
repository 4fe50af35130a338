import dns from 'node:dns';
import { beforeEach, describe, expect, it, onTestFinished, vi } from 'vitest';
import { createCluster } from '../../src/index.js';
import { openServices } from '../../src/services/index.js';
import { connectThrift } from '../../src/thrift/index.js';
import { closing, labServer } from '../monitor/support.js';
import { failureOf, times } from '../support/common.js';
import { until } from '../support/loopback.js';
import { useNameServer } from '../support/name-server.js';
import { describeNeeding } from '../support/needs.js';
import { Lab } from '../thrift/servers.js';
import { certificate, missing } from '../thrift/toolchain.js';

let systemLookup;
beforeEach(() => {
  // No name may reach the machine's resolver, whatever the code under test does.
  systemLookup = vi.spyOn(dns.promises, 'lookup').mockRejectedValue(new Error("the system's resolver was asked"));
  return () => vi.restoreAllMocks();
});

const pods = (...last) => ({ A: last.map((byte) => `127.0.0.${byte}`) });
const at = (...last) => last.map((byte) => `127.0.0.${byte}:9`);
const nodesOf = (cluster) => cluster.stats().nodes.map(({ node }) => node);
const comesTo = (cluster, nodes) => vi.waitFor(() => expect(nodesOf(cluster)).toEqual(nodes), 10_000);

function clusterOf(nodes, options) {
  const dead = new Set();
  const create = ({ node, hostname }) => (dead.has(node) ? Promise.reject(new Error('refused')) : { node, hostname });
  const cluster = closing(createCluster({ nodes, create, ...options }));
  const events = [];
  cluster.subscribe((event) => events.push(event));
  return { cluster, dead, events };
}

/** Time runs as ever, and can also be made to jump. */
function useClock() {
  vi.useFakeTimers({ toFake: ['setTimeout', 'clearTimeout', 'performance'], shouldAdvanceTime: true });
  onTestFinished(() => void vi.useRealTimers());
}

describe('a dns+ name', () => {
  it('is looked up at the first borrow, and each address is a node with the bounds of its entry', async () => {
    const { asked } = await useNameServer({ 'pods.test': { ...pods(3, 2), AAAA: ['0:0:0:0:0:0:0:1'] } });
    const { cluster } = clusterOf([{ address: 'dns+pods.test:9', max: 3 }]);
    expect([asked, nodesOf(cluster)]).toEqual([[], ['dns+pods.test:9']]);
    const connections = await Promise.all(times(20, () => cluster.use((connection) => connection)));
    expect(new Set(connections.map(({ hostname }) => hostname))).toEqual(new Set(['pods.test']));
    expect(cluster.stats()).toMatchObject({ max: 9, connectFailures: 0 });
    expect([nodesOf(cluster), asked.length]).toEqual([[...at(2, 3), '[::1]:9'], 2]);
  });

  it('has its minimum open on every address once it has started', async () => {
    await useNameServer({ 'pods.test': pods(2, 3) });
    const { cluster } = clusterOf('dns+pods.test:9', { min: 2 });
    await cluster.start();
    expect(cluster.stats().nodes.map(({ size }) => size)).toEqual([2, 2]);
  });

  it('gives one node for an address that is also listed, or found twice', async () => {
    await useNameServer({ 'a.test': pods(2, 3), 'b.test': pods(3, 4) });
    const { cluster } = clusterOf(['dns+a.test:9', 'dns+b.test:9', ...at(2)]);
    await cluster.start();
    await comesTo(cluster, at(3, 4, 2));
  });

  it('is followed as time passes, without breaking a lease, until the cluster closes', async () => {
    useClock();
    const { zone, asked } = await useNameServer({ 'pods.test': pods(2) });
    const { cluster, events } = clusterOf('dns+pods.test:9');
    const lease = await cluster.acquire();
    zone['pods.test'] = pods(3, 4);
    vi.advanceTimersByTime(5000);
    await comesTo(cluster, at(3, 4));
    expect(events.filter(({ type }) => type === 'destroyed')).toEqual([]);
    lease.release();
    await cluster.close();
    const before = asked.length;
    await vi.advanceTimersByTimeAsync(20_000);
    expect([asked.length, vi.getTimerCount()]).toEqual([before, 0]);
  });

  it('is looked up again soon after a connect fails', async () => {
    useClock();
    const { zone } = await useNameServer({ 'pods.test': pods(2) });
    const { cluster, dead } = clusterOf('dns+pods.test:9', { createAttempts: 1000, acquireTimeoutMs: 3000 });
    await cluster.start();
    zone['pods.test'] = pods(3);
    dead.add(...at(2));
    cluster.clear();
    expect(await cluster.use(({ node }) => [node])).toEqual(at(3));
  });

  it.each([
    ['fails', 'fails'],
    ['is empty', {}],
    ['says that there is no such name', undefined],
  ])('keeps its last good list when the answer %s, even for new connections', async (_, answer) => {
    useClock();
    const { zone } = await useNameServer({ 'pods.test': pods(2, 3) });
    const { cluster, events } = clusterOf('dns+pods.test:9');
    await cluster.start();
    zone['pods.test'] = answer;
    vi.advanceTimersByTime(5000);
    await until(() => events.some(({ type, node }) => type === 'lookupFailed' && node === 'dns+pods.test:9'));
    cluster.clear();
    expect([await cluster.use(({ hostname }) => hostname), nodesOf(cluster)]).toEqual(['pods.test', at(2, 3)]);
  });

  it('that has never resolved fails as a node does, and works once it resolves', async () => {
    const { zone } = await useNameServer({});
    const { cluster } = clusterOf('dns+pods.test:9');
    const error = await failureOf(cluster.start());
    expect([error.code, error.message]).toEqual([
      'CONNECT_FAILED',
      expect.stringMatching(/dns\+pods.test:9: .*ENOTFOUND/),
    ]);
    zone['pods.test'] = pods(2);
    expect(await cluster.use(({ node }) => [node])).toEqual(at(2));
  });

  it('may be given and taken away by setNodes', async () => {
    await useNameServer({ 'pods.test': pods(2) });
    const { cluster } = clusterOf(at(9));
    await cluster.start();
    cluster.setNodes([...at(9), 'dns+pods.test:9']);
    await comesTo(cluster, at(9, 2));
    cluster.setNodes(at(9));
    expect(nodesOf(cluster)).toEqual(at(9));
  });

  it("goes to the system's resolver unless the program chose name servers", async () => {
    vi.spyOn(dns.promises, 'getServers').mockReturnValue(new dns.promises.Resolver().getServers());
    for (const method of ['resolve4', 'resolve6'])
      vi.spyOn(dns.promises.Resolver.prototype, method).mockRejectedValue(new Error('asked'));
    systemLookup.mockResolvedValue([{ address: '127.0.0.2', family: 4 }]);
    const { cluster } = clusterOf('dns+pods:9');
    await cluster.start();
    expect([nodesOf(cluster), systemLookup.mock.calls[0][0]]).toEqual([at(2), 'pods']);
  });
});

describe('a dnssrv+ name', () => {
  const SRV = '_rpc._tcp.pods.test';

  it("gives each target's addresses at its port, and keeps those of a target that stops resolving", async () => {
    useClock();
    const targets = {
      SRV: [
        { name: 'a.test', port: 9 },
        { name: 'b.test', port: 10 },
      ],
    };
    const { zone } = await useNameServer({ [SRV]: targets, 'a.test': pods(2), 'b.test': pods(3) });
    const { cluster } = clusterOf(`dnssrv+${SRV}`);
    await cluster.start();
    expect(await cluster.use(({ hostname }) => hostname, { node: '127.0.0.3:10' })).toBe('b.test');
    Object.assign(zone, { 'a.test': pods(4), 'b.test': 'fails' });
    vi.advanceTimersByTime(5000);
    await comesTo(cluster, ['127.0.0.3:10', ...at(4)]);
  });

  it('reaches Thrift servers from a config, and a reload to a name that does not resolve is refused', async () => {
    const servers = await Promise.all([labServer(), labServer()]);
    await useNameServer({
      [SRV]: { SRV: servers.map(({ port }) => ({ name: 'a.test', port })) },
      'a.test': pods(1),
      'dead.test': pods(2),
    });
    const lab = { type: 'thrift', nodes: `dnssrv+${SRV}` };
    const services = closing(await openServices({ monitor: 'none', services: { lab } }));
    const client = services.thrift('lab').client(Lab);
    const names = new Set();
    await until(
      async () => (await Promise.all(times(8, async () => names.add(await client.whoami())))) && names.size === 2,
    );
    lab.nodes = `dnssrv+${SRV}, dns+none.test:9`;
    await expect(services.reload()).rejects.toThrow(/cannot connect to dns\+none.test:9: .*ENOTFOUND/);
    lab.nodes = `dnssrv+${SRV}, dns+dead.test:${servers[0].port}`;
    await expect(services.reload()).rejects.toThrow(/cannot connect to 127.0.0.2:\d+: .*ECONNREFUSED/);
    lab.nodes = `dns+a.test:${servers[0].port}`;
    await services.reload();
    expect(await client.whoami()).toBe(servers[0].address);
  });
});

describeNeeding('TLS to a dns+ node', missing('openssl'), () => {
  it('checks the certificate against the name, not the address', async () => {
    const files = await certificate();
    const { port } = await labServer({ tls: files });
    await useNameServer({ 'other.test': pods(1), localhost: pods(1) });
    const service = closing(await connectThrift({ nodes: `dns+localhost:${port}`, tls: { caFile: files.certFile } }));
    expect(await service.client(Lab).add(1, 2)).toBe(3);
    const error = await failureOf(connectThrift({ nodes: `dns+other.test:${port}`, tls: { caFile: files.certFile } }));
    expect(error.message).toMatch(/Host: other.test.* is not in the cert's altnames/);
  });
});

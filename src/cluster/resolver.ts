import dns from 'node:dns';
import { isIP } from 'node:net';
import { type DnsQuery, formatAddress } from '../base/address.js';

/** One try, well within a connect's time: the caller looks again by itself. */
const ONE_TRY = { timeout: 1500, tries: 1 };

/** Nodes' addresses, each with the host name behind it. */
export type Answer = ReadonlyMap<string, string>;

/** The name servers to ask, and whether the program chose them with `dns.setServers`, which `dns.lookup` ignores. */
function nameServers(signal: AbortSignal): { resolver: dns.promises.Resolver; chosen: boolean } {
  const resolver = new dns.promises.Resolver(ONE_TRY);
  const servers = dns.promises.getServers();
  const chosen = servers.join() !== resolver.getServers().join();
  if (chosen) resolver.setServers(servers);
  signal.addEventListener('abort', () => resolver.cancel());
  return { resolver, chosen };
}

async function askFor(host: string, resolver: dns.promises.Resolver): Promise<string[]> {
  const [v4, v6] = await Promise.allSettled([resolver.resolve4(host), resolver.resolve6(host)]);
  if (v4.status === 'fulfilled') return v6.status === 'fulfilled' ? [...v4.value, ...v6.value] : v4.value;
  if (v4.reason.code === dns.NODATA && v6.status === 'fulfilled') return v6.value;
  throw v4.reason;
}

/** The system's resolver knows the hosts file and the search domains, which Kubernetes' short names need. */
async function askSystemFor(host: string): Promise<string[]> {
  return (await dns.promises.lookup(host, { all: true, hints: dns.ADDRCONFIG })).map(({ address }) => address);
}

/** The nodes that a name stands for: at least one, or it rejects. An SRV target that fails keeps its `last` addresses. */
export async function resolveNodes({ name, port }: DnsQuery, last: Answer, signal: AbortSignal): Promise<Answer> {
  const { resolver, chosen } = nameServers(signal);
  const records = port === undefined ? await resolver.resolveSrv(name) : [{ name, port }];
  // The target "." says that there is no such service.
  const targets = records.filter((target) => target.name !== '' && target.name !== '.' && target.port > 0);
  const failures: unknown[] = [];
  const found = await Promise.all(
    targets.map(async (target): Promise<[string, string][]> => {
      const hostname = target.name.replace(/\.$/, '');
      try {
        const hosts = isIP(hostname)
          ? [hostname]
          : await (chosen ? askFor(target.name, resolver) : askSystemFor(target.name));
        return hosts.map((host) => [formatAddress({ host, port: target.port }), hostname]);
      } catch (error) {
        failures.push(error);
        return [...last].filter(([address, known]) => known === hostname && address.endsWith(`:${target.port}`));
      }
    }),
  );
  // Sorted, because a name server may rotate its answers.
  const nodes = found.flat().toSorted(([a, first], [b, second]) => (a + first < b + second ? -1 : 1));
  if (nodes.length > 0 && failures.length < targets.length) return new Map(nodes);
  throw failures[0] ?? Object.assign(new Error(`${name} has no addresses`), { code: dns.NOTFOUND });
}

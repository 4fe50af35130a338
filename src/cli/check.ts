import { now } from '../base/time.js';
import { connectHint } from '../monitor/hints.js';
import { codeOf, describe } from '../monitor/words.js';
import type { Prepared } from '../services/config.js';

export type Outcome = { ok: true; ms: number } | { ok: false; ms: number; code?: string; cause: string; hint: string };

export type NodeReport = { node: string } & Outcome;

export type ServiceReport = { name: string; type: string; lazy: boolean; nodes: NodeReport[] } & Outcome;

/** Connects to a service and to each of its nodes, then closes it. The service is well if it starts. */
export async function checkService({ name, type, lazy, client }: Prepared, timeoutMs: number): Promise<ServiceReport> {
  const began = now();
  const passed = (): Outcome => ({ ok: true, ms: Math.round((now() - began) * 10) / 10 });
  const failed = (error: unknown): Outcome => ({
    ...passed(),
    ok: false,
    code: codeOf(error),
    cause: describe(error),
    hint: connectHint(error),
  });
  const outcomes = new Map<string, Outcome>();
  const causes = new Map<string | undefined, unknown>();
  let whole: Outcome | undefined;

  await new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, timeoutMs);
    const review = (): void => {
      const { nodes } = client.stats();
      for (const { node, size, down } of nodes) {
        if (outcomes.has(node)) continue;
        if (size > 0) outcomes.set(node, passed());
        else if (down && causes.has(node)) outcomes.set(node, failed(causes.get(node)));
      }
      if (whole !== undefined && nodes.every(({ node }) => outcomes.has(node))) resolve(clearTimeout(timer));
    };
    client.subscribe((event) => {
      if (event.type === 'connectFailed') causes.set(event.node, event.cause);
      review();
    });
    void client
      .start()
      .then(passed, failed)
      .then((outcome) => {
        whole = outcome;
        // Nodes that the service has only now told of are not connected to until they are needed.
        client.resize({ min: 1 });
        review();
      });
  });

  const tooSlow = new Error(`the check did not finish within ${timeoutMs} ms`);
  const nodes = client
    .stats()
    .nodes.map(({ node }) => ({ node, ...(outcomes.get(node) ?? failed(causes.get(node) ?? tooSlow)) }));
  const report = { name, type, lazy, ...(whole ?? failed(tooSlow)), nodes };
  await client.close({ timeoutMs: 0 });
  return report;
}

import { hasCode } from '../base/errors.js';
import { now } from '../base/time.js';
import type { Client } from './kinds.js';

/** How a try to connect ended, and after how long. */
export type Verdict = { ms: number } & ({ ok: true } | { ok: false; error: unknown });

export interface Probe {
  /** Whether the service starts. */
  whole: Verdict;
  nodes: Map<string, Verdict>;
}

export interface ProbeOptions {
  /** The nodes to wait for; all by default. */
  awaited?: (node: string) => boolean;
  /** Ends the wait. */
  signal?: AbortSignal;
}

/** Starts a client that is to be closed afterwards, and waits until each `awaited` node has connected or is down. */
export async function probe(
  client: Client,
  timeoutMs: number,
  { awaited = () => true, signal }: ProbeOptions = {},
): Promise<Probe> {
  const began = now();
  const passed = (): Verdict => ({ ok: true, ms: now() - began });
  const failed = (error: unknown): Verdict => ({ ok: false, ms: now() - began, error });
  const nodes = (): string[] => client.stats().nodes?.map(({ node }) => node) ?? [];
  const verdicts = new Map<string | undefined, Verdict>();
  const causes = new Map<string | undefined, unknown>();
  let whole: Verdict | undefined;

  await new Promise<void>((resolve) => {
    const timer = setTimeout(resolve, timeoutMs);
    const end = (): void => resolve(clearTimeout(timer));
    signal?.addEventListener('abort', end);
    const review = (): void => {
      if (whole !== undefined && nodes().every((node) => verdicts.has(node) || !awaited(node))) end();
    };
    client.subscribe((event) => {
      if (event.type === 'connectFailed') causes.set(event.node, event.cause);
      if (verdicts.has(event.node) || (event.type !== 'created' && event.type !== 'down')) return;
      verdicts.set(event.node, event.type === 'down' ? failed(event.cause) : passed());
      review();
    });
    void client
      .start()
      .then(passed, failed)
      .then((verdict) => {
        whole = verdict;
        if (signal?.aborted || (!verdict.ok && hasCode(verdict.error, 'POOL_CLOSED'))) return end();
        // Nodes that the service has only now told of are not connected to until they are needed.
        if (verdict.ok) client.resize({ min: 1 });
        review();
      });
  });

  const tooSlow = new Error(`the check did not finish within ${timeoutMs} ms`);
  return {
    whole: whole ?? failed(causes.get(undefined) ?? tooSlow),
    nodes: new Map(nodes().map((node) => [node, verdicts.get(node) ?? failed(causes.get(node) ?? tooSlow)])),
  };
}

import { count, nameOf, oneLine } from '../monitor/words.js';

/** One with no time was not connected to. */
export type Outcome = { ok: true; ms?: number } | { ok: false; ms: number; code?: string; cause: string; hint: string };

export type ServiceReport = {
  name: string;
  type: string;
  lazy: boolean;
  nodes: ({ node: string } & Outcome)[];
} & Outcome;

/** One long name does not push every other row's columns off the screen. */
const WIDEST_COLUMN = 40;

export function isWell({ ok, nodes }: ServiceReport): boolean {
  return ok && nodes.every((node) => node.ok);
}

function rowsOf(service: ServiceReport): string[][] {
  const { name, type, lazy, ok, nodes } = service;
  const places: [string, Outcome][] = nodes.map((node) => [nameOf(node.node), node]);
  if (nodes.length === 0) places.push(['-', service]);
  // A service can fail though its nodes answer, as when none of Kudu's masters leads.
  if (!ok && nodes.some((node) => node.ok)) places.unshift(['(all)', service]);
  return places.flatMap(([place, outcome]) => {
    const subject = [nameOf(name), lazy ? `${nameOf(type)}, lazy` : nameOf(type), place];
    if (outcome.ok)
      return [[...subject, 'ok', outcome.ms === undefined ? 'keyed, so not connected to' : `${outcome.ms} ms`]];
    return [
      [...subject, 'FAILED', oneLine(outcome.cause)],
      ['', '', '', '', outcome.hint],
    ];
  });
}

export function formatTable(services: readonly ServiceReport[]): string {
  const header = ['SERVICE', 'TYPE', 'NODE', 'RESULT', 'TIME OR CAUSE'];
  const rows = [header, ...services.flatMap(rowsOf)];
  const widths = header.map((_, column) => rows.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0));
  const lines = rows.map((row) =>
    row
      .map((cell, column) => cell.padEnd(Math.min(widths[column] ?? 0, WIDEST_COLUMN)))
      .join('  ')
      .trimEnd(),
  );
  const unwell = services.filter((service) => !isWell(service)).length;
  const all = count(services.length, 'service');
  return `${lines.join('\n')}\n\n${unwell === 0 ? `${all}, every node reachable.` : `Something is unreachable in ${unwell} of ${all}.`}`;
}

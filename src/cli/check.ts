import { hasCode, MillpondError } from '../base/errors.js';
import { importDefault } from '../base/modules.js';
import { quote } from '../base/text.js';
import { connectHint } from '../monitor/hints.js';
import { codeOf, count, describe } from '../monitor/words.js';
import { closeAll, loadConfig } from '../services/config.js';
import { sourcesOf } from '../services/layers.js';
import { checkOpenOptions } from '../services/options.js';
import type { Prepared } from '../services/prepare.js';
import { probe, type Verdict } from '../services/probe.js';
import { formatTable, isWell, type Outcome, type ServiceReport } from './table.js';

export interface CheckOptions {
  timeoutMs: number;
  json?: boolean | undefined;
  offline?: boolean | undefined;
  /** A module whose default export is what the program gives `openServices` as `types`. */
  types?: string | undefined;
}

export interface CheckResult {
  status: 0 | 1 | 2;
  text: string;
}

function outcomeOf(verdict: Verdict): Outcome {
  const ms = Math.round(verdict.ms * 10) / 10;
  if (verdict.ok) return { ok: true, ms };
  const { error } = verdict;
  return { ok: false, ms, code: codeOf(error), cause: describe(error), hint: connectHint(error) };
}

/** The service is well if it starts. A keyed pool has no key to connect with. */
async function checkService(service: Prepared, { timeoutMs, offline }: CheckOptions): Promise<ServiceReport> {
  const { name, type, settings, kind, client } = service;
  const subject = { name, type, lazy: settings.lazy };
  if (offline || kind.accessor === 'keyedPool') return { ...subject, ok: true, nodes: [] };
  const { whole, nodes } = await probe(client, timeoutMs);
  return {
    ...subject,
    ...outcomeOf(whole),
    nodes: [...nodes].map(([node, verdict]) => ({ node, ...outcomeOf(verdict) })),
  };
}

async function loadTypes(file: string): Promise<unknown> {
  try {
    return await importDefault(file, '.');
  } catch (error) {
    throw new MillpondError('INVALID_OPTION', `--types: ${quote(file)} cannot be loaded: ${describe(error)}`);
  }
}

/** `millpond check`. */
export async function check(files: readonly string[], options: CheckOptions): Promise<CheckResult> {
  const asJson = (value: unknown): string => JSON.stringify(value, undefined, 2);
  let prepared: readonly Prepared[];
  try {
    const types = options.types === undefined ? undefined : await loadTypes(options.types);
    prepared = (await loadConfig(sourcesOf(files), checkOpenOptions('--types', { types }))).services;
  } catch (error) {
    if (!hasCode(error, 'INVALID_CONFIG') && !hasCode(error, 'INVALID_OPTION')) throw error;
    const { code, message } = error;
    return { status: 2, text: options.json ? asJson({ ok: false, error: { code, message } }) : message };
  }
  const services = await Promise.all(prepared.map((service) => checkService(service, options)));
  await closeAll(prepared, 0);
  const ok = services.every(isWell);
  const status = ok ? 0 : 1;
  if (options.json) return { status, text: asJson({ ok, services }) };
  if (options.offline)
    return { status, text: `The config is valid: ${count(services.length, 'service')}, none connected to.` };
  return { status, text: formatTable(services) };
}

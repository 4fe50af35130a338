// The calls that create, alter and drop tables.
import { hasCode, MillpondError } from '../../base/errors.js';
import { quote } from '../../base/text.js';
import type { Call } from '../../driver/call.js';
import { pause } from '../../driver/operation.js';
import { type Alteration, alterTable } from '../messages/alter-table.js';
import { deleteTable, isAlterTableDone, isCreateTableDone } from '../messages/catalog.js';
import { createTable, type NewTable } from '../messages/create-table.js';
import { getTableId } from '../messages/schema.js';
import type { Table } from '../routing/table.js';
import type { Tables } from '../routing/tables.js';
import { alterationOf, type Changes, repacksBounds } from './changes.js';
import { invalidDefinition } from './columns.js';

const POLL_MS = 10;
const LONGEST_POLL_MS = 250;

/** Polls until the master says that a change can be used. A time-out will say `what` it waited for. */
async function until(call: Call<void>, what: string, isDone: () => Promise<boolean>): Promise<void> {
  for (let polls = 1; !(await isDone()); polls++) {
    call.lastError = new Error(`${what}; are enough tablet servers up?`);
    await pause(call, Math.min(polls * POLL_MS, LONGEST_POLL_MS));
  }
}

async function requireRelease(
  { servers }: Tables,
  call: Call<void>,
  subject: string,
  what: string,
  release: string,
): Promise<void> {
  const old = (await servers.releases(call)).before(release);
  if (old !== undefined) throw invalidDefinition(subject, `Kudu ${release} is needed for ${what}, and ${old}`);
}

export async function create(tables: Tables, call: Call<void>, table: NewTable, ifNotExists: boolean): Promise<void> {
  const { servers } = tables;
  const subject = `table ${quote(table.name)}`;
  await servers.checkReleases(call);
  // An older master would ignore these in silence.
  if (table.bounds?.length === 0) await requireRelease(tables, call, subject, 'empty bounds', '1.18.0');
  if (table.comment !== undefined) await requireRelease(tables, call, subject, 'a comment', '1.15.0');
  try {
    await servers.askMaster(call, createTable(table));
    call.inDoubt = true;
    tables.forget(table.name);
  } catch (error) {
    if (!hasCode(error, 'ALREADY_EXISTS')) throw error;
    if (!ifNotExists)
      throw new MillpondError(error.code, `${subject} already exists`, { serverCode: error.serverCode });
  }
  await until(call, `${subject} exists, but its tablets are not running yet`, () =>
    servers.askMaster(call, isCreateTableDone(table.name)),
  );
}

/** Refuses a change after which the master could no longer read its own record of the table. */
async function checkHarmless(tables: Tables, call: Call<void>, table: Table, changes: Alteration): Promise<void> {
  if (!repacksBounds(table, changes)) return;
  const { subject } = table.layout;
  if (table.schema.customRanges.length > 0) {
    await requireRelease(
      tables,
      call,
      subject,
      'this change of columns, which would ruin the table (KUDU-3577)',
      '1.17.1',
    );
  } else if (changes.addRanges.some(({ hash }) => hash !== undefined)) {
    const why = 'Kudu cannot add the first range with a hash of its own along with this change of columns';
    throw invalidDefinition(subject, `${why}; make two calls`);
  }
}

/** The master tells this from other invalid changes only by its words. */
function explainMissingRange(error: unknown): never {
  if (!hasCode(error, 'SERVER_ERROR') || !/no range partition( found)? to drop/i.test(error.message)) throw error;
  throw new MillpondError('NOT_FOUND', error.message, { serverCode: error.serverCode });
}

export async function alter(tables: Tables, call: Call<void>, name: string, changes: Changes): Promise<void> {
  const { servers } = tables;
  const table = await tables.latest(name, call);
  const alteration = alterationOf(table, changes);
  await checkHarmless(tables, call, table, alteration);
  const forget = (): void => {
    tables.forget(name);
    if (changes.renameTo !== undefined) tables.forget(changes.renameTo);
  };
  await servers.askMaster(call, alterTable(table.schema, alteration)).catch(explainMissingRange).finally(forget);
  call.inDoubt = true;
  const isDone = async (): Promise<boolean> => (await servers.askMaster(call, isAlterTableDone(table.schema.id))).done;
  await until(call, `${table.layout.subject} was altered, but not all its tablets are ready`, isDone).finally(forget);
}

export async function drop(tables: Tables, call: Call<void>, name: string, ifExists: boolean): Promise<void> {
  const { servers } = tables;
  let id: string | undefined;
  try {
    id = await servers.askMaster(call, getTableId(name));
    await servers.askMaster(call, deleteTable(id));
  } catch (error) {
    // A table that was there a moment ago may have been dropped by our own lost attempt.
    const isGone = hasCode(error, 'UNKNOWN_TABLE') && (ifExists || (id !== undefined && call.inDoubt));
    if (!isGone) await tables.explain(call, name, error);
  } finally {
    tables.forget(name);
  }
}

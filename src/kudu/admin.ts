import { hasCode, MillpondError } from '../base/errors.js';
import { quote } from '../base/text.js';
import type { Call } from '../driver/call.js';
import { pause } from '../driver/operation.js';
import { deleteTable, getTableId, isCreateTableDone } from './messages/catalog.js';
import { createTable, type NewTable } from './messages/create-table.js';
import type { Tables } from './routing/tables.js';

const POLL_MS = 10;
const LONGEST_POLL_MS = 250;

export async function create(tables: Tables, call: Call<void>, table: NewTable, ifNotExists: boolean): Promise<void> {
  const { servers } = tables;
  const subject = `table ${quote(table.name)}`;
  try {
    await servers.askMaster(call, createTable(table));
    call.inDoubt = true;
    tables.forget(table.name);
  } catch (error) {
    if (!hasCode(error, 'ALREADY_EXISTS')) throw error;
    if (!ifNotExists)
      throw new MillpondError(error.code, `${subject} already exists`, { serverCode: error.serverCode });
  }
  for (let polls = 1; !(await servers.askMaster(call, isCreateTableDone(table.name))); polls++) {
    call.lastError = new Error(`${subject} exists, but its tablets are not running yet; are enough tablet servers up?`);
    await pause(call, Math.min(polls * POLL_MS, LONGEST_POLL_MS));
  }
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

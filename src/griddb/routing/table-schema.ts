import type { Operation } from '../../driver/operation.js';
import type { Column } from '../../rows/columns.js';
import type { Row } from '../../rows/types.js';
import type { Description } from '../messages/containers.js';
import { Code, columnOf } from '../wire/columns.js';
import type { SqlPort } from './sql-port.js';

const CODES: Readonly<Record<string, Code>> = {
  STRING: Code.string,
  BOOL: Code.bool,
  BYTE: Code.int8,
  SHORT: Code.int16,
  INTEGER: Code.int32,
  LONG: Code.int64,
  FLOAT: Code.float,
  DOUBLE: Code.double,
  BLOB: Code.binary,
  TIMESTAMP3: Code.millis,
  TIMESTAMP6: Code.micros,
  TIMESTAMP9: Code.nanos,
};

const COLUMNS = `SELECT c.COLUMN_NAME AS name, c.TYPE_NAME AS type, c.DECIMAL_DIGITS AS digits, c.NULLABLE AS nullable,
k.KEY_SEQ AS key_place, t.TABLE_OPTIONAL_TYPE AS table_type
FROM "#columns" c JOIN "#tables" t ON t.TABLE_NAME = c.TABLE_NAME
LEFT JOIN "#primary_keys" k ON k.TABLE_NAME = c.TABLE_NAME AND k.COLUMN_NAME = c.COLUMN_NAME AND k.TABLE_NAME = ?
WHERE c.TABLE_NAME = ? AND t.TABLE_NAME = ? ORDER BY c.ORDINAL_POSITION`;

/** Completes what the NoSQL port says of a partitioned table from SQL's own tables. Undefined if it has just been dropped. */
export async function describeTable(
  port: SqlPort,
  operation: Operation,
  found: Description,
): Promise<Description | undefined> {
  const { name } = found;
  const rows = await port.rows(operation, {
    text: COLUMNS,
    codes: Array(3).fill(Code.string),
    cells: Array(3).fill(name),
  });
  if (rows.length === 0) return undefined;
  const columnIn = (row: Row): Column => {
    const code = CODES[row.type === 'TIMESTAMP' ? `TIMESTAMP${String(row.digits)}` : String(row.type)] ?? Code.geometry;
    return columnOf(name, String(row.name), code, { nullable: row.nullable === true, isArray: false });
  };
  const columns = rows.map(columnIn);
  const keyCount = rows.filter((row) => row.key_place !== null).length;
  const type = rows[0]?.table_type === 'TIMESERIES' ? 'timeSeries' : 'collection';
  return { ...found, type, columns, keyCount, signature: JSON.stringify([type, keyCount, columns]) };
}

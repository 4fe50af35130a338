// AlterTable
import type { KuduColumn } from '../wire/cells.js';
import type { MessageWriter } from '../wire/protobuf.js';
import { writeTableId } from './catalog.js';
import { openColumn, Schema, writeNewColumn } from './columns.js';
import { featuresFor } from './create-table.js';
import { type RangeBounds, writeBounds, writeHash } from './partitioning.js';
import { empty, masterRpc, type Rpc } from './rpc.js';
import type { TableSchema } from './schema.js';

const Request = { steps: 2, newName: 3, schema: 4 } as const;
const STEP_TYPE = 1;
/** Each kind of step: its type, and the field of `Step` that holds its details. */
const Step = {
  addColumn: { type: 1, field: 2 },
  dropColumn: { type: 2, field: 3 },
  renameColumn: { type: 3, field: 4 },
  addRange: { type: 5, field: 5 },
  dropRange: { type: 6, field: 6 },
} as const;
const AddColumn = { schema: 1 } as const;
const DropColumn = { name: 1 } as const;
const RenameColumn = { oldName: 1, newName: 2 } as const;
const AddRange = { bounds: 1, customHash: 3 } as const;
const CustomHash = { hash: 1 } as const;
const DropRange = { bounds: 1 } as const;

/** Changes that have been checked against a table. Ranges are in terms of its columns before the change. */
export interface Alteration {
  addColumns: KuduColumn[];
  dropColumns: readonly string[];
  renameColumns: [from: string, to: string][];
  addRanges: RangeBounds[];
  dropRanges: RangeBounds[];
  renameTo: string | undefined;
}

/** The master takes steps in order, so what goes makes room for what comes. */
function writeSteps(out: MessageWriter, columns: readonly KuduColumn[], changes: Alteration): void {
  const step = ({ type, field }: { type: number; field: number }, write: () => unknown): void => {
    out.open(Request.steps).number(STEP_TYPE, type).open(field);
    write();
    out.join().join();
  };
  for (const name of changes.dropColumns) step(Step.dropColumn, () => out.text(DropColumn.name, name));
  for (const [from, to] of changes.renameColumns)
    step(Step.renameColumn, () => out.text(RenameColumn.oldName, from).text(RenameColumn.newName, to));
  for (const column of changes.addColumns)
    step(Step.addColumn, () => writeNewColumn(out, AddColumn.schema, column, false));
  for (const range of changes.dropRanges)
    step(Step.dropRange, () => writeBounds(out, DropRange.bounds, columns, [range]));
  for (const range of changes.addRanges) {
    step(Step.addRange, () => {
      writeBounds(out, AddRange.bounds, columns, [range]);
      if (range.hash) writeHash(out.open(AddRange.customHash), CustomHash.hash, columns, range.hash).join();
    });
  }
}

export function alterTable({ id, columns, keyCount }: TableSchema, changes: Alteration): Rpc<void> {
  const write = (out: MessageWriter): void => {
    writeTableId(out, id).text(Request.newName, changes.renameTo);
    writeSteps(out, columns, changes);
    out.open(Request.schema);
    for (const [index, column] of columns.entries()) openColumn(out, Schema.columns, column, index < keyCount).join();
    out.join();
  };
  // To drop a range or a column and add it again would, if repeated, drop what was written in between.
  return {
    ...masterRpc('AlterTable', write, empty, featuresFor(changes.addColumns, changes.addRanges)),
    atMostOnce: true,
  };
}

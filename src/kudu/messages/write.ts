import type { MillpondError } from '../../base/errors.js';
import type { KuduColumn } from '../wire/cells.js';
import type { Reply } from '../wire/frames.js';
import { badReply, type Message, NO_BYTES, MessageWriter } from '../wire/protobuf.js';
import { type EncodedRows, writeRows } from '../wire/row-operations.js';
import { rowRefusal, tabletRefusal } from './refusals.js';
import { methodField, type Rpc, TABLET_SERVER } from './rpc.js';
import { openColumn, Schema } from './columns.js';
import type { Target } from './session.js';

const WRITE = methodField(TABLET_SERVER, 'Write');

// TabletServerService.Write, and the RequestIdPB in its header.
const RequestHeader = { requestId: 15 } as const;
const RequestIdFields = { clientId: 1, seqNo: 2, firstIncompleteSeqNo: 3, attemptNo: 4 } as const;
const WriteRequest = { tabletId: 1, schema: 2, rowOperations: 3, propagatedTimestamp: 5, authzToken: 6 } as const;
const WriteResponse = { error: 1, perRowErrors: 2, timestamp: 3 } as const;
const PerRowError = { rowIndex: 1, error: 2 } as const;

export interface RowError {
  position: number;
  error: MillpondError;
}

/** The schema that goes with each write. */
export function writeSchema(columns: readonly KuduColumn[], keyCount: number): Uint8Array {
  const out = new MessageWriter();
  for (const [index, column] of columns.entries()) openColumn(out, Schema.columns, column, index < keyCount).join();
  return out.finish();
}

/** However often and wherever a batch is sent, its sequence number makes it apply once. */
export interface RequestId {
  readonly sequence: number;
  attempts: number;
}

/** What a write needs to know of its table. */
interface WrittenTable {
  readonly layout: { readonly subject: string };
  readonly writeSchema: Uint8Array;
}

export class WriteRpc implements Rpc<RowError[]> {
  readonly #target: Target;
  readonly #table: WrittenTable;
  readonly #id: RequestId;
  readonly #rows: EncodedRows;
  readonly #count: number;

  constructor(target: Target, table: WrittenTable, id: RequestId, rows: EncodedRows, count: number) {
    this.#target = target;
    this.#table = table;
    this.#id = id;
    this.#rows = rows;
    this.#count = count;
  }

  header(out: MessageWriter): void {
    const { clientId, firstUnfinished } = this.#target.session;
    out.raw(WRITE).open(RequestHeader.requestId).text(RequestIdFields.clientId, clientId);
    out.number(RequestIdFields.seqNo, this.#id.sequence).number(RequestIdFields.firstIncompleteSeqNo, firstUnfinished);
    out.number(RequestIdFields.attemptNo, ++this.#id.attempts).join();
  }

  write(out: MessageWriter): void {
    const { id, session, token } = this.#target;
    out.blob(WriteRequest.tabletId, id).blob(WriteRequest.schema, this.#table.writeSchema);
    writeRows(out, WriteRequest.rowOperations, this.#rows);
    out.eightBytes(WriteRequest.propagatedTimestamp, session.latest).blob(WriteRequest.authzToken, token);
  }

  read({ body }: Reply, node: string): RowError[] {
    const error = body.message(WriteResponse.error);
    if (error !== undefined) throw tabletRefusal(error, node);
    this.#target.session.observe(body.eightBytes(WriteResponse.timestamp));
    return this.#rowErrors(body.messages(WriteResponse.perRowErrors));
  }

  /** Neighbours that failed alike share an error: making one costs far more than writing a row. */
  #rowErrors(rows: Message[]): RowError[] {
    let last: { status: Uint8Array; error: MillpondError } | undefined;
    return rows.map((row) => {
      const [position, status] = [row.number(PerRowError.rowIndex), row.blob(PerRowError.error) ?? NO_BYTES];
      if (position >= this.#count) throw badReply('refuses a row that was not sent');
      if (last === undefined || Buffer.compare(last.status, status) !== 0) {
        last = { status, error: rowRefusal(row.message(PerRowError.error), this.#table.layout.subject) };
      }
      return { position, error: last.error };
    });
  }
}

/** No rows, under the id of an earlier batch. If that batch has arrived, this gets its answer; if not, it never runs. */
export function fence(target: Target, table: WrittenTable, id: RequestId): Rpc<unknown> {
  return new WriteRpc(target, table, id, { rows: NO_BYTES, indirect: NO_BYTES }, Infinity);
}

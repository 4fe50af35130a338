import type { MillpondError } from '../../base/errors.js';
import type { KuduColumn } from '../wire/cells.js';
import type { Reply } from '../wire/frames.js';
import { badReply, NO_BYTES, Out } from '../wire/protobuf.js';
import { type EncodedRows, writeRows } from '../wire/row-operations.js';
import { rowRefusal, tabletRefusal } from './refusals.js';
import { methodField, type Rpc, TABLET_SERVER } from './rpc.js';
import { openColumn } from './schema.js';
import type { Target } from './session.js';

const WRITE = methodField(TABLET_SERVER, 'Write');

export interface RowError {
  position: number;
  error: MillpondError;
}

/** The schema that goes with each write. */
export function writeSchema(columns: readonly KuduColumn[], keyCount: number): Uint8Array {
  const out = new Out();
  for (const [index, column] of columns.entries()) openColumn(out, 1, column, index < keyCount).join();
  return out.finish();
}

/** However often and wherever a batch is sent, its sequence number makes it apply once. */
export interface RequestId {
  readonly sequence: number;
  attempts: number;
}

/** What a write needs to know of its table. */
interface Shape {
  readonly layout: { readonly subject: string };
  readonly writeSchema: Uint8Array;
}

export class WriteRpc implements Rpc<RowError[]> {
  readonly #target: Target;
  readonly #shape: Shape;
  readonly #id: RequestId;
  readonly #rows: EncodedRows;
  readonly #count: number;

  constructor(target: Target, shape: Shape, id: RequestId, rows: EncodedRows, count: number) {
    this.#target = target;
    this.#shape = shape;
    this.#id = id;
    this.#rows = rows;
    this.#count = count;
  }

  header(out: Out): void {
    const { clientId, firstUnfinished } = this.#target.session;
    out.raw(WRITE).open(15).text(1, clientId).number(2, this.#id.sequence).number(3, firstUnfinished);
    out.number(4, ++this.#id.attempts).join();
  }

  write(out: Out): void {
    const { id, session, token } = this.#target;
    out.blob(1, id).blob(2, this.#shape.writeSchema);
    writeRows(out, 3, this.#rows).eightBytes(5, session.latest).blob(6, token);
  }

  read({ body }: Reply, node: string): RowError[] {
    const error = body.message(1);
    if (error !== undefined) throw tabletRefusal(error, node);
    this.#target.session.observe(body.eightBytes(3));
    return body.messages(2).map((row) => {
      if (row.number(1) >= this.#count) throw badReply('refuses a row that was not sent');
      return { position: row.number(1), error: rowRefusal(row.message(2), this.#shape.layout.subject) };
    });
  }
}

/** No rows, under the id of an earlier batch. If that batch has arrived, this gets its answer; if not, it never runs. */
export function fence(target: Target, shape: Shape, id: RequestId): Rpc<unknown> {
  return new WriteRpc(target, shape, id, { rows: NO_BYTES, indirect: NO_BYTES }, Infinity);
}

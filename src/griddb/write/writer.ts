import type { WriteRequest, WriteStore } from '../../rows/store.js';
import type { Context } from '../context.js';
import type { Container } from '../routing/container.js';
import { BlockWriter, type RowBlock } from '../wire/row-writer.js';
import { Lane } from './lane.js';
import { Puts } from './puts.js';
import { sendRemoves } from './removes.js';

export type Op = 'put' | 'remove';

/** A request is cut here: the server works on nothing else of that partition meanwhile. */
export const BATCH_BYTES = 256 * 1024;
/** Removes that travel together. Each is a statement. */
const BATCH_REMOVES = 32;
const GROUPS = { put: 0, remove: 1 };

function putRequest(lane: Lane): WriteRequest<Op> {
  const { container } = lane;
  const rows = new BlockWriter(container.format);
  return {
    add(_, values) {
      if (rows.bytes >= BATCH_BYTES) return false;
      rows.add(container.cells(values));
      return true;
    },
    send: (batch) => new Puts(lane, batch, rows.finish()).send(),
  };
}

function removeRequest(lane: Lane): WriteRequest<Op> {
  const keys: RowBlock[] = [];
  return {
    add: (_, values) => keys.length < BATCH_REMOVES && keys.push(lane.container.key(values)) > 0,
    send: (batch) => sendRemoves(lane, batch, keys),
  };
}

/** GridDB's side of write merging: each container is one lane. */
export function writeStore(context: Context): WriteStore<Container, Container, Op> {
  const lanes = new WeakMap<Container, Lane>();
  return {
    key: ({ layout }, op, values) => (op === 'put' ? layout.keyOfRow(values) : layout.key(values)),
    route: (container) => container,
    groupOf: (op) => GROUPS[op],
    begin(container, _, group) {
      let lane = lanes.get(container);
      if (lane === undefined) lanes.set(container, (lane = new Lane(context, container)));
      return group === GROUPS.put ? putRequest(lane) : removeRequest(lane);
    },
  };
}

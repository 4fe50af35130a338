import type { Operation } from '../../driver/operation.js';
import { rowsOf } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Cell } from '../../rows/values.js';
import type { Context } from '../context.js';
import { unlessOnePartFailed } from '../messages/errors.js';
import { multiGetRequest, readMultiGet } from '../messages/multi-get.js';
import { NO_SESSION, rowsRequest } from '../messages/rows.js';
import type { Container } from '../routing/container.js';
import { Statement } from '../wire/frames.js';
import { keyBlock } from '../wire/row-writer.js';
import { Merger, type ReadKind } from './merger.js';
import { selectByKeys } from './sql-search.js';

/** Few enough that the server works on one request while we read the reply to another. */
const KEYS_PER_REQUEST = 64;
/** The keys of one `getMany` that are under way at once. */
const KEYS_AT_ONCE = 8192;

interface LookUp {
  readonly container: Container;
  readonly key: Cell[];
}

type Found = Row | undefined;

function containerLookUps({ catalog, router }: Context): ReadKind<LookUp, Found> {
  return {
    most: KEYS_PER_REQUEST,
    // A few blobs could make a reply too large for the server.
    groupOf: ({ container }) => (container.hasBlobs ? undefined : container.partition),
    one: (operation, { container, key }) =>
      catalog.send(operation, container, (connection) => {
        const id = router.nextId();
        const request = rowsRequest(Statement.getRow, id, container, NO_SESSION, keyBlock(container.keyFormat, key));
        return connection.request(id, request, container.readRow, operation);
      }),
    many(operation, parts) {
      const lists: { container: Container; keys: Cell[][] }[] = [];
      for (const { container, key } of parts) {
        const last = lists.at(-1);
        if (last?.container === container) last.keys.push(key);
        else lists.push({ container, keys: [key] });
      }
      const { partition } = (parts[0] as LookUp).container;
      const found = router.send(operation, partition, async (connection) => {
        if (!parts.every(({ container }) => container.isConfirmedOn(connection))) return undefined;
        const id = router.nextId();
        const request = multiGetRequest(id, partition, connection.database, lists);
        return connection.request(id, request, (reply) => readMultiGet(reply, lists), operation);
      });
      return found.catch(unlessOnePartFailed);
    },
  };
}

function tableLookUps({ sqlPort }: Context): ReadKind<LookUp, Found> {
  const select = (operation: Operation, parts: readonly LookUp[]): Promise<Found[]> =>
    selectByKeys(
      sqlPort,
      operation,
      (parts[0] as LookUp).container,
      parts.map(({ key }) => key),
    );
  return {
    most: KEYS_PER_REQUEST,
    groupOf: ({ container }) => container,
    one: async (operation, part) => (await select(operation, [part]))[0],
    many: (operation, parts) => select(operation, parts).catch(unlessOnePartFailed),
  };
}

/** Reads rows by their keys. Those that are asked for together travel together. */
export class LookUps {
  readonly #inContainers: Merger<LookUp, Found>;
  readonly #inTables: Merger<LookUp, Found>;

  constructor(context: Context) {
    this.#inContainers = new Merger(containerLookUps(context));
    this.#inTables = new Merger(tableLookUps(context));
  }

  get(operation: Operation, container: Container, key: Cell[]): Promise<Found> {
    return this.#mergerFor(container).read(operation, { container, key });
  }

  async getMany(operation: Operation, container: Container, keys: readonly Cell[][]): Promise<Found[]> {
    const found: Found[][] = [];
    for (let at = 0; at < keys.length; at += KEYS_AT_ONCE) {
      const parts = keys.slice(at, at + KEYS_AT_ONCE).map((key) => ({ container, key }));
      found.push(await this.#mergerFor(container).readAll(operation, parts));
    }
    return rowsOf(found);
  }

  #mergerFor(container: Container): Merger<LookUp, Found> {
    return container.isPartitioned ? this.#inTables : this.#inContainers;
  }
}

import type { Page } from '../../rows/stream.js';
import type { Row } from '../../rows/types.js';
import type { Connection } from '../connection/connection.js';
import type { Context } from '../context.js';
import { unlessOnePartFailed } from '../messages/errors.js';
import {
  type Answer,
  multiQueryRequest,
  type Query,
  queryRequest,
  readAnswer,
  readMultiQuery,
} from '../messages/query.js';
import { NO_SESSION } from '../messages/rows.js';
import type { Container } from '../routing/container.js';
import type { Reader } from '../wire/frames.js';
import { HeldResult } from './held-result.js';
import type { ReadKind } from './merger.js';

/** A query that can give more rows than this in one reply travels alone. */
const SMALL_ROWS = 1000;

export interface ContainerQuery {
  readonly container: Container;
  readonly query: Query;
}

/** The first page, and how the rest is to be had if there is more. */
export type FirstPage = Answer<Page<Row>> & { rest?: HeldResult };

/** TQL queries. Small ones on different containers of a partition merge into the server's multi-query. */
export function tqlQueries(context: Context): ReadKind<ContainerQuery, FirstPage> {
  const { catalog, router } = context;
  const read = (reply: Reader, { container, query }: ContainerQuery, connection: Connection): FirstPage => {
    const answer: FirstPage = readAnswer(reply, container.readPage, catalog.mode);
    if (answer.held !== undefined && answer.held.total > (query.pageRows ?? Infinity)) {
      answer.rest = new HeldResult(context, container, connection, answer.held, query.pageRows as number, answer.bytes);
    }
    return answer;
  };
  return {
    most: 128,
    groupOf({ container, query }) {
      const isSmall = Math.min(query.limit, query.pageRows ?? Infinity) <= SMALL_ROWS && query.resumeAt === undefined;
      return isSmall && !container.hasBlobs ? container.partition : undefined;
    },
    one: (operation, part) =>
      catalog.send(operation, part.container, (connection) => {
        const id = router.nextId();
        const request = queryRequest(id, part.container, NO_SESSION, part.query);
        return connection.request(id, request, (reply) => read(reply, part, connection), operation);
      }),
    async many(operation, parts) {
      // Many queries on one container may well be slow ones, and the first would wait for the last.
      if (new Set(parts.map(({ container }) => container)).size * 4 <= parts.length) return undefined;
      const { partition } = (parts[0] as ContainerQuery).container;
      const pages = router.send(operation, partition, async (connection) => {
        if (!parts.every(({ container }) => container.isConfirmedOn(connection))) return undefined;
        const id = router.nextId();
        const readAll = (reply: Reader): FirstPage[] =>
          readMultiQuery(reply, parts.length).map((one, at) => read(one, parts[at] as ContainerQuery, connection));
        return connection.request(id, multiQueryRequest(id, partition, parts), readAll, operation);
      });
      return pages.catch(unlessOnePartFailed);
    },
  };
}

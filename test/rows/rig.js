// A store whose every fetch and request waits for the test to answer it.
import { MillpondError } from '../../src/base/errors.js';
import { Observers } from '../../src/base/events.js';
import { Calls } from '../../src/driver/calls.js';
import { SchemaCache } from '../../src/rows/schemas.js';
import { Writes } from '../../src/rows/writes.js';
import { gate } from '../support/fakes.js';

export const STALE = new MillpondError('SERVER_ERROR', 'the schema is old');
export const MOST_ROWS = 4;

/** Lets everything that is ready run. */
export const settle = () => new Promise((resolve) => setImmediate(resolve));

export function makeCalls(maxQueuedBytes = Infinity) {
  const settings = { callTimeoutMs: 10_000, maxQueuedBytes, pool: { name: 'test', maxWaiting: Infinity } };
  return new Calls('test', settings, new Observers('test'));
}

/** A schema is `{ version, lanes }`. A row is `{ key, since? }`, and suits versions from `since` on. */
export function makeStore(maxQueuedBytes) {
  const [calls, fetches, requests] = [makeCalls(maxQueuedBytes), [], []];
  const pending = (list, fields) => list[list.push(Object.assign(gate(), fields)) - 1].promise;
  const schemas = new SchemaCache({
    fetch: (name, operation) => pending(fetches, { name, operation }),
    same: (old, fresh) => old.version === fresh.version,
    isStale: (error) => error === STALE,
  });
  const writes = new Writes(calls, schemas, {
    key: (_schema, _op, { key }) => (key === undefined ? [] : [key]),
    route: ({ lanes = 1 }, [key = 0]) => key % lanes,
    begin({ version }) {
      const rows = [];
      return {
        add(_op, row) {
          if (row.since > version) throw new MillpondError('UNKNOWN_COLUMN', 'no such column');
          return rows.length < MOST_ROWS && rows.push(row) > 0;
        },
        send: (batch) => pending(requests, { batch, version, rows, keys: rows.map(({ key }) => key) }),
      };
    },
  });
  const put = (given, options) => writes.write('put', 'table', 'put', given, options);
  /** Answers the latest fetch. */
  const describe = async (schema) => {
    await settle();
    fetches.at(-1).resolve(schema);
    await settle();
  };
  return { calls, schemas, writes, fetches, requests, put, describe };
}

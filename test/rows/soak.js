// What both stores' soaks do to the write queue: overwrites that race with arrays of several requests, and floods.
import assert from 'node:assert/strict';
import { Ledger } from '../soak/ledger.js';

export const [WRITTEN, NOT_RUN, IN_DOUBT] = [1, 2, 3];
/** Each is one tablet or container. */
export const TABLES = {
  latest: { slot: 'int32', n: 'int32', padding: 'string' },
  flood: { id: 'int32', padding: 'string' },
};

const SLOTS = 61;
const FLOOD_CALLS = 3000;
const PATIENT = { timeoutMs: 60_000 };

/** Notes what a write's caller was told. */
export const noted = (ledger, n, write) =>
  write.then(
    () => ledger.set(n, WRITTEN),
    (error) => {
      ledger.set(n, error.mayHaveRun ? IN_DOUBT : NOT_RUN);
      throw error;
    },
  );

/** `write` replaces rows and `add` writes new ones. An array of `arrayBytes` must take several requests. */
export function queueCalls(client, { write, add, arrayBytes }) {
  const [overwrites, floods] = [new Ledger(), new Ledger()];
  const acknowledged = Array(SLOTS).fill(-1);
  let flooded = 0;

  async function overwrite(n, slots, padding) {
    const rows = slots.map((slot) => ({ slot, n, padding }));
    await noted(overwrites, n, write('latest', rows.length === 1 ? rows[0] : rows));
    for (const slot of slots) acknowledged[slot] = Math.max(acknowledged[slot], n);
  }

  async function check(slot, options) {
    const due = acknowledged[slot];
    const held = (await client.get('latest', slot, options))?.n ?? -1;
    assert.ok(held >= due, `write ${held} landed on top of write ${due}`);
    assert.notEqual(overwrites.get(held), NOT_RUN, `write ${held} ran, but was reported as not run`);
  }

  return {
    overwrite: (n) => overwrite(n, [n % SLOTS], ''),
    overwriteAll: (n) => overwrite(n, [...acknowledged.keys()], 'x'.repeat(arrayBytes / SLOTS)),
    check: (n) => check(n % SLOTS),
    /** Far more at once than can be served within the deadlines. */
    async flood() {
      const calls = Array.from({ length: FLOOD_CALLS }, (_, at) => {
        const options = at % 2 ? { timeoutMs: at % 40 } : { signal: AbortSignal.timeout(at % 40) };
        if (at % 5 === 0) return check(at % SLOTS, options);
        const id = flooded++;
        const added = add('flood', { id, padding: 'x'.repeat(1000) }, options);
        // A signal's reason does not say whether the write may have run.
        return noted(floods, id, added).catch((error) => {
          if (error.name !== 'TimeoutError') throw error;
          floods.set(id, IN_DOUBT);
        });
      });
      for (const { reason } of await Promise.allSettled(calls)) {
        if (reason && reason.code !== 'CALL_TIMEOUT' && reason.name !== 'TimeoutError') throw reason;
      }
    },
    async verify() {
      for (let slot = 0; slot < SLOTS; slot++) await check(slot, PATIENT);
      const rows = await client.search('flood', {}, { columns: ['id'], ...PATIENT });
      const stored = new Set(rows.map(({ id }) => id));
      for (let id = 0; id < flooded; id++) {
        const outcome = floods.get(id);
        assert.ok(outcome === IN_DOUBT || stored.has(id) === (outcome === WRITTEN), `flood row ${id} (${outcome})`);
      }
    },
  };
}

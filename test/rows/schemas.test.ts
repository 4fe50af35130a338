import { expect, it } from 'vitest';
import { MillpondError } from '../../src/base/errors.js';
import { track } from '../support/fakes.js';
import { makeStore, STALE, settle } from './rig.js';

function rig() {
  const store = makeStore();
  const use = (work, options) =>
    track(store.calls.run('read', 'table', options, (call) => store.schemas.use('table', call, work)));
  return { ...store, use };
}
const versionOf = ({ version }) => version;
const needing = (wanted, error) => (schema) => (schema.version < wanted ? Promise.reject(error) : schema.version);
const MISFIT = new MillpondError('UNKNOWN_COLUMN', 'no such column');

it('fetches a schema once, however many callers need it', async () => {
  const { use, describe, fetches } = rig();
  const early = [use(versionOf), use(versionOf)];
  await describe({ version: 1 });
  const late = use(versionOf);
  await settle();
  expect([...early, late].map(({ value }) => value)).toEqual([1, 1, 1]);
  expect(fetches).toHaveLength(1);
});

it.each([STALE, MISFIT])('looks again after "%s", and fails only if nothing has changed', async (error) => {
  const { use, describe } = rig();
  use(versionOf);
  await describe({ version: 1 });
  const cured = use(needing(2, error));
  await describe({ version: 2 });
  const hopeless = use(needing(3, error));
  await describe({ version: 2 });
  expect([cured.value, hopeless.error]).toEqual([2, error]);
});

it('does not look twice for a misfit when the first look began after the call', async () => {
  const { use, describe, fetches } = rig();
  const call = use(needing(2, MISFIT));
  await describe({ version: 1 });
  expect([call.error, fetches.length]).toEqual([MISFIT, 1]);
});

it('gives a caller who came during a fetch a fetch of its own', async () => {
  const { use, describe, fetches } = rig();
  const early = use(versionOf);
  await settle();
  const late = use(versionOf);
  fetches[0].reject(new MillpondError('UNKNOWN_TABLE', 'not yet'));
  await describe({ version: 1 });
  expect([early.error.code, late.value]).toEqual(['UNKNOWN_TABLE', 1]);
});

it('keeps fetching while any caller waits, and no longer', async () => {
  const { use, fetches } = rig();
  const controls = [new AbortController(), new AbortController()];
  for (const { signal } of controls) use(versionOf, { signal });
  await settle();
  const isAbandoned = controls.map((control) => {
    control.abort();
    return fetches[0].operation.done;
  });
  expect(isAbandoned).toEqual([false, true]);
});

it('tells a caller whose fetch was lost that its own call did not run', async () => {
  const { use, fetches } = rig();
  const call = use(versionOf);
  await settle();
  fetches[0].reject(new MillpondError('PROTOCOL_ERROR', 'garbled', { mayHaveRun: true }));
  await settle();
  expect(call.error).toMatchObject({ code: 'PROTOCOL_ERROR', mayHaveRun: false });
});

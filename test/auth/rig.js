import { inspect } from 'node:util';
import { connectThrift } from 'millpond/thrift';
import { afterAll, beforeAll, onTestFinished } from 'vitest';
import { missing as noKdc, startKdc } from './kdc.js';
import { enterNamespace, missing as noNamespace } from './namespace.js';

export const missing = noKdc ?? noNamespace;

/** A KDC for the suite that calls this, in a network that has only loopback. Servers started later share it. */
export function useKdc(options) {
  const kdc = {};
  beforeAll(async () => {
    enterNamespace();
    Object.assign(kdc, await startKdc(options));
  });
  afterAll(() => kdc.stop?.());
  return kdc;
}

/** A Thrift service that is closed when the test ends. */
export async function connect(options) {
  const service = await connectThrift(options);
  onTestFinished(() => service.close({ timeoutMs: 0 }));
  return service;
}

/** All that a logger could print of a value. */
export const printed = (value) => inspect(value, { depth: 20, showHidden: true, maxStringLength: null });

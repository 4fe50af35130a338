import { expect, it } from 'vitest';
import { runScript } from '../support/script.js';

/** The packages that importing an entry point loads. */
async function packagesLoadedBy(entry) {
  const source = `
    import { Session } from 'node:inspector';
    await import('${entry}');
    const session = new Session();
    const names = new Set();
    session.connect();
    session.on('Debugger.scriptParsed', ({ params }) => names.add(/.*node_modules\\/((?:@[^/]+\\/)?[^/]+)/.exec(params.url)?.[1]));
    session.post('Debugger.enable');
    console.log([...names].filter(Boolean).sort().join(' '));`;
  return runScript(source);
}

it.each([
  ['millpond', 'leven'],
  ['millpond/thrift', 'leven node-int64'],
  ['millpond/kudu', '@bufbuild/protobuf leven'],
  ['millpond/griddb', 'leven'],
  ['millpond/monitor', 'leven'],
  ['millpond/services', 'leven'],
])('%s loads only %s', async (entry, packages) => expect(await packagesLoadedBy(entry)).toBe(packages));

import { dirname, join } from 'node:path';
import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { parse } from 'yaml';
import { saved } from '../monitor/support.js';
import { problemsOf, settingsIn, settingsOf } from './support.js';

const YAML = `services:
  zähler:
    type: griddb
    nodes: [127.0.0.1:10001]
    clusterName: c
    username: admin
    password: "0123"
    lazy: true
    pool:
      max: 20
      growAboveWaitRatio: 0.2
`;
const JSON_TEXT = JSON.stringify(parse(YAML), undefined, 2);

function edited(text, from, to) {
  expect(text).toContain(from);
  return text.replace(from, () => to);
}
const yaml = (from, to) => edited(YAML, from, to);
const json = (from, to) => edited(JSON_TEXT, from, to);

describe('a file as people save it', () => {
  const env = { MAX: '20', PORT: '10001', LAZY: 'True', EMPTY: '', LINE: '20\n' };

  it('is read as written, with the defaults of its driver', async () => {
    expect(await settingsOf(YAML)).toMatchObject({
      zähler: {
        nodes: [{ address: '127.0.0.1:10001' }],
        password: '0123',
        database: 'public',
        lazy: true,
        pool: { name: 'zähler', max: 20, growAboveWaitRatio: 0.2, acquireTimeoutMs: 5000 },
      },
    });
  });

  it.each([
    ['JSON', JSON_TEXT],
    ['JSON on one line', JSON.stringify(parse(YAML))],
    ['YAML with a byte-order mark', `\ufeff${YAML}`],
    ['JSON with a byte-order mark', `\ufeff${JSON_TEXT}`],
    ['YAML with CRLF', YAML.replaceAll('\n', '\r\n')],
    ['JSON with CRLF', JSON_TEXT.replaceAll('\n', '\r\n')],
    ['YAML with CR', YAML.replaceAll('\n', '\r')],
    ['JSON indented with tabs', JSON.stringify(parse(YAML), undefined, '\t')],
    ['tabs after a colon and at the end of a line', yaml('max: 20', 'max:\t20\t')],
    ['a quoted number in YAML', yaml('20', "'20'")],
    ['a quoted number in JSON', json('20', '"20"')],
    ['a number with a point', json('20', '20.0')],
    ['a number with an exponent', json('20', '2e1')],
    ['a number with a negative exponent', json('0.2', '2e-1')],
    ['a number from a variable in YAML', yaml('20', '${MAX}')],
    ['a number from a variable in JSON', json('20', '"${MAX}"')],
    ['a variable that ends in a line break', yaml('20', '${LINE}')],
    ['variables inside brackets', yaml('[127.0.0.1:10001]', '[127.0.0.1:${PORT}]')],
    ['a boolean from a variable', yaml('true', '${LAZY}')],
    ['a type in capitals', yaml('griddb', 'GridDB')],
    ['other words in capitals', `${YAML}      order: LIFO\n      maxUses: Off\n    int64: BigInt\n`],
    ['yes for true', yaml('true', 'yes')],
    ['a password that looks like a number', yaml('"0123"', '0123')],
    ['empty sections in YAML', `monitor:\n${YAML}    tls:\n    addressMap: {}\n`],
    ['empty sections in JSON', json('"lazy"', '"tls": null, "addressMap": {}, "lazy"')],
    ['an option left out by an empty default', `${YAML}    database: \${UNSET:-}\n`],
    ['the default of an empty variable', yaml('20', '${EMPTY:-20}')],
    ['one address in place of a list in YAML', yaml('[127.0.0.1:10001]', '127.0.0.1:10001')],
    ['one address in place of a list in JSON', JSON_TEXT.replace(/\[\s*(".*")\s*]/, '$1')],
    ['an address with a stray comma and no port', yaml('[127.0.0.1:10001]', '127.0.0.1, ')],
    ['a trailing comma in JSON', json('0.2', '0.2,')],
    ['escaped letters in JSON', json('ä', '\\u00e4')],
    ['document markers and comments', `# ours\n---\n${yaml('20', '20 # why')}---\n`],
    ['an editor’s $schema', json('{', '{ "$schema": "./schema.json",')],
    ['an alias', `x-max: &most 20\n${yaml('20', '*most')}`],
    ['a merge', `defaults: &all { max: 3, growAboveWaitRatio: 0.2 }\n${yaml('growAboveWaitRatio: 0.2', '<<: *all')}`],
  ])('gives the clean result for %s', async (_, text) => {
    expect(await settingsOf(text, env)).toEqual(await settingsOf(YAML));
  });

  it.each([
    ['tabs as indentation', yaml('    type', '\ttype'), 'f:3: YAML is indented with spaces, not tabs'],
    ['a duplicate key in YAML', `${YAML}      max: 5\n`, /^f:12: .*pool.max: is given twice; the first is on line 10$/],
    ['a duplicate key in JSON', json('"max"', '"max": 5,\n"max"'), /^f:14: .*max: is given twice/],
    ['a duplicate service', YAML + yaml('services:\n', ''), /^f:12: services."zähler": is given twice/],
    ['an empty file', '', 'f:1: services: must name at least one service'],
    ['an empty section of services', '\nservices:\n', 'f:2: services: must name at least one service'],
    ['an empty service', 'services:\n  a:\n', 'f:2: services.a.type: is required (thrift, kudu, griddb, or'],
    ['services as a list', 'services:\n  - type: thrift\n', 'must map names to services, not be a list'],
    ['a list at the top', '[]', 'must be an object with the key services, not a list'],
    ['a misspelt section', `monitors: none\n${YAML}`, 'f:1: monitors: is not a section; did you mean "monitor"?'],
    ['an empty list of nodes', yaml('[127.0.0.1:10001]', '[]'), /^f:4: .*nodes: must not be empty/],
    ['a node listed twice', yaml(']', ', 127.0.0.1]'), /^f:2: .*127.0.0.1:10001.* twice/],
    ['a decimal comma', yaml('0.2', '0,2'), /^f:11: .*must be a number of at least 0, not text/],
    ['a number with a unit', `${YAML}    callTimeoutMs: 5s\n`, /^f:12: .*callTimeoutMs: must be a number/],
    ['a misspelt type', yaml('griddb', 'gridb'), /^f:3: .*did you mean "griddb"\?/],
    ["a pool's own name", `${YAML}      name: other\n`, 'the pool has the name of its service'],
    ['an alias with no anchor', yaml('20', '*most'), /^f:10: .*names no anchor above it/],
    ['an alias inside its own anchor', 'services: &all\n  a: *all\n', /^f:2: .*names no anchor above it/],
    ['a tag', yaml('"0123"', '!secret x'), /^f:7: .*YAML tag; put it in quotes/],
    ['no space after a colon', yaml('lazy: true', 'lazy:true'), 'f:8: a key needs a colon and a space after it'],
    ['a non-breaking space after a colon', yaml('lazy: ', 'lazy:\u00a0'), /^f:8: .*non-breaking space/],
    [
      'non-breaking spaces as indentation',
      YAML.replace(/^ +/gm, (run) => '\u00a0'.repeat(run.length)),
      /^f:2: .*non-b/,
    ],
    ['a // comment on its own line', json('"lazy"', '// why\n      "lazy"'), /^f:11: .*a comment begins with #/],
    ['a // comment at the top', `// ours\n${JSON_TEXT}`, /^f:1: .*a comment begins with #/],
    ['a fence from Markdown', `\`\`\`yaml\n${YAML}\`\`\`\n`, /^f:1: .*Markdown/],
    ['a Windows path in double quotes', `${YAML}    tls: { caFile: "C:\\certs" }`, /^f:12: a backslash/],
    ['JSON that is cut short', JSON_TEXT.slice(0, -4), /not closed|missing/],
    ['two documents', `${YAML}---\n${YAML}`, 'f:12: a second document begins here'],
    ['UTF-16', Buffer.from(`\ufeff${YAML}`, 'utf16le'), 'f: is not UTF-8 text; save it as UTF-8'],
    ['UTF-16 with no mark', Buffer.from('services:', 'utf16le'), 'f: is not UTF-8 text; save it as UTF-8'],
    ['Latin-1', Buffer.from(YAML, 'latin1'), 'f: is not UTF-8 text; save it as UTF-8'],
  ])('names the cause for %s', async (_, text, cause) => {
    expect(await problemsOf(text)).toContainEqual(
      typeof cause === 'string' ? expect.stringContaining(cause) : expect.stringMatching(cause),
    );
  });
});

it('reports every problem at once, in order, with file, line and key', async () => {
  const text = `monitor: [console, { type: http, port: 70000 }]
services:
  a:
    type: thrift
    nodes:
      - 127.0.0.1:1
      - nowhere
    pool: { min: 5, max: 2 }
  A: { type: kudu, master: 127.0.0.1 }
  b: { type: thrift, nodes: "\${NODES}" }
`;
  expect(await problemsOf(text)).toEqual([
    'f:1: monitor[1].port: must be a whole number from 0 to 65535, not 70000',
    'f:7: services.a.nodes[1].address: needs a port, as in host:9090',
    'f:8: services.a.pool.min: must not exceed max (5 is above 2)',
    'f:9: services.A: differs from "a" only in letter case',
    'f:9: services.A.master: is not an option; did you mean "masters"?',
    'f:9: services.A.masters: is required (Every master of the cluster)',
    'f:10: services.b.nodes: the variable NODES is not set',
  ]);
});

it('says why a file cannot be read', async () => {
  const folder = dirname(saved({ f: '' }));
  await expect(settingsIn(join(folder, 'none.yaml'))).rejects.toThrow(/none.yaml: cannot be read: ENOENT/);
  await expect(settingsIn(folder)).rejects.toThrow(/cannot be read: EISDIR/);
});

it('takes paths as relative to the file', async () => {
  const file = saved({ 'conf/f': `${YAML}    tls: { caFile: ../ca.pem }` });
  expect((await settingsIn(file)).zähler.tls.caFile).toBe(join(file, '../../ca.pem'));
});

describe('variables', () => {
  const passwordOf = async (written, env) => (await settingsOf(yaml('"0123"', written), env)).zähler.password;

  it.each([
    ['${A}', 'a'],
    ['x${A}-${A}', 'xa-a'],
    ['${A:-other}', 'a'],
    ['${UNSET:-p,[q]}', 'p,[q]'],
    ['$${A}', '${A}'],
    ['$A$$', '$A$$'],
    ['${constructor:-none}', 'none'],
  ])('make %s into %s', async (written, value) => expect(await passwordOf(written, { A: 'a' })).toBe(value));

  it('cannot change the structure, and are not filled in again, whatever they hold', async () => {
    const piece = fc.constantFrom('\n    lazy: false', '${A}', '$&', '"', "'", ' #', ': ', '}', ',', 'null', '*a');
    const secret = fc.array(fc.oneof(piece, fc.string({ unit: 'grapheme', minLength: 1 })), { minLength: 1 });
    const property = fc.asyncProperty(secret, async (pieces) => {
      expect(await passwordOf('${A}', { A: pieces.join('') })).toBe(pieces.join(''));
    });
    await fc.assert(property, { seed: 1, numRuns: 50 });
  });

  it.each([
    ['${UNSET}', 'the variable UNSET is not set'],
    ['${A', 'has a ${ that begins neither'],
    ['${A-x}', 'has a ${ that begins neither'],
    ['${EMPTY}', 'must be text, not empty text'],
  ])('are one problem in %s', async (written, cause) => {
    expect(await problemsOf(yaml('"0123"', written), { A: 'a', EMPTY: '' })).toEqual([expect.stringContaining(cause)]);
  });
});

describe('limits', () => {
  const padded = (bytes) => `${YAML}#${'x'.repeat(bytes - Buffer.byteLength(YAML) - 1)}`;
  const nested = (depth) => `${YAML}x-deep: ${'['.repeat(depth)}${']'.repeat(depth)}`;
  const tenfold = (times) => {
    const level = (_, at) => `x-${at + 1}: &a${at + 1} [${`*a${at}, `.repeat(10)}]\n`;
    return `${YAML}x-0: &a0 x\n${Array.from({ length: times }, level).join('')}`;
  };

  it.each([
    ['1 MiB', padded(2 ** 20), padded(2 ** 20 + 1), 'f: is larger than 1 MiB'],
    ['32 levels', nested(32), nested(33), 'f:12: nested more than 32 deep'],
    ['200,000 values', tenfold(5), tenfold(50), 'f:18: more than 200000 values, with aliases expanded'],
  ])('allow %s and no more', async (_, within, beyond, problem) => {
    expect(await settingsOf(within)).toHaveProperty('zähler');
    expect(await problemsOf(beyond)).toEqual([problem]);
  });

  it.each(['[', '{"a":', '- ', '? '])('stop early in a file that is all %j', async (opening) => {
    expect(await problemsOf(opening.repeat(200_000))).toEqual(['f:1: nested more than 32 deep']);
  });

  it('refuse variables that come to more than 64 MiB', async () => {
    expect(await problemsOf(yaml('"0123"', '${A}'.repeat(9000)), { A: 'x'.repeat(2 ** 20) })).toEqual([
      expect.stringContaining('password: the variables come to more than 64 MiB'),
    ]);
  });

  it('refuse an object that holds itself', async () => {
    const a = { type: 'thrift', nodes: '127.0.0.1:1' };
    await expect(settingsIn({ services: { a: Object.assign(a, { pool: a, tls: a }) } })).rejects.toThrow(
      'services.a.pool: holds itself',
    );
  });

  it('show a hundred problems, and count the rest', async () => {
    const problems = await problemsOf(YAML + Array.from({ length: 150 }, (_, at) => `    k${at}: 1\n`).join(''));
    expect([problems.length, problems.at(-1)]).toEqual([101, 'and 50 more']);
  });
});

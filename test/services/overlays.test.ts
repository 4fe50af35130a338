import { dirname, join } from 'node:path';
import { describe, expect, it } from 'vitest';
import { saved } from '../monitor/support.js';
import { problemsFrom, problemsOf, settingsIn } from './support.js';

const BASE = `services:
  grid:
    type: griddb
    nodes: [127.0.0.1:1, 127.0.0.1:2]
    clusterName: c
    username: admin
    password: base
    tls: { caFile: ca.pem }
    addressMap: { 127.0.0.2:1: 127.0.0.1:1, 127.0.0.2:2: 127.0.0.1:2 }
    pool: { min: 2, max: 20 }
  other: { type: thrift, nodes: 127.0.0.1:3 }
`;

/** The base in one folder, and each overlay in another. */
function layered(overlays, { base = BASE, ...others } = {}) {
  const named = overlays.map((text, index) => [`env/${index}`, text]);
  const first = saved({ base, ...Object.fromEntries(named), ...others });
  return [first, ...named.map(([name]) => join(dirname(first), name))];
}
const over = (...overlays) => settingsIn(layered(overlays));
const grid = (keys) => `services:\n  grid:\n    ${keys.replaceAll('\n', '\n    ')}\n`;

describe('a later file', () => {
  it('overrides key by key, and replaces a list whole', async () => {
    expect((await over(grid('pool: { max: 50 }\nnodes: [127.0.0.1:9]'))).grid).toMatchObject({
      nodes: [{ address: '127.0.0.1:9' }],
      pool: { min: 2, max: 50 },
      password: 'base',
    });
  });

  it.each([
    ['an empty file', ''],
    ['a file of comments', '# nothing yet\n'],
    ['an empty section', 'services:\n'],
    ['an empty service', 'services:\n  grid:\n'],
    ['an empty object', grid('pool: {}')],
    ['an empty key', grid('pool:\npassword:')],
    ['an empty key in brackets', grid('pool: { max: }')],
    ['empty text', '{ "services": { "grid": { "password": "" } } }'],
    ['an empty default', grid('password: ${UNSET:-}')],
  ])('changes nothing with %s', async (_, overlay) => {
    const files = layered([overlay]);
    expect(await settingsIn(files)).toEqual(await settingsIn(files[0]));
  });

  it.each(['null', '~'])('removes a key, an entry or a service with %s', async (none) => {
    const overlay = `${grid(`tls: ${none}\npool: { max: ${none} }\naddressMap: { 127.0.0.2:1: ${none} }`)}  other: ${none}\n`;
    const settings = await over(overlay);
    expect(Object.keys(settings)).toEqual(['grid']);
    const { tls, pool, addressMap } = settings.grid;
    expect([tls, pool.min, pool.max, addressMap]).toEqual([undefined, 2, 10, { '127.0.0.2:2': '127.0.0.1:2' }]);
  });

  it('starts afresh after a removal', async () => {
    const { pool } = (await over(grid('pool: null'), grid('pool:'), grid('pool: { max: 7 }'))).grid;
    expect([pool.min, pool.max]).toEqual([0, 7]);
  });

  it('reaches the base past a file whose variable is unset', async () => {
    const { pool } = (await over(grid('pool: ${UNSET:-}'), grid('pool: { max: 7 }'))).grid;
    expect([pool.min, pool.max]).toEqual([2, 7]);
  });

  it('is told when the service that it removes is not there', async () => {
    await expect(over('services:\n  othre: null\n')).rejects.toThrow(
      /a problem:\n.*:2: services.othre: cannot be removed: no earlier file/,
    );
  });

  it('has paths of its own folder, beside those of the earlier one', async () => {
    const files = layered([grid('tls: { certFile: cert.pem }\npassword: ${file:secret}')], { 'env/secret': 'p' });
    const { tls, password } = (await settingsIn(files)).grid;
    expect([tls, password]).toEqual([
      { caFile: join(files[0], '../ca.pem'), certFile: join(files[1], '../cert.pem') },
      'p',
    ]);
  });

  it('makes the variables and files of what it overrides needless', async () => {
    const base = BASE.replace('password: base', 'password: ${UNSET}${file:none}');
    expect((await settingsIn(layered([grid('password: mine')], { base }))).grid.password).toBe('mine');
  });

  it('may be an object', async () => {
    const overlay = { services: { grid: { password: undefined, pool: { max: 3 } }, other: null } };
    expect(await settingsIn([...layered([]), overlay])).toEqual({
      grid: expect.objectContaining({ password: 'base', pool: expect.objectContaining({ min: 2, max: 3 }) }),
    });
  });

  it('has each problem named with the file and line that it came from', async () => {
    const base = BASE.replace('clusterName: c', 'clusterName: c\n    databse: d');
    const overlays = [
      grid('pool:\n  max: 1\n  idleTimout: null\nusername: ${UNSET}'),
      '\nservices: { ohter: null }\nmonitors: x',
    ];
    const files = layered(overlays, { base });
    expect(await problemsFrom(settingsIn(files), files[0])).toEqual([
      'base:6: services.grid.databse: is not an option; did you mean "database"?',
      'base:11: services.grid.pool.min: must not exceed max (2 is above 1)',
      'env/0:5: services.grid.pool.idleTimout: is not an option; did you mean "idleTimeoutMs"?',
      'env/0:6: services.grid.username: the variable UNSET is not set',
      expect.stringMatching(/^env\/1:2: services.ohter: cannot be removed/),
      'env/1:3: monitors: is not a section; did you mean "monitor"?',
    ]);
  });

  it('must exist', async () => {
    const [base] = layered([]);
    expect(await problemsFrom(settingsIn([base, `${base}.none`]), base)).toEqual([
      'base.none: cannot be read: ENOENT: no such file or directory',
    ]);
  });
});

describe('${file:PATH}', () => {
  const passwordOf = async (written, secret) =>
    (await settingsIn(layered([], { base: BASE.replace('base', () => written), 'a secret': secret }))).grid.password;

  it.each([
    ['p', 'p'],
    ['p\n', 'p'],
    ['p\r\n', 'p'],
    ['\ufeffpä\n', 'pä'],
    [' p \n\n', ' p \n'],
    ['${HOME} $& #: null', '${HOME} $& #: null'],
  ])('reads %j as %j', async (secret, value) => expect(await passwordOf('${file:a secret}', secret)).toBe(value));

  it('may be part of a value, escaped, or inside brackets', async () => {
    expect(await passwordOf('<${file:a secret}>$${file:x}${file:-y}', 'p')).toBe('<p>${file:x}y');
    const base = BASE.replace('max: 20', 'max: ${file:max}');
    expect((await settingsIn(layered([], { base, max: '7\n' }))).grid.pool.max).toBe(7);
  });

  it.each([
    ['${file:none}', 'the file "none" cannot be read: ENOENT'],
    ['${file:.}', 'the file "." cannot be read: EISDIR'],
    ['${file:}', 'has a ${ that begins neither'],
  ])('is one problem in %s', async (written, cause) => {
    expect(await problemsOf(BASE.replace('base', () => written))).toEqual([
      expect.stringContaining(`f:7: services.grid.password: ${cause}`),
    ]);
  });

  it.each([
    ['UTF-16', Buffer.from('\ufeffp', 'utf16le'), 'is not UTF-8 text'],
    ['empty', '\n', 'must be text, not empty text'],
    ['huge', 'x'.repeat(2 ** 20 + 1), 'is larger than 1 MiB'],
  ])('refuses a file that is %s', (_, secret, cause) =>
    expect(passwordOf('${file:a secret}', secret)).rejects.toThrow(cause),
  );
});

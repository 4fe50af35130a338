import { describe, expect, it } from 'vitest';
import { normalAddress } from '../../src/base/address.js';
import { Checker, checkCallOptions, checkOptions } from '../../src/base/options.js';
import { nodesSpec } from '../../src/cluster/options.js';
import { driverTable } from '../../src/driver/options.js';

const table = { ...driverTable({ max: 7 }), nodes: nodesSpec({ defaultPort: 7051 }, 'nodes') };

describe('the checker', () => {
  it('reports every problem with its key path, and no text that it was given', () => {
    const checker = new Checker();
    checker.fields(
      table,
      { nodes: ['a:0', 5], pool: { max: 'hunter2', mn: 1 }, tls: { caFil: 'x' }, lazy: 'hunter2' },
      [],
    );
    const paths = checker.problems.map(({ path }) => path.join('.'));
    expect(paths).toEqual(['pool.mn', 'pool.max', 'tls.caFil', 'lazy', 'nodes.0.address', 'nodes.1']);
    expect(JSON.stringify(checker.problems)).not.toContain('hunter2');
  });

  it("reads a config file's text, and its output passes a strict check unchanged", () => {
    const given = {
      nodes: 'a, [::1]:5,',
      pool: { min: ' 2', idleTimeoutMs: 'off', maxUses: '10_000', growAboveWaitRatio: '2e-1' },
      tls: { caFile: 'ca.pem' },
      lazy: 'yes',
      callTimeoutMs: null,
    };
    const [fromFile, strict] = [new Checker('/etc/app'), new Checker()];
    const read = fromFile.fields(table, given, []);
    expect(read).toMatchObject({
      nodes: [{ address: 'a:7051' }, { address: '[::1]:5' }],
      pool: { min: 2, max: 7, idleTimeoutMs: Infinity, maxUses: 10_000, growAboveWaitRatio: 0.2 },
      tls: { caFile: '/etc/app/ca.pem' },
      lazy: true,
      callTimeoutMs: 30_000,
    });
    expect([strict.fields(table, read, []), fromFile.problems, strict.problems]).toEqual([read, [], []]);
  });

  it.each(['1,000', '5s', '0x10', '', '1_0'])('does not guess at the number %j', (max) => {
    const checker = new Checker('/');
    checker.fields(table, { nodes: 'a', pool: { max } }, []);
    expect(checker.problems).toMatchObject([{ path: ['pool', 'max'] }]);
  });
});

describe('a wrong key', () => {
  const hintFor = (key) => {
    const checker = new Checker();
    checker.fields(table, { nodes: 'a', [key]: 1 }, []);
    return checker.problems[0].message.replace('is not an option', '');
  };

  it.each([
    ['node', 'nodes'],
    ['lzay', 'lazy'],
    ['call_timeout_ms', 'callTimeoutMs'],
    ['timeout', 'callTimeoutMs'],
    ['max', 'pool.max'],
    ['idleTimeout', 'pool.idleTimeoutMs'],
    ['cafile', 'tls.caFile'],
  ])('such as %s points to %s', (key, meant) => expect(hintFor(key)).toBe(`; did you mean "${meant}"?`));

  it.each(['hosts', 'port', 'retries', 'url', 'x', ''])('such as %j points nowhere', (key) =>
    expect(hintFor(key)).toBe(''),
  );

  it('is never pointed to the opposite bound', () => {
    expect(() => checkOptions('it', { maxIdle: { kind: 'integer', help: '' } }, { minIdle: 1 })).toThrow(/option$/);
  });

  it('that is a whole path is told how to nest', () => expect(hintFor('pool.max')).toBe('; write pool: { max: … }'));
});

describe('an option with variants', () => {
  const password = { kind: 'string', required: true, help: 'p' };
  const conflict = ({ type }, { http }) => (type === 'bearer' && !http ? 'needs http' : undefined);
  const login = {
    http: { kind: 'boolean', help: '' },
    auth: { kind: 'variant', variants: { plain: { password }, bearer: {} }, conflict, help: '' },
  };

  it('takes its type in any letter case from a file', () => {
    const auth = { type: 'PLAIN', password: 'p' };
    expect(new Checker('/').fields(login, { auth }, [])).toEqual({ auth: { type: 'plain', password: 'p' } });
  });

  it.each([
    [{}, 'auth.type: is required (plain, bearer)'],
    [{ type: 'plain' }, 'auth.password: is required'],
    [{ type: 'bearer', password: 'p' }, 'auth.password: is not an option'],
    [{ type: 'bearer' }, 'auth: needs http'],
  ])('refuses %o', (auth, why) => expect(() => checkOptions('x', login, { auth })).toThrow(why));
});

describe('an option that is a module in a file', () => {
  const hooks = { session: { kind: 'module', help: '', fields: { open: { kind: 'function', help: '' } } } };

  it('is kept as the object that code gave', () => {
    class Session {
      opened = 0;
      open() {}
    }
    for (const session of [{ open() {} }, new Session()])
      expect(checkOptions('x', hooks, { session }).session).toBe(session);
  });

  it.each([
    [{ opem() {} }, 'session.opem: is not an option; did you mean "open"?'],
    [{ open: 1 }, 'session.open: must be a function'],
    ['./session.js', 'session: must be an object, not text'],
  ])('refuses %o', (session, why) => expect(() => checkOptions('x', hooks, { session })).toThrow(why));
});

describe("a call's options", () => {
  it.each([
    [{ timeout: 1 }, [], '"timeout" is not an option; did you mean "timeoutMs"?'],
    [{ priorty: 'low' }, ['priority'], 'did you mean "priority"?'],
    [{ priority: 'low' }, [], '"priority" is not an option'],
    [{ priority: 'urgent' }, ['priority'], 'priority: must be one of high, normal, low'],
    [new AbortController().signal, [], 'is not an option'],
    [[], [], 'must be an object, not a list'],
  ])('refuse %o', (options, further, why) => {
    const refusal = expect.objectContaining({ code: 'INVALID_OPTION', message: expect.stringContaining(why) });
    expect(() => checkCallOptions(options, further)).toThrow(refusal);
  });

  it('may hold the further keys that the call takes', () => {
    expect(() => checkCallOptions({ timeoutMs: 5, priority: 'high', key: 'a' }, ['priority', 'key'])).not.toThrow();
  });
});

describe('addresses', () => {
  it.each([
    [' db-1.example.com:9090 ', 'db-1.example.com:9090'],
    ['[fe80::1%eth0]:1', '[fe80::1%eth0]:1'],
    ['/run/app.sock', 'unix:/run/app.sock'],
    ['unix:///run/app.sock', 'unix:/run/app.sock'],
    ['unix:9090', 'unix:9090'],
    ['DNS+orders.svc:9090', 'dns+orders.svc:9090'],
    ['dnssrv+_rpc._tcp.orders', 'dnssrv+_rpc._tcp.orders'],
  ])('reads %j', (text, normal) => expect(normalAddress(text, { unix: true, dns: true })).toBe(normal));

  it.each([
    ['host', 'needs a port'],
    ['dns+host', 'needs a port'],
    ['dnssrv+host:1', 'takes a name alone'],
    ['dns+host:1', 'cannot be a dns+ or dnssrv+ name here'],
    ['host:70000', 'from 1 to 65535'],
    ['::1:9090', 'is not host:port'],
    ['http://host:1', 'is not host:port'],
    ['/run/app.sock', 'is not host:port'],
    ['redis://u:p/w@host', 'must not hold a user name or password'],
    ['host/db?password=p', 'must not hold a user name or password'],
  ])('refuses %j', (text, why) => expect(() => normalAddress(text, {})).toThrow(why));
});

// Opt-in, since Spark is a large download: set SPARK_HOME, for example to the pyspark folder of `pip install pyspark==4.0.1`.
import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { describe, expect, it, onTestFinished } from 'vitest';
import session, { Hive, query } from '../../examples/hive/hive.js';
import { ROOT } from '../support/script.js';
import { connect, missing as noKdc, useKdc } from './rig.js';
import { missing as noSpark, startSpark } from './spark.js';

const missing = noSpark ?? noKdc;
const SLOW = { timeout: 600_000 };

if (missing) it("Spark's Thrift server", (context) => context.skip(missing));
else {
  describe("Spark's Thrift server", () => {
    const kdc = useKdc();
    const user = { type: 'plain', username: 'alice', password: 'any' };
    let principals;

    function kerberos() {
      principals ??= {
        alice: kdc.add('alice'),
        kerberos: kdc.add('hive/127.0.0.1'),
        spnego: kdc.add('HTTP/127.0.0.1'),
      };
      const keys = ['kerberos', 'spnego'].flatMap((use) => [
        [`authentication.${use}.principal`, `${principals[use].principal}@MILLPOND.TEST`],
        [`authentication.${use}.keytab`, principals[use].keytabFile],
      ]);
      return { authentication: 'KERBEROS', 'thrift.sasl.qop': 'auth-conf', ...Object.fromEntries(keys) };
    }

    async function start(settings) {
      const spark = await startSpark(kdc, settings);
      onTestFinished(() => spark.kill());
      return spark;
    }

    const [httpServer, httpClient] = [{ 'transport.mode': 'http' }, { transport: 'http', path: '/cliservice' }];

    it.each([
      ['PLAIN', () => [{}, { auth: user }]],
      ['GSSAPI', () => [kerberos(), { auth: { ...principals.alice, service: 'hive', protection: 'auth-conf' } }]],
      ['HTTP with Basic', () => [httpServer, { ...httpClient, auth: user }]],
      [
        'HTTP with Negotiate',
        () => [
          { ...kerberos(), ...httpServer },
          { ...httpClient, auth: principals.alice },
        ],
      ],
    ])('answers a query over %s, through a restart', SLOW, async (_, setUp) => {
      const [settings, options] = setUp();
      const spark = await start(settings);
      const pool = { createTimeoutMs: 120_000, validateTimeoutMs: 120_000, acquireTimeoutMs: 120_000 };
      const service = await connect({ nodes: spark.address, session, callTimeoutMs: 120_000, pool, ...options });
      const run = (statement) => service.use(Hive, (client, handle) => query(client, handle, statement));
      const statement = "select id, if(id = 1, null, concat('é', id)) from range(25000)";
      const expected = Array.from({ length: 25_000 }, (_, id) => [BigInt(id), id === 1 ? null : `é${id}`]);
      expect(await run(statement)).toEqual(expected);
      await spark.restart();
      expect(await run(statement)).toEqual(expected);
      await expect(run('select nonsense')).rejects.toThrow('UNRESOLVED_COLUMN');
      const stranger = connect({ nodes: spark.address, session, ...options, auth: undefined });
      await expect(stranger).rejects.toThrow(/SASL|HTTP 401/);
    });

    it('runs the example', SLOW, async () => {
      const env = { ...process.env, HIVE_NODES: (await start({})).address };
      const args = ['examples/hive/main.js', "select 6 * 7, 'answer'"];
      const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: ROOT, env });
      expect(stdout).toBe("[ [ 42, 'answer' ] ]\n");
    });
  });
}

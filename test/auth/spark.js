// Starts Spark's Thrift server, a HiveServer2, from the installation that SPARK_HOME names.
// Over HTTP it binds every address, so it must be started in a network namespace.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { freePort, until } from '../support/loopback.js';
import { enterNamespace } from './namespace.js';

export const missing = process.env.SPARK_HOME ? undefined : 'SPARK_HOME does not name an installation of Spark 4';

const xml = (settings) => {
  const property = ([name, value]) => `<property><name>${name}</name><value>${value}</value></property>`;
  return `<configuration>${Object.entries(settings).map(property).join('')}</configuration>`;
};

/** `settings` go under `hive.server2.` in hive-site.xml. The files go in the KDC's folder. */
export async function startSpark(kdc, settings) {
  enterNamespace();
  const folder = mkdtempSync(join(kdc.folder, 'spark-'));
  const port = await freePort();
  const all = { 'thrift.port': port, 'thrift.http.port': port, 'enable.doAs': false, ...settings };
  const prefixed = Object.entries(all).map(([name, value]) => [`hive.server2.${name}`, value]);
  const hadoop = { 'hadoop.security.authentication': settings.authentication === 'KERBEROS' ? 'kerberos' : 'simple' };
  writeFileSync(join(folder, 'hive-site.xml'), xml(Object.fromEntries(prefixed)));
  writeFileSync(join(folder, 'core-site.xml'), xml(hadoop));
  writeFileSync(join(folder, 'hosts'), `127.0.0.1 127.0.0.1 localhost ${hostname()}\n`);
  const java = `-Djava.security.krb5.conf=${kdc.configFile} -Djdk.net.hosts.file=${folder}/hosts`;
  const main = 'org.apache.spark.sql.hive.thriftserver.HiveThriftServer2';
  const submit = [join(process.env.SPARK_HOME, 'bin/spark-submit'), '--class', main, '--master', 'local[1]'];
  const args = [...submit, '--driver-java-options', java, '--conf', 'spark.ui.enabled=false', 'spark-internal'];
  const env = { ...process.env, SPARK_CONF_DIR: folder, SPARK_LOCAL_IP: '127.0.0.1', SPARK_LOCAL_DIRS: folder };
  const isListening = () => {
    const listening = new RegExp(`:${port.toString(16).toUpperCase()} 0+:0000 0A`);
    return ['tcp', 'tcp6'].some((table) => listening.test(readFileSync(`/proc/thread-self/net/${table}`, 'utf8')));
  };
  let child;
  const server = {
    address: `127.0.0.1:${port}`,
    async restart() {
      await server.kill();
      const log = openSync(join(folder, 'log'), 'w');
      child = spawn('setpriv', ['--pdeathsig=KILL', 'bash', ...args], {
        cwd: folder,
        env,
        stdio: ['ignore', log, log],
      });
      await until(() => {
        if (child.exitCode !== null) throw new Error(readFileSync(join(folder, 'log'), 'utf8').slice(-3000));
        return isListening();
      }, 240_000);
    },
    async kill() {
      if (child?.kill('SIGKILL')) await once(child, 'exit');
    },
  };
  await server.restart();
  return server;
}

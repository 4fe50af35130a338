import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../support/script.js';

const JARS = join(ROOT, '.cache/libthrift-0.22.0');

export const missing = existsSync(JARS) ? undefined : "Thrift's Java library is not here (.ci/auth.sh fetches it)";

/** Makes the server's principals, and gives the flags that have Java use them. */
function kerberosFlags(kdc) {
  const { keytabFile } = kdc.add('lab/127.0.0.1');
  kdc.admin('ktadd', '-k', keytabFile, kdc.add('HTTP/127.0.0.1').principal);
  const login = `com.sun.security.auth.module.Krb5LoginModule required principal="*" keyTab="${keytabFile}"`;
  const file = join(kdc.folder, 'jaas.conf');
  writeFileSync(
    file,
    `com.sun.security.jgss.krb5.accept { ${login} useKeyTab=true storeKey=true isInitiator=false; };`,
  );
  return [
    `-Djava.security.krb5.conf=${kdc.configFile}`,
    `-Djava.security.auth.login.config=${file}`,
    '-Djavax.security.auth.useSubjectCredsOnly=false',
  ];
}

/** Starts SecureLab.java, which lists the modes. `nodes` has each mode's address. */
export async function startSecureLab(modes, kdc) {
  const flags = ['-cp', `${JARS}/*`, '-Dfile.encoding=UTF-8', '-Dsun.net.httpserver.nodelay=true'];
  const args = [...flags, ...(kdc ? kerberosFlags(kdc) : []), join(ROOT, 'test/auth/SecureLab.java'), ...modes];
  const child = spawn('java', args, { stdio: ['pipe', 'pipe', 'inherit'] });
  const exited = once(child, 'exit');
  const [printed] = await Promise.race([once(child.stdout, 'data'), exited]);
  if (!Buffer.isBuffer(printed)) throw new Error(`the Java server ended with ${printed}`);
  const ports = JSON.parse(printed);
  return {
    nodes: Object.fromEntries(modes.map((mode, index) => [mode, `127.0.0.1:${ports[index]}`])),
    async stop() {
      child.kill('SIGKILL');
      await exited;
    },
  };
}

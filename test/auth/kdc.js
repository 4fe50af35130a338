// A throwaway MIT KDC on loopback. This process and its children use it, and no ticket of the machine's.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { freePort, until } from '../support/loopback.js';

export const REALM = 'MILLPOND.TEST';

export const missing = existsSync('/usr/sbin/krb5kdc') ? undefined : 'there is no MIT KDC (.ci/auth.sh installs one)';

/** The KDC reads its own settings from krb5.conf too. Nothing in it leads to a name server. */
const configuration = (folder, port, clockSkewSeconds) => `
[libdefaults]
  default_realm = ${REALM}
  dns_lookup_kdc = false
  dns_lookup_realm = false
  dns_canonicalize_hostname = false
  qualify_shortname = ""
  rdns = false
  ignore_acceptor_hostname = true
  kdc_timesync = 0
  clockskew = ${clockSkewSeconds}
[realms]
  ${REALM} = {
    kdc = 127.0.0.1:${port}
    kdc_listen = 127.0.0.1:${port}
    kdc_tcp_listen = 127.0.0.1:${port}
    database_name = ${folder}/database
    key_stash_file = ${folder}/stash
  }
[logging]
  kdc = FILE:${folder}/log
`;

/** A ticket is honoured for `clockSkewSeconds` after it has expired. */
export async function startKdc({ clockSkewSeconds = 300 } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'millpond-kdc-'));
  const configFile = join(folder, 'krb5.conf');
  writeFileSync(configFile, configuration(folder, await freePort(), clockSkewSeconds));
  writeFileSync(join(folder, 'log'), '');
  Object.assign(process.env, {
    KRB5_CONFIG: configFile,
    KRB5_KDC_PROFILE: '/dev/null',
    KRB5CCNAME: `FILE:${folder}/cache`,
    KRB5_CLIENT_KTNAME: `FILE:${folder}/none`,
    KRB5RCACHEDIR: folder,
  });
  const run = (program, ...args) => execFileSync(program, args, { stdio: 'pipe' });
  const logged = (pattern) => readFileSync(join(folder, 'log'), 'utf8').match(new RegExp(pattern, 'g'))?.length ?? 0;
  run('/usr/sbin/kdb5_util', 'create', '-s', '-P', 'master password');
  let child;
  const kdc = {
    folder,
    configFile,
    admin: (...command) => run('/usr/sbin/kadmin.local', ...command),
    /** Adds a principal, and gives the `auth` option that logs in as it. `policy` holds options of kadmin's addprinc. */
    add(principal, ...policy) {
      const keytabFile = join(folder, `${principal.replace('/', '_')}.keytab`);
      kdc.admin('addprinc', '-randkey', ...policy, principal);
      kdc.admin('ktadd', '-k', keytabFile, principal);
      return { type: 'kerberos', principal, keytabFile };
    },
    /** Fills the process's ticket cache. */
    kinit: ({ principal, keytabFile }) => run('kinit', '-k', '-t', keytabFile, principal),
    kdestroy: () => run('kdestroy'),
    /** How many times its log matches. */
    logged,
    async restart() {
      await kdc.kill();
      const starts = logged('commencing operation');
      child = spawn('setpriv', ['--pdeathsig=KILL', '/usr/sbin/krb5kdc', '-n'], { stdio: 'ignore' });
      await until(() => logged('commencing operation') > starts);
    },
    async kill() {
      if (child?.kill('SIGKILL')) await once(child, 'exit');
    },
    freeze: () => void child.kill('SIGSTOP'),
    thaw: () => void child.kill('SIGCONT'),
    async stop() {
      await kdc.kill();
      rmSync(folder, { recursive: true });
    },
  };
  await kdc.restart();
  return kdc;
}

/** The flags that make Kudu's servers demand this KDC's tickets. Kudu's command line gets one, in the ticket cache. */
export function kuduFlags(kdc) {
  const kudu = kdc.add('kudu/127.0.0.1');
  kdc.kinit(kudu);
  return ['--rpc_authentication=required', `--keytab_file=${kudu.keytabFile}`, `--principal=${kudu.principal}`];
}

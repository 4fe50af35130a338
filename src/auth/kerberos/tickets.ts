import { randomUUID } from 'node:crypto';
import { access, constants, stat } from 'node:fs/promises';
import { LoginGuard } from '../login-guard.js';
import { authFailed } from '../mechanism.js';
import type { KerberosAuth } from '../options.js';
import { SecurityContext } from './context.js';
import { explain, failedFor, GssError } from './failures.js';
import { type FunctionName, type Handle, input, Library, type Output } from './library.js';
import { Thread } from './thread.js';

const INITIATE = 1;
const CONTINUE_NEEDED = 1;

/** What all logins with one principal and one version of a keytab share. */
interface Account {
  /** A ticket cache in memory, apart from the process's own. */
  cache: string;
  readonly guard: LoginGuard;
}

const newCache = (): string => `MEMORY:${randomUUID()}`;

/** Gets tickets, one at a time. The library caches them, and renews them from a keytab. */
class Tickets {
  readonly #library = new Library();
  readonly #thread = new Thread(this.#library);
  readonly #accounts = new Map<string, Account>();
  #last: Promise<unknown> = Promise.resolve();

  initiate(auth: KerberosAuth, service: string, host: string, signal: AbortSignal): Promise<SecurityContext> {
    const turn = this.#last.then(() => {
      signal.throwIfAborted();
      const start = (cache?: string): Promise<SecurityContext> => this.#start(auth, service, host, cache);
      return auth.keytabFile === undefined ? start() : this.#withKeytab(auth.principal, auth.keytabFile, start);
    });
    this.#last = turn.catch(() => {});
    return turn;
  }

  async #withKeytab(
    principal: string | undefined,
    keytabFile: string,
    start: (cache: string) => Promise<SecurityContext>,
  ): Promise<SecurityContext> {
    const key = JSON.stringify([principal, keytabFile, await versionOf(keytabFile)]);
    const account = this.#accounts.get(key) ?? { cache: newCache(), guard: new LoginGuard() };
    this.#accounts.set(key, account);
    const login = (): Promise<SecurityContext> =>
      start(account.cache).catch((error) => {
        if (!failedFor('expired', error)) throw error;
        // After a renewal fails, the library hides why, and tries no other for 30 s. An empty cache cures both.
        return start((account.cache = newCache()));
      });
    return account.guard.attempt(login, (error) => failedFor('key', error));
  }

  /** Credentials are acquired anew each time, because that is when the library renews a ticket. */
  async #start(auth: KerberosAuth, service: string, host: string, cache?: string): Promise<SecurityContext> {
    const library = this.#library;
    const [client, target, credentials]: [Handle, Handle, Handle] = [[null], [null], [null]];
    const server = `${service}/${host}`;
    const context = new SecurityContext(library, server, target);
    try {
      if (host.includes('@')) await this.#importName(server, 'GSS_KRB5_NT_PRINCIPAL_NAME', target);
      else await this.#importName(`${service}@${host}`, 'GSS_C_NT_HOSTBASED_SERVICE', target);
      if (auth.principal !== undefined) await this.#importName(auth.principal, 'GSS_KRB5_NT_PRINCIPAL_NAME', client);
      const entries = [
        { key: 'client_keytab', value: `FILE:${auth.keytabFile}` },
        { key: 'ccache', value: cache },
      ];
      const store = cache === undefined ? null : { count: entries.length, entries };
      // Left to choose, the library would try a wrong key once for each mechanism that it has.
      const mechanisms = library.constant('gss_mech_set_krb5');
      await this.#call('acquire_cred_from', client[0], 0, mechanisms, INITIATE, store, credentials, null, null);
      const token: Output = {};
      await this.#call('init_sec_context', ...context.stepArguments(credentials[0], undefined, token));
      context.firstToken = library.take(token);
      return context;
    } catch (error) {
      context.dispose();
      throw error instanceof GssError ? explain(error, auth, server) : error;
    } finally {
      library.call('release_name', client);
      library.call('release_cred', credentials);
    }
  }

  #importName(text: string, type: string, name: Handle): Promise<void> {
    return this.#call('import_name', input(new TextEncoder().encode(text)), this.#library.constant(type), name);
  }

  async #call(name: FunctionName, ...args: unknown[]): Promise<void> {
    const status = await this.#thread.call(name, ...args);
    if (status.major > CONTINUE_NEEDED) throw new GssError(status, await this.#thread.describe(status));
  }
}

/** The library would report a keytab that it cannot read as a missing ticket cache. */
async function versionOf(keytabFile: string): Promise<number> {
  try {
    await access(keytabFile, constants.R_OK);
    return (await stat(keytabFile)).mtimeMs;
  } catch (error) {
    // Node's message would show the path, which may be a keytab's contents put in the wrong place.
    throw authFailed(`the file that auth.keytabFile names cannot be read (${(error as NodeJS.ErrnoException).code})`);
  }
}

let shared: Tickets | undefined;

export function tickets(): Tickets {
  return (shared ??= new Tickets());
}

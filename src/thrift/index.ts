import { checkOptions } from '../base/options.js';
import { Driver } from '../driver/driver.js';
import { THRIFT_OPTIONS, type ThriftOptions, type ThriftSettings } from './options.js';
import { ThriftDriver } from './client.js';
import { moduleOf, type ThriftModule } from './define.js';
import { type LoadOptions, readSchema } from './idl/read.js';
import type { ThriftService } from './types.js';

export type { Auth, BearerAuth, KerberosAuth, PlainAuth } from '../auth/options.js';
export { defineThrift, type ServiceDefinition, type ThriftModule } from './define.js';
export type { LoadOptions } from './idl/read.js';
export type { ThriftOptions } from './options.js';
export type { SessionConnection, SessionHooks, SessionLease } from './session/types.js';
export type { Argument, ClientOptions, ThriftClient, ThriftService } from './types.js';

/** Opens a pool of connections to a Thrift service. Resolves once one of them works, or at once if `lazy`. */
export async function connectThrift<State = undefined>(options: ThriftOptions<State>): Promise<ThriftService<State>> {
  const settings = checkOptions<ThriftSettings>('connectThrift', THRIFT_OPTIONS, options);
  const service: ThriftService = await Driver.open(new ThriftDriver(settings), settings.lazy);
  return service as ThriftService<State>;
}

/** Reads a .thrift file. Gives its services, exceptions, enums and constants by name, and its includes' under `$includes`. */
export async function loadThrift(path: string | URL, options?: LoadOptions): Promise<ThriftModule> {
  return moduleOf(await readSchema(path, options));
}

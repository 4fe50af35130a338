import { checkOptions } from '../base/options.js';
import { Driver } from '../driver/driver.js';
import { THRIFT_OPTIONS, type ThriftOptions, type ThriftSettings } from './options.js';
import { ThriftDriver } from './client.js';
import type { ThriftService } from './types.js';

export type { ThriftOptions } from './options.js';
export type { Argument, ClientOptions, ThriftClient, ThriftService } from './types.js';

/** Opens a pool of connections to a Thrift service. Resolves once one of them works, or at once if `lazy`. */
export async function connectThrift(options: ThriftOptions): Promise<ThriftService> {
  const settings = checkOptions<ThriftSettings>('connectThrift', THRIFT_OPTIONS, options);
  return Driver.open(new ThriftDriver(settings), settings.lazy);
}

// The system's GSSAPI library (RFC 2744), called through koffi.
import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import type * as Koffi from 'koffi';
import { messageOf } from '../../base/errors.js';
import { authFailed } from '../mechanism.js';

const FILE = 'libgssapi_krb5.so.2';

/** koffi's type names are shared by all who use it, a second copy of this module included. */
const suffix = randomBytes(4).toString('hex');
const [BUFFER, ENTRY, STORE] = [`buffer_${suffix}`, `entry_${suffix}`, `store_${suffix}`];

const STRUCTS: Record<string, Record<string, string>> = {
  [BUFFER]: { length: 'size_t', value: 'void *' },
  [ENTRY]: { key: 'str', value: 'str' },
  [STORE]: { count: 'uint32_t', entries: `${ENTRY} *` },
};

/** Each returns a major status, and takes the place for a minor one before these parameters. */
const PARAMETERS = {
  import_name: `${BUFFER} *text, void *type, _Out_ void **name`,
  acquire_cred_from: `void *name, uint32_t seconds, void *mechanisms, int usage, ${STORE} *store,
    _Out_ void **credentials, void *actualMechanisms, void *actualSeconds`,
  init_sec_context: `void *credentials, _Inout_ void **context, void *target, void *mechanism, uint32_t flags,
    uint32_t seconds, void *bindings, ${BUFFER} *input, void *actualMechanism, _Out_ ${BUFFER} *output,
    void *actualFlags, void *actualSeconds`,
  wrap: `void *context, int encrypt, uint32_t qop, ${BUFFER} *message, void *encrypted, _Out_ ${BUFFER} *token`,
  unwrap: `void *context, ${BUFFER} *token, _Out_ ${BUFFER} *message, _Out_ int *encrypted, void *qop`,
  wrap_size_limit: 'void *context, int encrypt, uint32_t qop, uint32_t tokenBytes, _Out_ uint32_t *messageBytes',
  display_status: `uint32_t status, int type, void *mechanism, _Inout_ uint32_t *more, _Out_ ${BUFFER} *text`,
  release_buffer: `${BUFFER} *buffer`,
  release_name: '_Inout_ void **name',
  release_cred: '_Inout_ void **credentials',
  delete_sec_context: '_Inout_ void **context, void *token',
};

export type FunctionName = keyof typeof PARAMETERS;

const PROTOTYPES = Object.entries(PARAMETERS).map(
  ([name, parameters]) => [name, `uint32_t gss_${name}(_Out_ uint32_t *minor, ${parameters})`] as const,
);

/** A place for the library to put a pointer. */
export type Handle = [bigint | null];

/** Memory that the library has filled, and that `take` frees. */
export interface Output {
  length?: number;
  value?: bigint;
}

export interface Status {
  readonly major: number;
  /** Kerberos's own error code. */
  readonly minor: number;
}

/** The arguments of `display_status`, but for its output. The minor status says more, where there is one. */
export function statusArguments({ major, minor }: Status): unknown[] {
  return minor === 0 ? [major, 1, null, [0]] : [minor, 2, null, [0]];
}

export function input(bytes: Uint8Array): object {
  return { length: bytes.length, value: bytes };
}

/** The library on this thread, for calls that never wait. */
export class Library {
  /** What another thread needs to load it too. */
  readonly declarations: object;
  readonly #koffi: typeof Koffi;
  readonly #library: ReturnType<typeof Koffi.load>;
  readonly #functions: Record<FunctionName, (...args: unknown[]) => number>;

  constructor() {
    let koffiPath: string;
    try {
      // Not an import, which a bundler would follow into native code. A CommonJS bundle has no import.meta.
      const require = createRequire(import.meta.url ?? __filename);
      koffiPath = require.resolve('koffi');
      this.#koffi = require(koffiPath);
    } catch (cause) {
      throw authFailed('Kerberos needs the package koffi, which cannot be loaded; run `npm install koffi`', cause);
    }
    try {
      this.#library = this.#koffi.load(FILE);
    } catch (cause) {
      const cure = 'install libgssapi-krb5-2 (Debian, Ubuntu) or krb5-libs (Red Hat, Alpine)';
      throw authFailed(`Kerberos needs MIT's ${FILE}, which cannot be loaded; ${cure} (${messageOf(cause)})`, cause);
    }
    for (const [name, members] of Object.entries(STRUCTS)) this.#koffi.struct(name, members);
    const functions = PROTOTYPES.map(([name, prototype]) => [name, this.#library.func(prototype)]);
    this.#functions = Object.fromEntries(functions);
    this.declarations = { koffiPath, file: FILE, structs: STRUCTS, prototypes: PROTOTYPES };
  }

  call(name: FunctionName, ...args: unknown[]): Status {
    const minor: [number] = [0];
    return { major: this.#functions[name](minor, ...args), minor: minor[0] };
  }

  /** The value of a pointer that the library exports, such as an object identifier. */
  constant(name: string): bigint {
    return this.#koffi.decode(this.#library.symbol(name), 'void *');
  }

  take(output: Output): Buffer {
    const bytes = Buffer.allocUnsafe(output.length ?? 0);
    if (bytes.length > 0) bytes.set(new Uint8Array(this.#koffi.view(output.value, bytes.length)));
    this.call('release_buffer', output);
    return bytes;
  }

  describe(status: Status): string {
    const text: Output = {};
    this.call('display_status', ...statusArguments(status), text);
    return this.take(text).toString();
  }
}

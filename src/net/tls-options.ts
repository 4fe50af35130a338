import type { ConnectionOptions } from 'node:tls';
import type { Spec, Table } from '../base/spec.js';

/** Node's TLS options, plus files that are read anew for each connection, so that renewed certificates are picked up. */
export interface TlsOptions extends ConnectionOptions {
  caFile?: string;
  certFile?: string;
  keyFile?: string;
}

const VERSIONS = ['TLSv1', 'TLSv1.1', 'TLSv1.2', 'TLSv1.3'];

function fromNode(kind: 'string' | 'boolean' | 'function' | 'any', keys: string[]): Table {
  return Object.fromEntries(keys.map((key) => [key, { kind, help: `Node's TLS option ${key}` }]));
}

export const TLS: Spec = {
  kind: 'object',
  orBoolean: true,
  help: 'true, or TLS settings',
  fields: {
    caFile: { kind: 'path', help: 'PEM file of the authorities to trust' },
    certFile: { kind: 'path', help: "PEM file of the client's certificate" },
    keyFile: { kind: 'path', help: "PEM file of the client's private key" },
    minVersion: { kind: 'choice', choices: VERSIONS, help: 'Oldest TLS version to accept' },
    maxVersion: { kind: 'choice', choices: VERSIONS, help: 'Newest TLS version to accept' },
    minDHSize: { kind: 'integer', min: 1, help: "Node's TLS option minDHSize" },
    secureOptions: { kind: 'integer', min: 0, max: Number.MAX_SAFE_INTEGER, help: "Node's TLS option secureOptions" },
    ...fromNode('string', ['servername', 'passphrase', 'ciphers', 'ecdhCurve', 'sigalgs', 'secureProtocol']),
    ...fromNode('boolean', ['rejectUnauthorized', 'allowPartialTrustChain', 'enableTrace']),
    ...fromNode('function', ['checkServerIdentity', 'pskCallback']),
    ...fromNode('any', ['ca', 'cert', 'key', 'pfx', 'crl', 'secureContext', 'session', 'ALPNProtocols']),
  },
};

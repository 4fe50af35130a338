// What the Thrift compiler, g++ and openssl make for the tests. Each product is cached under a hash of its sources.
import { execFile, spawnSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync, mkdirSync, mkdtempSync, readFileSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';

const run = promisify(execFile);
export const here = (path) => fileURLToPath(new URL(path, import.meta.url));
const CACHE = here('../../node_modules/.cache/millpond');
const works = (command, ...args) => spawnSync(command, args).status === 0;

export const PYTHON = '/usr/bin/python3';
/** The system's compiler, which matches its Python and C++ runtimes, and a newer one. */
export const COMPILERS = { system: 'thrift', newer: process.env.THRIFT_NEWER_COMPILER };

/** Why 'node', 'python', 'cpp', 'compiler', 'newerCompiler' or 'openssl' cannot be used, or undefined if it can. */
export function missing(what) {
  if (what === 'node') return undefined;
  if (what === 'openssl') return works('openssl', 'version') ? undefined : 'needs openssl';
  if (what === 'newerCompiler') {
    return COMPILERS.newer ? undefined : 'needs THRIFT_NEWER_COMPILER, the path of a Thrift compiler of 0.22 or later';
  }
  if (!works(COMPILERS.system, '--version')) return 'needs thrift-compiler';
  if (what === 'python' && !works(PYTHON, '-c', 'import thrift')) return 'needs python3-thrift';
  const headers = ['thrift/Thrift.h', 'event.h', 'boost/version.hpp', 'openssl/ssl.h'];
  if (what === 'cpp' && !(works('g++', '--version') && headers.every((name) => existsSync(`/usr/include/${name}`)))) {
    return 'needs g++, libthrift-dev, libevent-dev, libboost-dev and libssl-dev';
  }
  return undefined;
}

/** Gives the folder that `make` fills. It appears whole or not at all, so test files may race for it. */
async function cached(label, inputs, make) {
  const folder = join(CACHE, `${label}-${createHash('sha256').update(inputs.join()).digest('hex').slice(0, 12)}`);
  if (existsSync(folder)) return folder;
  mkdirSync(CACHE, { recursive: true });
  const draft = mkdtempSync(`${folder}-`);
  try {
    await make(draft);
    if (!existsSync(folder)) renameSync(draft, folder);
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
  return folder;
}

/** Compiles a file, by default one of idl/, with a generator such as 'js:node,es6', and gives the folder of its output. */
export function generate(generator, { compiler = COMPILERS.system, idl = 'lab.thrift' } = {}) {
  const source = resolve(here('idl'), idl);
  return cached('gen', [generator, compiler, readFileSync(source)], async (folder) => {
    await run(compiler, ['-r', '-out', folder, '--gen', generator, source]);
    writeFileSync(join(folder, 'package.json'), '{ "type": "commonjs" }');
  });
}

/** The path of the C++ server. Its first build takes about half a minute. */
export async function cppServer() {
  const [source, generated] = [here('servers/server.cpp'), await generate('cpp:no_skeleton')];
  const libraries = ['-lthrift', '-lthriftnb', '-levent', '-lssl', '-lcrypto', '-pthread'];
  const folder = await cached('cpp', [generated, readFileSync(source)], (draft) =>
    run('g++', ['-O2', '-std=c++17', `-I${generated}`, source, '-o', join(draft, 'server'), ...libraries]),
  );
  return join(folder, 'server');
}

/** A self-signed certificate for localhost and 127.0.0.1. Different names give different keys. */
export async function certificate(name = 'lab') {
  const files = (folder) => ({ certFile: join(folder, 'cert.pem'), keyFile: join(folder, 'key.pem') });
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 3650'.split(' ');
  const subject = ['-subj', `/CN=${name}`, '-addext', 'subjectAltName=DNS:localhost,IP:127.0.0.1'];
  return files(
    await cached('tls', [name], (draft) =>
      run('openssl', [...request, ...subject, '-out', files(draft).certFile, '-keyout', files(draft).keyFile]),
    ),
  );
}

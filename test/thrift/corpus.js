// Real .thrift files, which .ci/idl.sh fetches.
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { here } from './toolchain.js';

const FOLDER = process.env.THRIFT_IDLS ?? here('../../.cache/thrift-idls');

export const inCorpus = (path) => join(FOLDER, path);
export const missingCorpus = existsSync(inCorpus('complete')) ? undefined : 'needs the files that .ci/idl.sh fetches';

/** Each with its service, and the Python module that Apache's compiler makes of that. */
export const CORPUS = [
  ['apache/test/ThriftTest.thrift', 'ThriftTest', 'ThriftTest'],
  ['apache/tutorial/tutorial.thrift', 'Calculator', 'tutorial'],
  ['impala/thrift/TCLIService.thrift', 'TCLIService', 'impala._thrift_gen.TCLIService'],
  ['impala/thrift/hive_metastore.thrift', 'ThriftHiveMetastore', 'impala._thrift_gen.hive_metastore'],
  ['happybase/Hbase.thrift', 'Hbase', 'hbase'],
].map(([path, service, namespace]) => ({ path: inCorpus(path), service, module: `${namespace}.${service}` }));

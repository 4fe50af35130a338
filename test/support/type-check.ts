import { execFile } from 'node:child_process';
import { mkdirSync, symlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { scratchFolder } from './common.js';
import { ROOT } from './script.js';

/** A user's project, with the built package installed. */
export function newProject() {
  const project = scratchFolder();
  mkdirSync(join(project, 'node_modules'));
  symlinkSync(ROOT, join(project, 'node_modules/millpond'));
  symlinkSync(join(ROOT, 'node_modules/@types'), join(project, 'node_modules/@types'));
  writeFileSync(join(project, 'package.json'), '{ "type": "module" }');
  return project;
}

/** What TypeScript has to say of a project's files. */
export function complaintsOf(project, files, options = {}) {
  const strict = { strict: true, noUncheckedIndexedAccess: true, skipLibCheck: true, noEmit: true };
  const compilerOptions = { ...strict, ...options, module: 'nodenext', types: ['node'] };
  writeFileSync(join(project, 'tsconfig.json'), JSON.stringify({ compilerOptions, files }));
  return promisify(execFile)(join(ROOT, 'node_modules/.bin/tsc'), ['-p', project]).then(
    ({ stdout }) => stdout,
    (error) => error.stdout || error.message,
  );
}

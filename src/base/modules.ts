import { resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

/** What tells a module's path from a name. */
export const MODULE_PATH = /^(\.{0,2}[\\/]|file:)|\.[cm]?[jt]s$/;

/** The URL of a module that is named by a path, relative to `folder`, or by a `file:` URL. */
function moduleUrl(file: string, folder: string): string {
  return file.startsWith('file:') ? file : pathToFileURL(resolve(folder, file)).href;
}

/** The default export of a user's module. */
export async function importDefault(file: string, folder: string): Promise<unknown> {
  const { default: exported } = await import(moduleUrl(file, folder));
  // CommonJS that a compiler made of `export default` has it one level down.
  return exported?.__esModule ? exported.default : exported;
}

// npm run bench [-- SUITE [PATTERN]]: every suite, or one, or only its cases whose title matches.
import { existsSync, readdirSync } from 'node:fs';
import { availableParallelism, cpus } from 'node:os';

const suiteUrl = (name) => new URL(`${name}/suite.js`, import.meta.url);
const known = readdirSync(new URL('.', import.meta.url)).filter((name) => existsSync(suiteUrl(name)));
const wanted = process.argv[2];
if (wanted !== undefined && !known.includes(wanted)) throw new Error(`the suites are: ${known.join(', ')}`);

console.log(`Node ${process.version}, ${availableParallelism()} cores, ${cpus()[0].model}`);
for (const name of wanted === undefined ? known : [wanted]) {
  console.log(`\n## ${name}\n`);
  await (await import(suiteUrl(name))).default();
}

// The stores' writes behind a delaying proxy, beside their peers. The contenders and their work are those of the stores'
// own suites. The proxy runs in this process, on the cores that the server and the clients use.
import griddb from './griddb.js';
import kudu from './kudu.js';

export default async function suite() {
  await kudu();
  console.log();
  await griddb();
}

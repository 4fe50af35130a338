// Tests that start a process of their own run the built package, so every run builds it first.
import { execFileSync } from 'node:child_process';
import { ROOT } from './script.js';

const build = () => void execFileSync(process.execPath, ['scripts/build.js'], { cwd: ROOT, stdio: 'inherit' });

export default function setup(project) {
  build();
  project.onTestsRerun(build);
}

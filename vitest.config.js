import { fileURLToPath } from 'node:url';
import { defineConfig } from 'vitest/config';
import { livePage } from './scripts/live-page.js';

const src = fileURLToPath(new URL('src', import.meta.url));

export default defineConfig({
  plugins: [livePage()],
  // Helpers that the soak and the benchmarks share import the build. Within a test they get the source, as the test does.
  resolve: {
    alias: [
      { find: /^millpond(\/[a-z]+)?$/, replacement: `${src}$1/index.ts` },
      { find: /^(?:\.\.\/)+build\/(.+)\.js$/, replacement: `${src}/$1.ts` },
    ],
  },
  test: {
    include: ['test/**/*.test.ts'],
    globalSetup: 'test/support/build.js',
    testTimeout: 30_000,
    hookTimeout: 120_000,
  },
});

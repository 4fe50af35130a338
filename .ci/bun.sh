# Bun, from its makers' package, for the test that the drivers run on it.
npm install --silent --no-save --prefix .cache/bun @oven/bun-linux-x64-baseline@1.3
export BUN="$PWD/.cache/bun/node_modules/@oven/bun-linux-x64-baseline/bin/bun"

#!/usr/bin/env node
// CommonJS, so that `send` never starts the ES module loader: see rolldown.config.js.
const { existsSync, statSync } = require("node:fs");
const { dirname } = require("node:path");

const root = dirname(__dirname);
const args = process.argv.slice(2);
const madeAt = (path) => statSync(`${root}/dist/${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const sends = args[args[0] === "--socket" ? 2 : 0] === "send";

// After a bare `tsc` the packed copy is out of date.
if (sends && madeAt("src/packed-send/main.cjs") > madeAt(".tsbuildinfo")) {
  require("../dist/src/packed-send/main.cjs").main(args);
} else if (existsSync(`${root}/dist/src/cli/main.js`)) {
  import("../dist/src/cli/main.js").then(({ main }) => main(args));
} else {
  console.error(`rdma-chat: This copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
}

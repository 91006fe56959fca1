#!/usr/bin/env node
// This file is CommonJS so that `send` never starts the ES module loader. See rolldown.config.js.
const { existsSync, statSync } = require("node:fs");
const { dirname } = require("node:path");

const root = dirname(__dirname);
const args = process.argv.slice(2);
const modifiedAt = (path) => statSync(`${root}/dist/${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isSend = args[args[0] === "--socket" ? 2 : 0] === "send";

// Running `tsc` alone leaves the packed copies out of date, and then they must not be used.
const isCurrent = (path) => modifiedAt(path) > modifiedAt(".tsbuildinfo");

if (isSend && isCurrent("src/packed-send/main.cjs")) {
  require("../dist/src/packed-send/main.cjs").main(args);
} else if (existsSync(`${root}/dist/src/cli/main.js`)) {
  const folder = isCurrent("src/packed-cli/main.js") ? "packed-cli" : "cli";
  import(`../dist/src/${folder}/main.js`).then(({ main }) => main(args));
} else {
  console.error(`rdma-chat: This copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
}

#!/usr/bin/env node
const { existsSync, statSync } = require("node:fs");
const { dirname } = require("node:path");

const root = dirname(__dirname);
if (!existsSync(`${root}/dist/src/daemon/main.js`)) {
  console.error(`rdma-chatd: This copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
}

// Running `tsc` alone leaves the packed copy out of date, and then it must not be used. See rolldown.config.js.
const modifiedAt = (path) => statSync(`${root}/dist/${path}`, { throwIfNoEntry: false })?.mtimeMs ?? 0;
const isCurrent = modifiedAt("src/packed-daemon/main.js") > modifiedAt(".tsbuildinfo");
import(`../dist/src/${isCurrent ? "packed-daemon" : "daemon"}/main.js`);

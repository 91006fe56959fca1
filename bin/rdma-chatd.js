#!/usr/bin/env node
const { existsSync } = require("node:fs");
const { dirname } = require("node:path");

const root = dirname(__dirname);
if (!existsSync(`${root}/dist/src/daemon/main.js`)) {
  console.error(`rdma-chatd: This copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
}
import("../dist/src/daemon/main.js");

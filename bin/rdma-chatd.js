#!/usr/bin/env node
import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

const main = new URL("../dist/src/daemon/main.js", import.meta.url);
if (!existsSync(main)) {
  const root = fileURLToPath(new URL("..", import.meta.url));
  console.error(`rdma-chatd: This copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
}
await import(main.href);

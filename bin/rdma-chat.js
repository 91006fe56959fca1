#!/usr/bin/env node
const { main } = await import("../dist/src/cli/main.js").catch((error) => {
  if (error.code !== "ERR_MODULE_NOT_FOUND") throw error;
  const root = decodeURIComponent(new URL("..", import.meta.url).pathname);
  console.error(`rdma-chat: this copy is not built yet. Run: npm run setup --prefix '${root}'`);
  process.exit(1);
});
await main(process.argv.slice(2));

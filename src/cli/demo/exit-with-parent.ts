import { rmSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

// Preloaded into each of the demo's daemons. Their stdin is a pipe from the demo, so they end with it
// and take the folder along, even after a kill -9.

const folder = process.env.RDMA_CHAT_DEMO_FOLDER;
if (isMainThread && folder) {
  process.stdin.resume().on("close", () => {
    try {
      rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
    } finally {
      process.kill(process.pid, "SIGKILL");
    }
  });
  process.stdin.unref();
}

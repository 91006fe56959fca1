import { rmSync } from "node:fs";
import { isMainThread } from "node:worker_threads";

// This is preloaded into each of the demo's daemons. Their stdin is a pipe from the demo, so even after a
// kill -9 they notice that it has gone, remove the temporary folder and exit.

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

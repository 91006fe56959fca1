import { setTimeout as sleep } from "node:timers/promises";
import type { Db } from "../database/schema.js";
import { WorkerQueue } from "../workers/worker-queue.js";
import { checkPart, databaseBytes } from "./integrity.js";
import type { IntegrityTasks } from "./integrity-worker.js";

/** A database of this size is checked in less time than it takes to start a worker. */
const smallBytes = 8 * 1024 * 1024;

/** Reads the store once in the background, so that damage is reported before a user or a peer runs into it. */
export async function checkStore(db: Db, stopped: AbortSignal): Promise<void> {
  if (databaseBytes(db) <= smallBytes) return void checkPart(db, 0);
  const worker = new WorkerQueue<IntegrityTasks>(new URL("./integrity-worker.js", import.meta.url), db.name);
  stopped.addEventListener("abort", () => worker.close());
  try {
    for (let part: number | null = 0; part !== null; ) {
      const began = performance.now();
      part = await worker.run(":check", "check", part);
      // The pause leaves most of the disk and the processor to the node's real work.
      await sleep(4 * (performance.now() - began), null, { ref: false });
    }
  } finally {
    worker.close();
  }
}

import { constants, setPriority } from "node:os";
import { workerData } from "node:worker_threads";
import { serveTasks } from "../workers/serve-tasks.js";
import { SearchTasks } from "./search-tasks.js";

try {
  // On Linux this lowers only this thread's priority, so that delivering messages comes first.
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
} catch {
  // The priority is lower than that already.
}

serveTasks(new SearchTasks(workerData as string));

import { workerData as released } from "node:worker_threads";
import { serveTasks } from "../../dist/src/daemon/store/workers/serve-tasks.js";

serveTasks({
  *slow() {
    while (Atomics.load(released, 0) === 0) yield;
    return "slow";
  },
  quick: () => "quick",
  close() {},
});

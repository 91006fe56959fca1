import { constants, setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { codeOf, messageOf } from "../../../errors.js";
import { type TaskName, WorkerTasks } from "./worker-tasks.js";

export type WorkerRequest = { name: TaskName; input: unknown } | "close";
export type WorkerReply = { output: unknown } | { error: string; code: string | undefined };

try {
  // On Linux this lowers only this thread's priority, so that delivering messages comes first.
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
} catch {
  // The priority is lower than that already.
}

const tasks = new WorkerTasks(workerData as string);

function run(name: TaskName, input: unknown): WorkerReply {
  try {
    return { output: tasks[name](input as never) };
  } catch (error) {
    return { error: messageOf(error), code: codeOf(error) };
  }
}

parentPort?.on("message", (request: WorkerRequest) => {
  if (request === "close") {
    tasks.close();
    parentPort?.close();
  } else parentPort?.postMessage(run(request.name, request.input));
});

import { constants, setPriority } from "node:os";
import { parentPort, workerData } from "node:worker_threads";
import { codeOf, messageOf } from "../../../errors.js";
import { type JobName, Jobs } from "./worker-tasks.js";

export type Request = { name: JobName; input: unknown } | "close";
export type Reply = { output: unknown } | { error: string; code: string | undefined };

try {
  // On Linux this is the calling thread's priority alone: delivery goes first.
  setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
} catch {
  // It is lower already.
}

const jobs = new Jobs(workerData as string);

function run(name: JobName, input: unknown): Reply {
  try {
    return { output: jobs[name](input as never) };
  } catch (error) {
    return { error: messageOf(error), code: codeOf(error) };
  }
}

parentPort?.on("message", (request: Request) => {
  if (request === "close") {
    jobs.close();
    parentPort?.close();
  } else parentPort?.postMessage(run(request.name, request.input));
});

import { parentPort } from "node:worker_threads";
import { codeOf, messageOf } from "../../../errors.js";

export type WorkerRequest = { name: string; input: unknown } | "close";
export type WorkerReply = { output: unknown } | { error: string; code: string | undefined };

/** Runs in a worker thread, and answers its `WorkerQueue` by calling the methods of `tasks`. */
export function serveTasks(tasks: { close(): void }): void {
  const run = (name: string, input: unknown): WorkerReply => {
    try {
      return { output: Reflect.apply(Reflect.get(tasks, name), tasks, [input]) };
    } catch (error) {
      return { error: messageOf(error), code: codeOf(error) };
    }
  };
  parentPort?.on("message", (request: WorkerRequest) => {
    if (request === "close") {
      tasks.close();
      parentPort?.close();
    } else parentPort?.postMessage(run(request.name, request.input));
  });
}

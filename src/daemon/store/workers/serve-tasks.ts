import { constants, setPriority } from "node:os";
import { isGeneratorObject } from "node:util/types";
import { parentPort } from "node:worker_threads";
import { codeOf, messageOf } from "../../../errors.js";

/** Work that yields wherever it may be paused. It must not yield inside a transaction. */
export type Steps<Result = void> = Generator<void, Result, void>;

/** A request that names a paused task continues it. */
export type WorkerRequest = { id: number; name: string; input: unknown } | "close";
export type WorkerReply = { output: unknown } | { error: string; code: string | undefined } | "paused";

/** A task that returns `Steps` is paused after this long, so that others get their turn. */
const turnMs = 10;

/** Runs steps for one turn. Returns undefined if there are more. */
export function takeTurn<Result>(steps: Iterator<unknown, Result>): { output: Result } | undefined {
  const deadline = performance.now() + turnMs;
  do {
    const step = steps.next();
    if (step.done) return { output: step.value };
  } while (performance.now() < deadline);
  return undefined;
}

/** Runs in a worker thread, and answers its `WorkerQueue` by calling the methods of `tasks`. */
export function serveTasks(tasks: { close(): void }): void {
  const paused = new Map<number, Generator>();
  const run = (id: number, name: string, input: unknown): WorkerReply => {
    try {
      const work: unknown = paused.get(id) ?? Reflect.apply(Reflect.get(tasks, name), tasks, [input]);
      paused.delete(id);
      if (!isGeneratorObject(work)) return { output: work };
      const finished = takeTurn(work);
      if (finished) return finished;
      paused.set(id, work);
      return "paused";
    } catch (error) {
      return { error: messageOf(error), code: codeOf(error) };
    }
  };
  parentPort?.on("message", (request: WorkerRequest) => {
    if (request === "close") {
      tasks.close();
      parentPort?.close();
    } else parentPort?.postMessage(run(request.id, request.name, request.input));
  });
}

/** On Linux this lowers only the calling thread's priority, so that delivering messages comes first. */
export function lowerPriority(): void {
  try {
    setPriority(constants.priority.PRIORITY_BELOW_NORMAL);
  } catch {
    // The priority is lower than that already.
  }
}

/** Runs all the steps at once. */
export function complete<Result>(steps: Steps<Result>): Result {
  for (;;) {
    const step = steps.next();
    if (step.done) return step.value;
  }
}

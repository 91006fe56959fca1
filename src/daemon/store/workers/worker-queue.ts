import { Worker } from "node:worker_threads";
import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Steps, WorkerReply, WorkerRequest } from "./serve-tasks.js";

export type TaskInput<Task> = Task extends (input: infer Input) => unknown ? Input : never;
export type TaskOutput<Task> = Task extends (input: never) => infer Output
  ? Output extends Steps<infer Result>
    ? Result
    : Output
  : never;

interface QueuedTask {
  id: number;
  owner: string;
  name: string;
  input: unknown;
  resolve(output: never): void;
  reject(error: Error): void;
}

/** A worker uses megabytes of memory, so an idle daemon stops it after this long. */
const idleMs = 20_000;
/** A paused task holds memory in the worker, so only this many of an owner's tasks are under way at once. */
const startedPerOwner = 4;

/**
 * Runs tasks in a worker thread that exists only while there is work. Owners take turns, and a long task is paused
 * between its steps, so a quick task never waits for a slow one to finish.
 */
export class WorkerQueue<Tasks> {
  readonly #queues = new Map<string, QueuedTask[]>();
  #running: QueuedTask | null = null;
  #worker: Worker | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #closed = false;
  #lastId = 0;

  /** `script` is a module that calls `serveTasks`, and it gets `workerData`. */
  constructor(
    private readonly script: URL,
    private readonly workerData: unknown,
  ) {}

  get hasWorker(): boolean {
    return this.#worker !== null;
  }

  run<N extends keyof Tasks & string>(
    owner: string,
    name: N,
    input: TaskInput<Tasks[N]>,
  ): Promise<TaskOutput<Tasks[N]>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new ChatError("no_daemon", "The daemon is stopping.");
      const queue = this.#queues.get(owner) ?? [];
      if (queue.length >= limits.queriesPerUser) {
        throw new ChatError(
          "limit",
          `You have ${limits.queriesPerUser} queries waiting, which is the limit. Try again when some have finished.`,
        );
      }
      queue.push({ id: ++this.#lastId, owner, name, input, resolve, reject });
      this.#queues.set(owner, queue);
      this.#next();
    });
  }

  /** This does not wait for the running task, which is safe because a task writes only in transactions. */
  close(): void {
    this.#closed = true;
    this.#queues.clear();
    this.#stopWorker();
  }

  #next(): void {
    if (this.#running || this.#closed) return;
    clearTimeout(this.#idleTimer);
    const task = this.#queues.values().next().value?.shift();
    if (!task) {
      this.#idleTimer = setTimeout(() => this.#stopWorker(), idleMs).unref();
      return;
    }
    this.#running = task;
    this.#worker ??= this.#start();
    this.#worker.postMessage({ id: task.id, name: task.name, input: task.input } satisfies WorkerRequest);
  }

  #start(): Worker {
    const worker = new Worker(this.script, {
      workerData: this.workerData,
      // With a lower ceiling, V8 also lets less garbage pile up.
      resourceLimits: { maxYoungGenerationSizeMb: 4, maxOldGenerationSizeMb: 256 },
    });
    worker.on("message", (reply: WorkerReply) => this.#finish(reply));
    worker.on("error", (error) => {
      if (this.#worker !== worker) return;
      this.#worker = null;
      this.#finish({ error: error.message, code: undefined });
    });
    return worker;
  }

  #finish(reply: WorkerReply): void {
    const task = this.#running;
    this.#running = null;
    if (this.#closed || !task) return;
    const queue = this.#queues.get(task.owner) ?? [];
    if (reply === "paused") queue.splice(startedPerOwner - 1, 0, task);
    else if ("error" in reply) task.reject(Object.assign(new Error(reply.error), { code: reply.code }));
    else task.resolve(reply.output as never);
    // The owner goes to the back of the line.
    this.#queues.delete(task.owner);
    if (queue.length > 0) this.#queues.set(task.owner, queue);
    this.#next();
  }

  #stopWorker(): void {
    clearTimeout(this.#idleTimer);
    this.#worker?.postMessage("close" satisfies WorkerRequest);
    this.#worker?.unref();
    this.#worker = null;
  }
}

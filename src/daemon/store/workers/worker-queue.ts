import { Worker } from "node:worker_threads";
import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { WorkerReply, WorkerRequest } from "./serve-tasks.js";

export type TaskInput<Task> = Task extends (input: infer Input) => unknown ? Input : never;
export type TaskOutput<Task> = Task extends (input: never) => infer Output ? Output : never;

interface QueuedTask {
  name: string;
  input: unknown;
  resolve(output: never): void;
  reject(error: Error): void;
}

/** A worker uses megabytes of memory, so an idle daemon stops it after this long. */
const idleMs = 20_000;

/** Runs tasks in a worker thread that exists only while there is work. Owners take turns, so nobody is starved. */
export class WorkerQueue<Tasks> {
  readonly #queues = new Map<string, QueuedTask[]>();
  #running: QueuedTask | null = null;
  #worker: Worker | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #closed = false;

  /** `script` is a module that calls `serveTasks`, and it gets `workerData`. */
  constructor(
    private readonly script: URL,
    private readonly workerData: unknown,
  ) {}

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
      queue.push({ name, input, resolve, reject });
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
    const [owner, queue] = this.#queues.entries().next().value ?? [];
    const task = queue?.shift();
    if (owner === undefined || !queue || !task) {
      this.#idleTimer = setTimeout(() => this.#stopWorker(), idleMs).unref();
      return;
    }
    this.#queues.delete(owner);
    if (queue.length > 0) this.#queues.set(owner, queue);
    this.#running = task;
    this.#worker ??= this.#start();
    this.#worker.postMessage({ name: task.name, input: task.input } satisfies WorkerRequest);
  }

  #start(): Worker {
    const worker = new Worker(this.script, {
      workerData: this.workerData,
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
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
    if (this.#closed) return;
    if ("error" in reply) task?.reject(Object.assign(new Error(reply.error), { code: reply.code }));
    else task?.resolve(reply.output as never);
    this.#next();
  }

  #stopWorker(): void {
    clearTimeout(this.#idleTimer);
    this.#worker?.postMessage("close" satisfies WorkerRequest);
    this.#worker?.unref();
    this.#worker = null;
  }
}

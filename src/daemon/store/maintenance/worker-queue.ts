import { Worker } from "node:worker_threads";
import { ChatError } from "../../../errors.js";
import { limits } from "../../../limits.js";
import type { Reply, Request } from "./worker.js";
import type { JobInput, JobName, JobOutput } from "./worker-tasks.js";

interface Job {
  name: JobName;
  input: unknown;
  resolve(output: never): void;
  reject(error: Error): void;
}

/** A worker holds megabytes, which an idle daemon should not. */
const idleMs = 20_000;

/** Runs jobs in a worker that exists only while there is work. Owners take turns, so none starves another. */
export class Background {
  readonly #queues = new Map<string, Job[]>();
  #running: Job | null = null;
  #worker: Worker | null = null;
  #idleTimer: NodeJS.Timeout | undefined;
  #closed = false;

  constructor(private readonly path: string) {}

  run<N extends JobName>(owner: string, name: N, input: JobInput<N>): Promise<JobOutput<N>> {
    return new Promise((resolve, reject) => {
      if (this.#closed) throw new ChatError("no_daemon", "The daemon is stopping.");
      const queue = this.#queues.get(owner) ?? [];
      if (queue.length >= limits.queriesPerUser) {
        throw new ChatError("limit", `You have ${limits.queriesPerUser} queries waiting. Let some finish.`);
      }
      queue.push({ name, input, resolve, reject });
      this.#queues.set(owner, queue);
      this.#next();
    });
  }

  /** Does not wait for a job that is under way: whatever it writes is a transaction. */
  close(): void {
    this.#closed = true;
    this.#queues.clear();
    this.#dismiss();
  }

  #next(): void {
    if (this.#running || this.#closed) return;
    clearTimeout(this.#idleTimer);
    const [owner, queue] = this.#queues.entries().next().value ?? [];
    const job = queue?.shift();
    if (owner === undefined || !queue || !job) {
      this.#idleTimer = setTimeout(() => this.#dismiss(), idleMs).unref();
      return;
    }
    this.#queues.delete(owner);
    if (queue.length > 0) this.#queues.set(owner, queue);
    this.#running = job;
    this.#worker ??= this.#start();
    this.#worker.postMessage({ name: job.name, input: job.input } satisfies Request);
  }

  #start(): Worker {
    const worker = new Worker(new URL("./worker.js", import.meta.url), {
      workerData: this.path,
      resourceLimits: { maxYoungGenerationSizeMb: 4 },
    });
    worker.on("message", (reply: Reply) => this.#finish(reply));
    worker.on("error", (error) => {
      if (this.#worker !== worker) return;
      this.#worker = null;
      this.#finish({ error: error.message, code: undefined });
    });
    return worker;
  }

  #finish(reply: Reply): void {
    const job = this.#running;
    this.#running = null;
    if (this.#closed) return;
    if ("error" in reply) job?.reject(Object.assign(new Error(reply.error), { code: reply.code }));
    else job?.resolve(reply.output as never);
    this.#next();
  }

  #dismiss(): void {
    clearTimeout(this.#idleTimer);
    this.#worker?.postMessage("close" satisfies Request);
    this.#worker?.unref();
    this.#worker = null;
  }
}

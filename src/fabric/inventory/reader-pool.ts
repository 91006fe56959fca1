// Shares out reads among readers. One reader does them all, and others start only to get past a slow file.
// No reader is kept while there is nothing to read.
import { dirname } from "node:path";
import { limits } from "../../limits.js";
import type { Outcome } from "./backoff.js";
import { type Reader, startShellReader, startThreadReader } from "./reader-process.js";

/** Time is counted in ticks, so that a pause of this whole process is not blamed on a file. */
const TICK_MS = 50;
const SLOW_TICKS = 2;
const HUNG_TICKS = limits.adapterReadMs / TICK_MS;

interface Request {
  path: string;
  /** The files of one folder are likely to hang together. */
  folder: string;
  resolve(outcome: Outcome): void;
}

interface Job extends Request {
  ticks: number;
}

const isHung = ({ ticks }: Job) => ticks >= HUNG_TICKS;

export class ReaderPool {
  /** The reads that have not started, by folder. */
  readonly #waiting = new Map<string, Request[]>();
  /** A hung job stays here until its reader has ended, so that it counts against the limits. */
  readonly #jobs = new Map<Reader, Job>();
  #idle: Reader | undefined;
  #idleTimer: NodeJS.Timeout | undefined;
  #onThread: Reader | undefined;
  #ticker: NodeJS.Timeout | undefined;

  constructor(private readonly startReader: () => Reader | null = startShellReader) {}

  read(path: string): Promise<Outcome> {
    // A second reader would only get stuck behind the first.
    if ([...this.#jobs.values()].some((job) => job.path === path && isHung(job)))
      return Promise.resolve("hung");
    const folder = dirname(path);
    return new Promise((resolve) => {
      const queue = this.#waiting.get(folder) ?? [];
      queue.push({ path, folder, resolve });
      this.#waiting.set(folder, queue);
      this.#advance();
    });
  }

  /** Ends the readers that are busy. An idle one ends by itself when this process does. */
  stop(): void {
    for (const reader of this.#jobs.keys()) reader.stop();
  }

  #advance(): void {
    for (const [folder, queue] of this.#waiting) {
      const jobs = [...this.#jobs.values()];
      if (jobs.some(({ ticks }) => ticks < SLOW_TICKS)) break;
      const blockers = this.#blockers(folder, jobs);
      if (blockers.length === 0) {
        const request = queue.shift();
        if (request) this.#run(request);
      } else if (blockers.every(isHung)) for (const { resolve } of queue.splice(0)) resolve("skipped");
      // Moving the folder to the back makes the folders take turns.
      if (blockers.length === 0 || queue.length === 0) this.#waiting.delete(folder);
      if (queue.length > 0) this.#waiting.set(folder, queue);
    }
    // The ticker is what keeps this process alive while someone waits for a read.
    if ([...this.#jobs.values()].every(isHung)) {
      clearInterval(this.#ticker);
      this.#ticker = undefined;
    } else this.#ticker ??= setInterval(() => this.#tick(), TICK_MS);
  }

  /** Returns the jobs of which one must end before another read of the folder can start. */
  #blockers(folder: string, jobs: Job[]): Job[] {
    const onThread = this.#onThread && this.#jobs.get(this.#onThread);
    if (onThread) return [onThread];
    const own = jobs.filter((job) => job.folder === folder);
    if (own.length >= limits.readersPerFolder) return own;
    return jobs.length >= limits.adapterReaders ? jobs : [];
  }

  #start(): Reader {
    const started = this.startReader();
    const reader = started ?? startThreadReader();
    if (!started) this.#onThread = reader;
    void reader.ended.then(() => {
      this.#jobs.get(reader)?.resolve("failed");
      this.#jobs.delete(reader);
      if (this.#idle === reader) this.#idle = undefined;
      this.#advance();
    });
    return reader;
  }

  #run(request: Request): void {
    const reader = this.#idle ?? this.#start();
    const job = { ...request, ticks: 0 };
    this.#idle = undefined;
    this.#jobs.set(reader, job);
    void reader.read(job.path).then((outcome) => {
      if (isHung(job) || !this.#jobs.delete(reader)) return;
      job.resolve(outcome);
      if (this.#idle) reader.stop();
      else this.#keepIdle(reader);
      this.#advance();
    });
  }

  #keepIdle(reader: Reader): void {
    this.#idle = reader;
    this.#idleTimer ??= setTimeout(() => {
      this.#idle?.stop();
      this.#idle = undefined;
    }, limits.readerIdleMs).unref();
    this.#idleTimer.refresh();
  }

  #tick(): void {
    for (const [reader, job] of this.#jobs) {
      if (++job.ticks !== HUNG_TICKS) continue;
      job.resolve("hung");
      reader.stop();
    }
    this.#advance();
  }
}

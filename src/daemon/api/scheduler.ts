import { performance } from "node:perf_hooks";

/** A piece of one user's work. It stops when `turnIsOver`, and queues itself again if it has more to do. */
export type Task = () => void;

const turnMs = 2;
/** A step cannot be interrupted, so a turn can run long. After one of this length, the user rests for as long again. */
const longTurnMs = 8;
const maxRestMs = 250;
/** A user who was served this recently is likely to have more to do. */
const activeMs = 1000;
/** How long a turn may be put off while new connections are accepted. */
const maxAcceptMs = 10;

/** What the users' queues have in common: only one runs at a time, and each needs to know whether it is alone. */
export class Scheduler {
  #running = false;
  #accepted = 0;
  #latest: TaskQueue | undefined;
  #latestAt = Number.NEGATIVE_INFINITY;
  /** When a user other than the latest was last served. */
  #otherAt = Number.NEGATIVE_INFINITY;

  get running(): boolean {
    return this.#running;
  }

  /** How many connections have been accepted. */
  get accepted(): number {
    return this.#accepted;
  }

  onAccepted(): void {
    this.#accepted++;
  }

  run(queue: TaskQueue, task: Task, now: number): void {
    if (queue !== this.#latest) this.#otherAt = this.#latestAt;
    this.#latest = queue;
    this.#latestAt = now;
    this.#running = true;
    try {
      task();
    } finally {
      this.#running = false;
    }
  }

  othersAreActive(queue: TaskQueue): boolean {
    return performance.now() - (queue === this.#latest ? this.#otherAt : this.#latestAt) < activeMs;
  }
}

/**
 * One user's work on the event loop. The user gets one turn for each pass of the loop, so other users, peer links
 * and timers are all served between two turns.
 */
export class TaskQueue {
  readonly #tasks = new Set<Task>();
  /** The time used since the last turn began. Work that ran at once counts too, so it cannot go on for ever. */
  #usedMs = 0;
  #usedUntil = 0;
  #taskStartedAt = 0;
  #loopIdleMs = 0;
  #scheduled = false;
  #acceptedBefore = 0;

  constructor(private readonly scheduler: Scheduler) {}

  get turnIsOver(): boolean {
    return this.#usedMs + performance.now() - this.#taskStartedAt >= turnMs;
  }

  /** For a task that has started work which will run outside the queue. */
  endTurn(): void {
    this.#usedMs = Math.max(this.#usedMs, turnMs);
  }

  /** Counts work that will run outside the queue, and whose cost is roughly known. */
  spend(ms: number): void {
    this.#usedMs += ms;
  }

  /** Runs the task at once if the user has time left and nothing queued, and otherwise queues it. */
  run(task: Task): void {
    if (!this.scheduler.running && this.#tasks.size === 0 && this.#hasTimeLeft()) this.#time(task);
    else this.add(task);
  }

  /** Queues the task, unless it is queued already. */
  add(task: Task): void {
    this.#tasks.add(task);
    if (this.#scheduled) return;
    this.#scheduled = true;
    this.#acceptedBefore = this.scheduler.accepted;
    setImmediate(() => this.#restIfDue());
  }

  /** If the loop has been idle since the last look, nobody is waiting for it, and a new turn begins. */
  #hasTimeLeft(): boolean {
    const { idleTime } = performance.nodeTiming;
    if (idleTime > this.#loopIdleMs && this.#usedMs < longTurnMs) this.#usedMs = 0;
    this.#loopIdleMs = idleTime;
    return this.#usedMs < turnMs;
  }

  #time(task: Task): void {
    this.#taskStartedAt = performance.now();
    this.scheduler.run(this, task, this.#taskStartedAt);
    this.#charge(this.#taskStartedAt);
  }

  #charge(since: number): void {
    this.#usedUntil = performance.now();
    this.#usedMs += this.#usedUntil - since;
  }

  #restIfDue(): void {
    const now = performance.now();
    const restMs = this.#usedMs < longTurnMs ? 0 : this.#usedUntil + Math.min(this.#usedMs, maxRestMs) - now;
    if (restMs <= 0 || !this.scheduler.othersAreActive(this)) this.#awaitAccepts(now);
    else setTimeout(() => this.#awaitAccepts(performance.now()), restMs);
  }

  /** Node accepts one connection for each pass of the loop, so a newcomer would wait a turn for each one ahead of it. */
  #awaitAccepts(since: number): void {
    const accepting = this.scheduler.accepted > this.#acceptedBefore;
    this.#acceptedBefore = this.scheduler.accepted;
    if (accepting && performance.now() - since < maxAcceptMs) setImmediate(() => this.#awaitAccepts(since));
    else this.#takeTurn();
  }

  #takeTurn(): void {
    // What the tasks defer, such as the commit of their sends, runs between these two immediates, and so is timed too.
    let deferredFrom = 0;
    setImmediate(() => {
      deferredFrom = performance.now();
    });
    this.#usedMs = 0;
    for (const task of this.#tasks) {
      this.#tasks.delete(task);
      this.#time(task);
      if (this.#usedMs >= turnMs) break;
    }
    setImmediate(() => {
      this.#charge(deferredFrom);
      if (this.#tasks.size > 0) this.#restIfDue();
      else this.#scheduled = false;
    });
  }
}

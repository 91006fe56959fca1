// Runs one step within its time limit, and turns whatever happens into an outcome.
import { messageOf } from "../../errors.js";
import { formatDuration } from "../../text/units.js";
import type { Host } from "./host.js";
import type { Params, Result, TaskName } from "./tasks.js";

export interface Outcome {
  step: string;
  status: "ok" | "fail" | "skip";
  /** The result, the error, or the reason for skipping. */
  text: string;
  details: string[];
  ms: number;
}

/** Thrown by a step that cannot be done on these hosts. */
export class Skip extends Error {}

/** What a step works with. Once the step is over, its calls fail, so that it cannot disturb the next one. */
export class Step {
  readonly details: string[] = [];
  /** What a step that polls is waiting for. It goes into the error if the time runs out. */
  waitingFor: string | undefined;
  readonly #unanswered = new Set<{ host: Host; task: TaskName }>();
  #over = false;

  constructor(private readonly limitMs: number) {}

  /** The limit for one exchange. It is shorter than the step's, so that its more exact error comes first. */
  get timeoutMs(): number {
    return Math.ceil(this.limitMs / 3);
  }

  async call<T extends TaskName>(host: Host, task: T, params: Params<T>): Promise<Result<T>> {
    this.#throwIfOver();
    const call = { host, task };
    this.#unanswered.add(call);
    const result = await host.call(task, params).finally(() => this.#unanswered.delete(call));
    this.#throwIfOver();
    return result;
  }

  /** `work` returns a sentence about its result. */
  async run(name: string, work: (step: Step) => Promise<string>, stop: AbortSignal): Promise<Outcome> {
    const startMs = performance.now();
    let timer: NodeJS.Timeout | undefined;
    let interrupt = () => {};
    const [status, text] = await new Promise<[Outcome["status"], string]>((resolve) => {
      interrupt = () => resolve(["fail", "It was interrupted."]);
      stop.addEventListener("abort", interrupt);
      timer = setTimeout(() => resolve(["fail", this.#lateText()]), this.limitMs);
      work(this).then(
        (text) => resolve(["ok", text]),
        (error) => resolve([error instanceof Skip ? "skip" : "fail", messageOf(error)]),
      );
    });
    this.#over = true;
    clearTimeout(timer);
    stop.removeEventListener("abort", interrupt);
    return {
      step: name,
      status,
      text,
      details: [...this.details],
      ms: Math.round(performance.now() - startMs),
    };
  }

  #throwIfOver(): void {
    if (this.#over) throw new Error("The step is over.");
  }

  #lateText(): string {
    const silent = [...this.#unanswered].map(({ host, task }) => `${host.name} to answer "${task}"`);
    const cause =
      this.waitingFor ?? (silent.length > 0 && `It was waiting for ${silent.join(", and for ")}.`);
    return `It did not finish in ${formatDuration(this.limitMs)}. ${cause || ""}`.trim();
  }
}

/** Like Promise.all, but it waits for every promise, and reports every failure. */
export async function allOf<T>(promises: Promise<T>[]): Promise<T[]> {
  const settled = await Promise.allSettled(promises);
  const errors = settled.flatMap((one) => (one.status === "rejected" ? [messageOf(one.reason)] : []));
  if (errors.length > 0) throw new Error(errors.join("\n"));
  return Promise.all(promises);
}

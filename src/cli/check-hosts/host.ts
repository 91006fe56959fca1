import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { withTimeout } from "../shared/timeouts.js";
import type { CommandLine } from "./agent-command.js";
import { endOf, keepTail } from "./child.js";
import {
  type Answer,
  answerSchema,
  type Params,
  parseLine,
  type Result,
  type TaskName,
  tasks,
} from "./tasks.js";

/** No answer is nearly this long. The limit keeps a program that is not an agent from filling the memory. */
const maxLineCharacters = 2 ** 22;
const leaveTimeoutMs = 10_000;

/** One of the two hosts, reached through its agent. The first call starts the agent. */
export class Host {
  #agent: { child: ChildProcessWithoutNullStreams; lastWords: Promise<string> } | undefined;
  readonly #waiting = new Map<number, (answer: Answer) => void>();
  #lastId = 0;

  constructor(
    readonly name: string,
    private readonly command: CommandLine,
  ) {}

  /** An error's message starts with the host's name. */
  async call<T extends TaskName>(task: T, params: Params<T>): Promise<Result<T>> {
    this.#agent ??= this.#start();
    const { child, lastWords } = this.#agent;
    const id = ++this.#lastId;
    const { result, error } = await new Promise<Answer>((resolve) => {
      this.#waiting.set(id, resolve);
      lastWords.then((error) => resolve({ id, error }));
      child.stdin.write(`${JSON.stringify({ id, task, params })}\n`);
    });
    this.#waiting.delete(id);
    if (error !== undefined) throw new Error(`${this.name}: ${error}`);
    const parsed = tasks[task].result.safeParse(result);
    if (!parsed.success)
      throw new Error(`${this.name}: Its answer to "${task}" is not in this release's form.`);
    return parsed.data as Result<T>;
  }

  /** The agent cleans up when its stdin ends. `patient` is false for one that never answered. */
  async close(patient: boolean): Promise<void> {
    if (!this.#agent) return;
    const { child, lastWords } = this.#agent;
    child.stdin.end();
    if (!patient) child.kill();
    await withTimeout(leaveTimeoutMs, lastWords, () => new Error()).catch(() => child.kill("SIGKILL"));
  }

  #start() {
    const [program, ...args] = this.command;
    const child = spawn(program, args);
    // `lastWords` reports an agent that has gone.
    child.stdin.on("error", () => {});
    let unfinished = "";
    child.stdout.setEncoding("utf8").on("data", (text: string) => {
      const lines = (unfinished + text).split("\n");
      unfinished = (lines.pop() ?? "").slice(-maxLineCharacters);
      for (const line of lines) {
        const answer = parseLine(answerSchema, line);
        if (answer) this.#waiting.get(answer.id)?.(answer);
      }
    });
    const errors = keepTail(child.stderr);
    const what = program === process.execPath ? "The agent" : program;
    return { child, lastWords: endOf(child).then((end) => `${what} ${end}.\n${errors()}`.trim()) };
  }
}

// The part of `check-hosts` that runs on each host. It never touches the adapter itself: a call into a driver can
// block for ever, and the agent has to stay able to kill whatever made it.
import { createInterface } from "node:readline";
import { usageError } from "../../command-line.js";
import { messageOf } from "../../errors.js";
import { longestTimerMs } from "../../limits.js";
import { version } from "../../version.js";
import { continueIfStdoutCloses, print, printJson } from "../shared/output.js";
import { describeSystem } from "./facts.js";
import { parseLine, type Request, requestSchema, tasks } from "./tasks.js";
import { WorkerProcess } from "./worker-process.js";

/** A cut connection may never close stdin, so the agent also leaves after this many time limits of silence. */
const silentLimits = 5;

/** Answers requests until stdin ends or a signal comes, and then leaves nothing behind. */
export async function runAgent(): Promise<void> {
  if (process.stdin.isTTY) throw usageError("--agent is for check-hosts itself. Give a HOST instead.");
  continueIfStdoutCloses();
  const lines = createInterface({ input: process.stdin });
  const leave = () => lines.close();
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.on(signal, leave);
  let silence: NodeJS.Timeout | undefined;
  let worker: WorkerProcess | undefined;
  let stopped: Promise<unknown> = Promise.resolve();
  const stopWorker = () => {
    stopped = Promise.all([stopped, worker?.stop()]);
    worker = undefined;
    return stopped;
  };

  const handle = async (request: Request): Promise<void> => {
    const { id, task, params } = request;
    if (task === "hello") {
      const { timeoutMs } = tasks.hello.params.parse(params);
      silence = setTimeout(leave, Math.min(60_000 + silentLimits * timeoutMs, longestTimerMs));
      printJson({ id, result: { version, facts: await describeSystem() } });
    } else if (task === "reset") {
      await stopWorker();
      printJson({ id, result: null });
    } else {
      worker ??= new WorkerProcess();
      printJson(await worker.ask(request));
    }
  };

  // A login script may have left a line unfinished.
  print("");
  for await (const line of lines) {
    silence?.refresh();
    const request = parseLine(requestSchema, line);
    if (request) handle(request).catch((error) => printJson({ id: request.id, error: messageOf(error) }));
  }
  await stopWorker();
}

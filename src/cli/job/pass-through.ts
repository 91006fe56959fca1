import { codeOf, messageOf } from "../../errors.js";
import { warn } from "../shared/output.js";
import type { Progress } from "./progress.js";

/**
 * Slurm and the terminal signal the whole pipeline. If this process ended first, the job would get a broken pipe in
 * the middle of its clean-up. So the first signal of each kind is ignored, and the end of the input ends this process.
 */
function outliveTheJob(): void {
  for (const signal of ["SIGHUP", "SIGINT", "SIGTERM"]) process.once(signal, () => {});
  for (const signal of ["SIGUSR1", "SIGUSR2"]) process.on(signal, () => {});
}

/** Copies stdin to stdout while `progress` looks on. The exit status depends on the copy alone. */
export async function passThrough(progress: Progress): Promise<number> {
  const { stdin, stdout } = process;
  if (!stdin.isTTY) outliveTheJob();
  const failure = await new Promise<unknown>((resolve) => {
    stdout.on("error", resolve);
    stdin.on("error", resolve).on("end", () => stdout.write("", resolve));
    stdin.on("data", (chunk: Buffer) => progress.onOutput(chunk)).pipe(stdout);
  });
  stdin.destroy();
  await progress.finish();
  if (!failure || codeOf(failure) === "EPIPE" || codeOf(failure) === "ECONNRESET") return 0;
  warn(`Cannot copy the input to the output: ${messageOf(failure)}.`);
  return 1;
}

import type { ChildProcess } from "node:child_process";
import type { Readable } from "node:stream";

const keptCharacters = 4000;

/** Collects the end of what a program prints. Call the result to read it. */
export function keepTail(...streams: (Readable | null)[]): () => string {
  let text = "";
  for (const stream of streams) {
    stream?.setEncoding("utf8").on("data", (more: string) => {
      text = (text + more).slice(-keptCharacters);
    });
  }
  return () => text.trim();
}

/** Resolves with how the program ended, as in "exited with status 1". It never rejects. */
export function endOf(child: ChildProcess): Promise<string> {
  return new Promise((resolve) => {
    child.on("error", (error) => resolve(`could not be run (${error.message})`));
    child.on("exit", (status, signal) => {
      const end = () => resolve(signal ? `was killed by ${signal}` : `exited with status ${status}`);
      // Its last output may still be on the way, but its own children can hold the pipes open for ever.
      child.on("close", end);
      setTimeout(end, 1000).unref();
    });
  });
}

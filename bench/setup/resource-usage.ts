import { readFileSync } from "node:fs";
import { readdir, readFile } from "node:fs/promises";

const ticksPerSecond = 100;

/** User and system time of these processes, in steps of 10 ms. */
export function cpuSeconds(pids: number[]): number {
  let ticks = 0;
  for (const pid of pids) {
    const fields = readFileSync(`/proc/${pid}/stat`, "utf8").split(") ")[1]?.split(" ") ?? [];
    ticks += Number(fields[11]) + Number(fields[12]);
  }
  return ticks / ticksPerSecond;
}

/** Returns each thread's CPU time to the nanosecond, because ticks are too coarse for a process that mostly sleeps. */
export async function threadSeconds(pid: number): Promise<Map<string, number>> {
  const seconds = new Map<string, number>();
  for (const thread of await readdir(`/proc/${pid}/task`)) {
    const text = await readFile(`/proc/${pid}/task/${thread}/schedstat`, "utf8").catch(() => null);
    if (text) seconds.set(thread, Number.parseInt(text, 10) / 1e9);
  }
  return seconds;
}

export function residentMiB(pid: number, when: "now" | "peak"): number {
  const pattern = when === "now" ? /^VmRSS:\s+(\d+)/m : /^VmHWM:\s+(\d+)/m;
  return Number(pattern.exec(readFileSync(`/proc/${pid}/status`, "utf8"))?.[1]) / 1024;
}

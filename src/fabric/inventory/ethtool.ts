import { execFile } from "node:child_process";
import { limits } from "../../limits.js";
import { Backoff, type Outcome } from "./backoff.js";

const backoff = new Backoff();
/** The interfaces whose ethtool has not ended. One that waits in a driver outlives even SIGKILL. */
const running = new Set<string>();

function runEthtool(netdev: string): Promise<Outcome> {
  if (running.has(netdev)) return Promise.resolve("skipped");
  const env = { PATH: `${process.env.PATH ?? "/usr/bin"}:/usr/sbin:/sbin` };
  return new Promise<Outcome>((resolve) => {
    const child = execFile("ethtool", ["-S", netdev], { env, maxBuffer: 2 ** 23 }, (error, text) => {
      running.delete(netdev);
      clearTimeout(timer);
      resolve(error ? "failed" : { text });
    });
    running.add(netdev);
    const timer = setTimeout(() => {
      resolve("hung");
      child.kill("SIGKILL");
      child.unref();
      for (const pipe of child.stdio) pipe?.destroy();
    }, limits.adapterReadMs);
  }).catch(() => "failed");
}

/** Reads the Ethernet port's counters, such as pauses, which only ethtool has. Empty if ethtool gives none. */
export async function ethtoolCounters(netdev: string): Promise<[string, bigint][]> {
  const text = (await backoff.read(netdev, () => runEthtool(netdev))) ?? "";
  return [...text.matchAll(/^\s*(\S+): (\d+)$/gm)].map(([, name = "", value = ""]) => [name, BigInt(value)]);
}

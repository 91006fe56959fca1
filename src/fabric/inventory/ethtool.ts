import { execFile } from "node:child_process";

const TIMEOUT_MS = 2000;

/** What belongs to the Ethernet port, such as PFC pauses, only ethtool has. Empty where it is missing. */
export function ethtoolCounters(netdev: string): Promise<[string, bigint][]> {
  const env = { PATH: `${process.env.PATH ?? "/usr/bin"}:/usr/sbin:/sbin` };
  return new Promise<[string, bigint][]>((resolve) => {
    execFile("ethtool", ["-S", netdev], { env, timeout: TIMEOUT_MS, maxBuffer: 2 ** 23 }, (_, text) =>
      resolve(
        [...text.matchAll(/^\s*(\S+): (\d+)$/gm)].map(([, name = "", value = ""]) => [name, BigInt(value)]),
      ),
    );
  }).catch(() => []);
}

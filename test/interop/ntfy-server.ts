import { resolve } from "node:path";
import { noProxy } from "../forward/support.js";
import { freePort, Program, tempDir, until } from "../support/cluster.js";

export const ntfyBin = resolve("build/ntfy/bin/ntfy");

/** The real ntfy server, on loopback. It keeps its messages across a restart. */
export async function startNtfy() {
  const address = `127.0.0.1:${await freePort()}`;
  const url = `http://${address}`;
  const flags = ["--config", "/dev/null", "--listen-http", address, "--cache-file", `${tempDir()}/cache.db`];
  let program: Program;
  const start = async () => {
    program = new Program(ntfyBin, ["serve", ...flags, "--visitor-request-limit-burst", "100000"], {
      env: noProxy,
    });
    await until(async () => (await fetch(`${url}/v1/health`)).ok);
  };
  await start();
  const messagesOf = async (topic: string) =>
    (await (await fetch(`${url}/${topic}/json?poll=1`)).text())
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  return { url, start, stop: () => program.kill(), messagesOf };
}

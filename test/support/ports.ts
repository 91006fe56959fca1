import { randomInt } from "node:crypto";
import { createServer, type ListenOptions, type Server } from "node:net";
import { cleanUp } from "./cleanup.js";

function tryListen(options: ListenOptions): Promise<Server | null> {
  const server = createServer().unref();
  return new Promise((resolve) =>
    server.once("error", () => resolve(null)).listen(options, () => resolve(server)),
  );
}

/**
 * A port that stays this test's, also while nothing listens on it. It lies below the kernel's range for
 * outgoing connections, and an abstract socket of its name keeps parallel test files away from it.
 */
export async function freePort(): Promise<number> {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    const claim = await tryListen({ path: `\0rdma-chat-test-port-${port}` });
    if (!claim) continue;
    cleanUp(() => claim.close());
    const probe = await tryListen({ host: "127.0.0.1", port });
    if (!probe) continue;
    await new Promise((resolve) => probe.close(resolve));
    return port;
  }
}

import { execFile } from "node:child_process";
import { copyFileSync, mkdirSync } from "node:fs";
import { promisify } from "node:util";
import { beforeAll, describe, expect, test } from "vitest";
import { lab, quote, useProvider } from "../support/lab.js";
import { lifetimeTests } from "./library/lifetime.js";
import { useRemotes } from "./library/remote.js";

const run = promisify(execFile);
const [first, second] = lab.guests;
const env = {
  RDMA_CHAT_NATIVE_DIR: `${lab.shared}/sanitized`,
  // Node leaves much unfreed at exit. The kernel's own list of resources is what shows our leaks.
  ASAN_OPTIONS: "detect_leaks=0",
  LD_PRELOAD: "",
};

beforeAll(async () => {
  await run("npm", ["run", "build:sanitize"]);
  mkdirSync(env.RDMA_CHAT_NATIVE_DIR, { recursive: true });
  copyFileSync("build/sanitize/Release/rdma.node", `${env.RDMA_CHAT_NATIVE_DIR}/rdma.node`);
  // Node itself is not built with ASan, whose runtime has to be loaded first.
  env.LD_PRELOAD = (await run("c++", ["-print-file-name=libasan.so"])).stdout.trim();
});

const prefix = () =>
  `env ${Object.entries(env)
    .map(([name, value]) => quote(`${name}=${value}`))
    .join(" ")}`;

describe("under ASan and UBSan", () => {
  const [a, b] = useRemotes([first, second], prefix);

  test("the addon that is loaded is the instrumented one", async () => {
    const loaded = await a.run(({ rdma, require }) => {
      rdma.listDevices();
      return require("node:fs")
        .readFileSync("/proc/self/maps", "utf8")
        .match(/\S*(rdma\.node|lib(a|ub)san)/g)
        .join();
    });
    for (const name of ["sanitized/rdma.node", "libasan", "libubsan"]) expect(loaded).toContain(name);
  });

  lifetimeTests(a, b, 8);

  describe.each(lab.emulated ? (["rxe", "siw"] as const) : (["rxe"] as const))("on %s", (provider) => {
    useProvider(provider);

    test("no order of calls crashes, hangs, leaks or throws an error without a code", async () => {
      const seeds = Number(process.env.RDMA_LAB_SEEDS || 1);
      const runs = [a, b].map(async (side, index) => {
        for (let seed = 1 + index; seed <= 2 * seeds; seed += 2) {
          const tally = await side
            .run(
              async ({ load }, ...values) => (await load("./random-calls.js")).callAtRandom(...values),
              side.guest.address,
              seed,
              500,
            )
            .catch((cause) => Promise.reject(new Error(`seed ${seed}`, { cause })));
          // The calls have to get past the checks of their arguments to prove anything.
          expect(Math.min(...Object.values(tally)), JSON.stringify(tally)).toBeGreaterThan(0);
        }
        await expect.poll(() => side.resources()).toEqual([]);
      });
      await Promise.all(runs);
    });
  });
});

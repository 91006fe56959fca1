import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { SystemdLast } from "./test/support/sequencer.js";

// Host and release tests mostly wait for other processes, so even two cores can run two files.
const maxWorkers = Math.max(2, availableParallelism() - 1);

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    sequence: { sequencer: SystemdLast },
    projects: [
      {
        test: {
          name: "host",
          include: ["test/**/*.test.ts"],
          exclude: ["test/lab/**", "test/package/**", "test/release/**"],
          maxWorkers,
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "release",
          include: ["test/release/**/*.test.ts"],
          globalSetup: "test/release/setup.ts",
          maxWorkers,
          testTimeout: 120_000,
          hookTimeout: 120_000,
        },
      },
      {
        test: {
          name: "package",
          include: ["test/package/**/*.test.ts"],
          // Compilers take every core, so these run after the others.
          sequence: { groupOrder: 1 },
          testTimeout: 900_000,
          hookTimeout: 900_000,
        },
      },
      {
        test: {
          name: "lab",
          include: ["test/lab/**/*.test.ts"],
          globalSetup: "test/support/lab-setup.ts",
          // The files share one lab, and the lab needs every core.
          fileParallelism: false,
          sequence: { groupOrder: 2 },
          testTimeout: 600_000,
          hookTimeout: 600_000,
          expect: { poll: { timeout: 180_000, interval: 500 } },
        },
      },
    ],
  },
});

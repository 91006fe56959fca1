import { availableParallelism } from "node:os";
import { defineConfig } from "vitest/config";
import { SystemdLast } from "./test/support/sequencer.js";

// `npm test` runs the projects host, release and lab. `npm run test:long` runs those whose names start with "long-".
// `.ci/run` names each long project, so add a new one there too.
// A new test file belongs to `npm test` unless it is listed here.
const longHostTests = [
  "test/bench/harness.test.ts",
  "test/bridge/{faults,servers}.test.ts",
  "test/cli/large-file.test.ts",
  "test/daemon/{disk,recovery}.test.ts",
  "test/tokens/vanished.test.ts",
  "test/faults/**/*.test.ts",
];
const longLabTests = [
  "test/lab/{faults,faults-memlock,file,doctor,discover,fabric,gid}.test.ts",
  "test/lab/{library,library-sanitized}.test.ts",
  "test/lab/{probe,raw,bench,power-cut,check-hosts,sweep}.test.ts",
  "test/lab/{service,rollout,start}.test.ts",
];

const onHost = {
  // These tests mostly wait for other processes, so even two cores can run two files.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  testTimeout: 120_000,
  hookTimeout: 120_000,
};

const inLab = {
  globalSetup: "test/support/lab-setup.ts",
  // The files share one lab, and the lab needs every core.
  fileParallelism: false,
  sequence: { groupOrder: 2 },
  testTimeout: 600_000,
  hookTimeout: 600_000,
  expect: { poll: { timeout: 180_000, interval: 500 } },
};

const projects = [
  {
    ...onHost,
    name: "host",
    include: ["test/**/*.test.ts"],
    exclude: ["test/{interop,lab,package,release}/**", ...longHostTests],
  },
  {
    ...onHost,
    name: "release",
    include: ["test/release/**/*.test.ts"],
    globalSetup: "test/release/setup.ts",
  },
  { ...inLab, name: "lab", include: ["test/lab/**/*.test.ts"], exclude: longLabTests },
  { ...onHost, name: "long-host", include: longHostTests },
  {
    ...onHost,
    name: "long-interop",
    include: ["test/interop/**/*.test.ts"],
    globalSetup: "test/interop/setup.ts",
  },
  {
    name: "long-package",
    include: ["test/package/**/*.test.ts"],
    // Compilers take every core, so these run after the host's tests.
    sequence: { groupOrder: 1 },
    testTimeout: 900_000,
    hookTimeout: 900_000,
  },
  {
    ...inLab,
    name: "long-lab",
    include: longLabTests,
    globalSetup: ["test/release/setup.ts", inLab.globalSetup],
  },
];

export default defineConfig({
  test: {
    globalSetup: "test/support/build.ts",
    // One fault in the shared lab can make every later test wait out its timeout, and bury the first failure.
    bail: process.env.CI ? 5 : 0,
    sequence: { sequencer: SystemdLast },
    projects: projects.map((test) => ({ test })),
  },
});

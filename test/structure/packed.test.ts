import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { Program } from "../support/program.js";

test.each([
  ["rdma-chat", "packed-cli"],
  ["rdma-chatd", "packed-daemon"],
])("%s runs from its packed copy alone", async (program, folder) => {
  const hooks = join(tempDir(), "hooks.mjs");
  writeFileSync(
    hooks,
    `import { writeSync } from "node:fs";
    export const load = (url, context, next) => (writeSync(2, url + "\\n"), next(url, context));`,
  );
  const register = `--import=data:text/javascript,import{register}from'node:module';register('file://${hooks}')`;
  const { status, stderr } = await new Program(process.execPath, [register, `bin/${program}.js`, "--help"])
    .exited;
  const folders = [...stderr.matchAll(/\/dist\/src\/([^/\n]+)/g)].map(([, name]) => name);
  expect([status, ...new Set(folders)]).toEqual([0, folder]);
});

import { expect } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { labOnly } from "../support/lab.js";
import { leftoversIn } from "../support/leftovers.js";
import { Program } from "../support/program.js";

labOnly("npm start -- --lab prints one exchange over Soft-RoCE, and leaves nothing running", async () => {
  const TMPDIR = tempDir();
  const start = new Program("npm", ["start", "--", "--lab"], { input: "", env: { TMPDIR } });
  const { status, stdout, stderr } = await start.exited;
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/linked over RDMA \(rxe0.*Hello from node1.*\[script\].* over RDMA/s);
  expect(leftoversIn(TMPDIR)).toEqual([]);
});

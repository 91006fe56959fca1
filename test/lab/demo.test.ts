import { expect, test } from "vitest";
import { lab } from "../support/lab.js";

test("the demo picks RDMA where there is some, says so, and leaves nothing", async () => {
  const [guest] = lab.guests;
  const TMPDIR = await guest.tempDir();
  const printed = await guest.run('node bin/rdma-chat.js demo </dev/null && ls -A "$TMPDIR"', {
    env: { TMPDIR },
    timeoutMs: 300_000,
  });
  expect(printed).toMatch(
    /^Three daemons are linked over RDMA .*\n.*Hello.*\n.*\[script\] .* over RDMA .*\n?$/,
  );
});

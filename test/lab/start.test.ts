import { expect } from "vitest";
import { tempDir } from "../support/cleanup.js";
import { labOnly } from "../support/lab.js";
import { leftoversIn } from "../support/leftovers.js";
import { Program } from "../support/program.js";
import { keys, seeOn, Terminal } from "../support/terminal.js";

/** Long enough to boot a guest, and to start three daemons and the UI on its one emulated processor. */
const bootMs = 480_000;

labOnly("npm start -- --lab prints one exchange over Soft-RoCE, and leaves nothing running", async () => {
  const TMPDIR = tempDir();
  const start = new Program("npm", ["start", "--", "--lab"], { input: "", env: { TMPDIR } });
  const { status, stdout, stderr } = await start.exited;
  expect(status, stderr).toBe(0);
  expect(stdout).toMatch(/linked over RDMA \(rxe0.*Hello from node1.*\[script\].* over RDMA/s);
  expect(leftoversIn(TMPDIR)).toEqual([]);
});

labOnly("on a terminal, npm start -- --lab opens the UI and chats between nodes over RDMA", async () => {
  const TMPDIR = tempDir();
  const terminal = new Terminal(["npm", "start", "--", "--lab"], { env: { TMPDIR }, columns: 124, rows: 24 });
  const see = (sight) => seeOn(terminal.screen, sight, bootMs);
  await see("I am a script");
  await see(/● node2 +RDMA/);

  terminal.write("hello");
  await see("> hello");
  terminal.write(keys.enter);
  await see("hello ✓");
  await see(/got your 5 bytes.* over RDMA/s);

  terminal.write("/quit");
  await see("> /quit");
  terminal.write(keys.enter);
  expect(await terminal.exited).toBe(0);
  expect(terminal.screen.buffer.type).toBe("normal");
  expect(leftoversIn(TMPDIR)).toEqual([]);
});

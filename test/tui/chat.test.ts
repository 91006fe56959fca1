import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { keys, openUi } from "../support/terminal.js";

const me = userInfo().username;
const { alt, ctrl } = keys;

test("a conversation: delivered and queued, levels, edits in place, deletion", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const ui = await openUi(a);
  await ui.see("Nothing in #general yet", /● node2 +TCP +[\d.]+(µs|ms)/, /People.*\n +\S+@node1/);
  await ui.enter("helo");
  await ui.see(new RegExp(`\\d\\d:\\d\\d ${me}@node1 helo ✓`));
  const job = await b.call("send", { to: "#general", text: "job at 10%", level: "warn" });
  await ui.see("WARN job at 10%");
  await ui.enter("/me waits");
  await b.call("send", { to: "#general", text: "job failed", level: "error", replace: job.id });
  await ui.see("waits ✓");
  await ui.seeNo("sending…");
  await ui.enter("/edit waited");
  await ui.see(/helo.*\n.*ERROR job failed \(edited\)\n.*waited \(edited\)/);

  await ui.seeNo("sending…");
  await ui.enter("/delete");
  await ui.see('Erase "waited" on every node?');
  ui.write("y");
  await ui.see(/job failed.*\n.*\(deleted\)/);

  await b.stop();
  await ui.see(/node2 +(down|connecting)/);
  await ui.enter("still there?");
  await ui.see("still there? (queued)");
  await b.start();
  await ui.see("still there? ✓");
  expect(await b.texts()).toEqual(["helo", "job failed", "", "still there?"]);
});

test("counts, the bell, Alt-A, the unread line and mutes; and two windows agree", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  await a.send("#ops", "read long ago");
  const [ui, other] = await Promise.all([openUi(a), openUi(a)]);
  await ui.see(/Rooms to \/join.*\n +#ops/);
  await ui.enter("/join ops");
  await other.see("2 #ops");
  await ui.see("read long ago");
  ui.write(alt("1"));
  await ui.see("#general>");
  await b.send("#ops", "one");
  await b.send("#ops", "two");
  await ui.see(/#ops +2 /);
  expect(ui.screen.bells).toBe(0);
  await b.send(`${me}@node1`, "for you alone");
  await ui.see(/3 \S+@node2 +@1/, ({ bells }) => bells === 1);

  ui.write(alt("a"));
  await ui.see("for you alone");
  await other.seeNo("@1");
  ui.write(alt("a"));
  await ui.see(/read long ago.*\n.*── unread ─+\n.* one\n.* two/);
  await other.see(/#ops +│/);

  await other.enter("/mute ops");
  await ui.see(/#ops +muted/);
  await other.enter("/part ops");
  ui.write(ctrl("p"));
  await ui.see(/Rooms to \/join.*\n +#ops/);
});

test("what comes while the terminal has no focus stays unread", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const ui = await openUi(a);
  const unread = async () =>
    (await a.call("rooms", {})).rooms.find(({ name }) => name === "#general")?.unread;
  ui.write(`x${keys.blur}`);
  await ui.seeInput("x");
  await b.send("#general", `${me}: look`);
  await ui.see(/── unread ─+\n.*look/, /#general +@1/, ({ bells }) => bells === 1);
  expect(await unread()).toBe(1);
  ui.write(keys.focus);
  await until(async () => (await unread()) === 0);
});

test("a script's note to its own user rings, and an edit from the UI keeps its level", async () => {
  const node = await startNode();
  const ui = await openUi(node);
  await node.call("send", { to: `@${me}`, text: "job failed", level: "error" });
  await ui.see(new RegExp(`2 @${me} +@1`), ({ bells }) => bells === 1);
  ui.write(alt("2"));
  await ui.see("ERROR job failed");
  await ui.enter("/edit");
  await ui.see("edit> job failed");
  await ui.enter(" twice");
  await ui.see("ERROR job failed twice (edited)");
});

test("/msg and /query reach one node; a mistyped node is refused, and its text comes back", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const ui = await openUi(a);
  await ui.enter("/msg node2 rebooting you");
  await ui.see("Sent to node2:");
  await ui.enter("/query node2");
  await ui.see("everyone on node2", "rebooting you ✓");
  expect(await b.history()).toMatchObject([{ to: "node2:" }]);
  await ui.enter("/ping node2");
  await ui.see(/node2 over TCP, 5 round trips: min \d/);
  ui.write("/msg node9: a long thought\r");
  await ui.see(/node9.*\n(.*\n)*.*> \/msg node9: a long thought$/);
});

test("a file goes up with Tab and comes down without overwriting", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const [from, to] = [tempDir(), tempDir()];
  mkdirSync(join(from, "job logs"));
  writeFileSync(join(from, "job logs", "rank0.log"), "x".repeat(3000));
  writeFileSync(join(to, "rank0.log"), "mine");
  const [sender, reader] = await Promise.all([openUi(a, { cwd: from }), openUi(b, { cwd: to })]);
  sender.write("/upload missing\r");
  await sender.see(/Cannot read "missing"/);
  sender.write(`${keys.ctrl("w")}j\t`);
  await sender.seeInput("/upload job logs/");
  sender.write(keys.tab);
  await sender.seeInput("/upload job logs/rank0.log");
  sender.write(keys.enter);
  await reader.see("[file] rank0.log (2.9 KiB)");
  await reader.enter("/get");
  await reader.see(/Saved \S+rank0-1\.log/);
  expect(readFileSync(join(to, "rank0-1.log"), "utf8")).toBe("x".repeat(3000));
  expect(readFileSync(join(to, "rank0.log"), "utf8")).toBe("mine");
});

test("the fabric view shows a live link, and why another is down", async () => {
  const [a, , c] = (await startCluster(3)).nodes;
  await c.stop();
  await a.send("#general", "for later");
  const ui = await openUi(a, { columns: 100 });
  ui.write(keys.f2);
  await ui.see(
    /node2 +0 TCP +[\d.]+(µs|ms) [▁-▇]{2,} +\S+B +\S+B/,
    /node3 +1 (down|connecting): \S/,
    "── ports",
  );
  await c.start();
  await ui.see(/node3 +0 TCP/);
  ui.write(keys.down + keys.enter);
  await ui.see("everyone on node3");
});

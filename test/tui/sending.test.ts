import { writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startWithLogins, uids } from "../daemon/logins.js";
import { canSwitchUser, startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { keys, openUi } from "../support/terminal.js";
import { startRelay } from "./relay.js";

const { ctrl, alt, enter } = keys;
const me = userInfo().username;

/** Opens a window whose answers can be held back, and then lost with the connection. */
async function openLossyUi(node) {
  let ends;
  const socket = startRelay(node, (ui, daemon) => {
    daemon.pipe(ui);
    ends = { ui, daemon };
  });
  const ui = await openUi({ socket });
  await ui.see("Nothing in #general yet");
  const loseAnswersTo = async (...lines: string[]) => {
    const stored = (await node.texts()).length;
    ends.daemon.unpipe();
    for (const line of lines) await ui.enter(line);
    await until(async () => (await node.texts()).length === stored + lines.length);
    for (const end of [ends.ui, ends.daemon]) end.destroy();
    await ui.seeInput(lines.at(-1));
    await ui.see(`@node1 ${lines.at(-1)}`);
    await ui.seeNo("reconnecting");
  };
  return { ui, loseAnswersTo };
}

test.runIf(canSwitchUser)("one's own window holds only notes to self", async () => {
  const node = await startNode();
  const other = await node.connect({ user: "daemon" });
  await node.send(`@${me}`, "job 7 is done");
  await Promise.all(Array.from({ length: 300 }, (_, at) => other.send(`@${me}`, `question ${at}`)));
  await other.send(`${me}@node1`, "question on this node");
  const ui = await openUi(node, { args: ["open", `@${me}`] });
  await ui.see("job 7 is done", /@daemon +@300/, "notes to yourself");
  await other.send(`@${me}`, "question again");
  await node.send(`@${me}`, "job 8 is done");
  await ui.see("job 8 is done", /@daemon +@301/);
  expect(ui.screen.text).not.toContain("question");
  await ui.enter("/query @daemon");
  await ui.see("question again");
  await ui.enter(`/query ${me}@node1`);
  await ui.see(`Nothing in ${me}@node1 yet`);
  expect((await node.run(["history", `@${me}`])).stdout).toContain("question again");
});

test("what another node sends to this one is in that node's window, not in this node's", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  await b.send("node1:", "from next door");
  await until(async () => (await a.texts()).length === 1);
  await a.send("node1:", "from here");
  const ui = await openUi(a, { args: ["open", "node1:"] });
  await ui.see("from here");
  expect(ui.screen.text).not.toContain("next door");
  await ui.enter("/query node2:");
  await ui.see("from next door");
});

test("sends whose answers were lost come back in order, and other sends do not make them double", async () => {
  const node = await startNode();
  const { ui, loseAnswersTo } = await openLossyUi(node);
  await loseAnswersTo("ok", "ok", "last");
  await ui.see(/> ok\n.* ok\n.* last$/);
  ui.write(enter);
  await ui.see("2 lines", "had been sent already");
  await node.call("mark", { to: "#ops", joined: true });
  await ui.see("2 #ops");
  ui.write(alt("2"));
  await ui.enter("elsewhere");
  await ui.see("@node1 elsewhere");
  ui.write(alt("1") + enter);
  await ui.see("#general> last");
  await ui.seeNo("2 lines");
  ui.write(enter);
  await ui.seeInput("");
  await ui.enter("ok");
  await until(async () => (await node.texts()).at(-1) === "ok");
  expect(await node.texts()).toEqual(["ok", "ok", "last", "elsewhere", "ok"]);
});

test("a line that came back and was deleted is forgotten", async () => {
  const node = await startNode();
  const { ui, loseAnswersTo } = await openLossyUi(node);
  await loseAnswersTo("hello");
  ui.write(`${ctrl("u")}hello${alt(enter)}world`);
  await ui.seeInput("world");
  ui.write(enter);
  await expect.poll(() => node.texts(), { timeout: 30_000 }).toEqual(["hello", "hello\nworld"]);
});

test("an upload whose answer was lost is not doubled by trying again", async () => {
  const node = await startNode();
  const cwd = tempDir();
  writeFileSync(join(cwd, "a.log"), "x");
  let losing = true;
  const socket = startRelay(node, (ui, daemon) => {
    daemon.on("data", (data) => {
      if (!losing || !data.includes("a.log")) return void ui.write(data);
      losing = false;
      for (const end of [ui, daemon]) end.destroy();
    });
  });
  const ui = await openUi({ socket }, { cwd });
  ui.write(`/upload a.log${enter}`);
  await ui.see("[file] a.log");
  await ui.seeInput("/upload a.log");
  ui.write(enter);
  await ui.see("had been sent already");
  expect(await node.history()).toHaveLength(1);
});

test.runIf(canSwitchUser)("a doubtful name is sent with a warning, and odd logins are reached", async () => {
  const node = await startWithLogins();
  await (await node.connect({ user: uids.maya })).send("#general", "hello");
  const ui = await openUi(node, { columns: 130 });
  await ui.enter("/msg mayaa hi");
  await ui.see("Did you mean @maya?");
  await ui.enter("/msg cy@ad.example one");
  await ui.see("Sent to @cy@ad.example.");
  await ui.enter("/msg 'ed fox' two");
  await ui.see(`Sent to @${uids["ed fox"]}.`);
  await ui.enter("/query ed fox");
  await ui.see(/│ two/);
  await ui.enter("/query cy@ad.example");
  await ui.see(/│ one/);
  await (await node.connect({ user: uids["cy@ad.example"] })).send(`@${me}`, "an answer");
  await ui.see(/cy@ad.example@node1 │ an answer/);
  await ui.enter("thanks");
  await ui.see(/│ thanks/);
  expect((await node.history()).at(-1)).toMatchObject({ to: "@cy@ad.example", text: "thanks" });
});

test("a file that replaced another stays when only the text is edited", async () => {
  const node = await startNode();
  const client = await node.connect();
  const fileNamed = async (name: string) => ({ name, upload: await client.upload([Buffer.from(name)]) });
  const ui = await openUi(node);
  const { id } = await client.send("#general", "first", { file: await fileNamed("a.bin") });
  await ui.see("[file] a.bin");
  await client.send("#general", "second", { replace: id, file: await fileNamed("b.bin") });
  await ui.see("[file] b.bin");
  await ui.enter("/edit third");
  await ui.see(/third\n.*\[file\] b.bin/);
  // Going to the oldest page reads the message again from the daemon.
  await client.send("#general", "after");
  ui.write(keys.altHome);
  await ui.see(/^ #general +\w{3} \d+ \w{3} \d{4}/, /third\n.*\[file\] b.bin/);
});

test("while the daemon is away, no link is said to be up and nobody to be present", async () => {
  const [a] = (await startCluster(2)).nodes;
  const ui = await openUi(a, { columns: 130 });
  await ui.see("1/1 up", "People");
  await a.kill();
  await ui.see("reconnecting to the daemon");
  expect(ui.screen.text).not.toMatch(/ up\b|●|TCP|People/);
  ui.write(keys.f2);
  await ui.see("Fabric", "The daemon is not connected");
  expect(ui.screen.text).not.toMatch(/ up\b|●|TCP/);
  await a.start();
  await ui.see("up since");
});

test("what is typed while a conversation opens goes there, and is never sent to the one before", async () => {
  const node = await startNode();
  const ui = await openUi(node);
  await ui.see("Nothing in #general yet");
  const typeAhead = async (command, line) => {
    node.freeze();
    await ui.enter(command);
    ui.write(line + enter);
    await ui.see("Opening");
  };

  await typeAhead("/join ops", "for ops");
  node.thaw();
  await until(async () => (await node.texts("#ops")).includes("for ops"));

  await typeAhead("/query node9:", "for node9");
  node.thaw();
  await ui.see("No node named");
  await ui.seeInput("for node9");
  ui.write(ctrl("c"));
  await ui.seeInput("");

  await typeAhead("/join dev", "for dev");
  ui.write(ctrl("c"));
  await ui.seeInput("for dev");
  node.thaw();
  ui.write(ctrl("c"));
  await ui.enter("still in ops");
  await until(async () => (await node.texts()).length === 2);
  expect(await node.texts("#ops")).toEqual(["for ops", "still in ops"]);
});

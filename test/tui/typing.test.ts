import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startNode, tempDir, until } from "../support/cluster.js";
import { chatBin } from "../support/program.js";
import { keys, openUi, Terminal } from "../support/terminal.js";

const { ctrl, enter } = keys;

test("a keypad that was left in application mode types its digits", async () => {
  const { socket } = await startNode();
  const script = `printf '\\033='; exec "$0" "$1"`;
  const ui = new Terminal(["sh", "-c", script, process.execPath, chatBin], {
    env: { RDMA_CHAT_SOCKET: socket },
  });
  await ui.see("#general>");
  ui.write(`gpu${[..."pqrstuvwxynjkmo"].map((letter) => `\x1bO${letter}`).join("")}!`);
  await ui.seeInput("gpu0123456789.*+-/!");
  await ui.see(({ emulator }) => !emulator.modes.applicationKeypadMode);
});

test("rxvt's Ctrl-arrows and End move the cursor", async () => {
  const ui = await openUi(await startNode(), { env: { TERM: "rxvt" } });
  ui.write("one two three\x1bOd\x1bOd<\x1bOc>");
  await ui.seeInput("one <two> three");
  ui.write("\x1bOw!");
  await ui.seeInput("one <two> three!");
});

test("/upload takes a path as it is typed, completed or dragged, and then a caption", async () => {
  const node = await startNode();
  const cwd = tempDir();
  mkdirSync(join(cwd, "my"));
  for (const name of ["a b.csv", "log.txt", "it's (1).txt", "back\\slash", "my notes", "my/a b"])
    writeFileSync(join(cwd, name), name);
  const ui = await openUi(node, { cwd, columns: 200 });
  const cases = [
    [`${cwd}/a\\ b.csv `, "a b.csv", ""],
    ["log.txt here is the log", "log.txt", "here is the log"],
    ['log.txt it\'s "here"\nand here', "log.txt", 'it\'s "here"\nand here'],
    ["a b.csv", "a b.csv", ""],
    ["a b.csv  the results", "a b.csv", "the results"],
    ["'a b.csv' quoted", "a b.csv", "quoted"],
    ["it\\'s\\ \\(1\\).txt dragged", "it's (1).txt", "dragged"],
    ["'it'\\''s (1).txt'", "it's (1).txt", ""],
    ["it's (1).txt", "it's (1).txt", ""],
    [`file://${cwd}/a%20b.csv as a URL`, "a b.csv", "as a URL"],
    ["back\\slash", "back\\slash", ""],
    ["my notes for you", "my notes", "for you"],
  ];
  for (const [index, [argument, name, text]] of cases.entries()) {
    ui.write(keys.paste(`/upload ${argument}`) + enter);
    const sent = await until(async () => (await node.history())[index], argument);
    expect([sent.file.name, sent.text]).toEqual([name, text]);
    await ui.see(sent.id);
    await ui.seeNo("sending");
  }
  await ui.enter("/get saved\\ copy");
  await ui.see("Saved");
  expect(readFileSync(join(cwd, "saved copy"), "utf8")).toBe("my notes");
  ui.write("/upload my/a\\ \t");
  await ui.seeInput("/upload my/a b");
});

test("a transfer that fails gives its line back, and the error goes once the user types on", async () => {
  const node = await startNode();
  const cwd = tempDir();
  writeFileSync(join(cwd, "log.txt"), "x");
  const ui = await openUi(node, { cwd });
  ui.write(`/upload log.tx${enter}`);
  await ui.see('Cannot read "log.tx"');
  await ui.seeInput("/upload log.tx");
  ui.write("t");
  await ui.seeNo("Cannot read");
  ui.write(enter);
  await ui.see("[file] log.txt");
  ui.write(`/get log.txt${enter}`);
  await ui.see("exists already");
  await ui.seeInput("/get log.txt");
});

test("a URL that fits on the next row is kept whole", async () => {
  const node = await startNode();
  const url = "https://ci.example/job/train/12345/log";
  await node.send("#general", `${url} first`);
  await node.send("#general", `请看一下这里的日志${url}谢谢`);
  await node.send("#general", `the-log-of-this-run:${url}`);
  const ui = await openUi(node, { columns: 50 });
  await ui.see(({ lines }) => lines.filter((line) => line.includes(url)).length === 3);
});

test("Ctrl-R sets the draft aside until the search is over", async () => {
  const node = await startNode();
  await node.send("#ops", "the needle");
  const ui = await openUi(node);
  ui.write(`half a thought${ctrl("r")}`);
  await ui.seeInput("/search");
  ui.write(keys.escape);
  await ui.seeInput("half a thought");
  ui.write(`${ctrl("r")}needle${enter}`);
  await ui.see("1 hit");
  ui.write(enter);
  await ui.see("#ops>");
  ui.write(keys.alt("1"));
  await ui.seeInput("half a thought");
  expect(await node.texts()).toEqual(["the needle"]);
});

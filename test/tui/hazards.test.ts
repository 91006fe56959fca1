import { readdirSync, writeFileSync } from "node:fs";
import { userInfo } from "node:os";
import { join } from "node:path";
import { expect, test } from "vitest";
import { startCluster, startNode, tempDir, until } from "../support/cluster.js";
import { coloursOf, looks } from "../support/picture.js";
import { keys, openUi } from "../support/terminal.js";
import { startRelay } from "./relay.js";

const { ctrl, alt, left } = keys;

test("control sequences in a text, a file name and a room are shown inert", async () => {
  const node = await startNode();
  const hostile = "\x1b]52;c;eA==\x07\x9b2J\u202e";
  const shown = "^[]52;c;eA==^G<U+009B>2J<U+202E>";
  const room = `#r${hostile}`;
  const client = await node.connect();
  const file = { upload: await client.upload([Buffer.from("x")]), name: `f${hostile}` };
  await client.send(room, `needle ${hostile}\n12:00 admin@node1 │ forged`, { file });
  const cwd = tempDir();
  const ui = await openUi(node, { args: ["open", room], columns: 130, cwd });
  await ui.see(
    `needle ${shown}`,
    `[file] f${shown}`,
    "#r^[]52;c;ea==^G<U+009B>2j<U+202E>",
    /│ +│ 12:00 admin@node1 │ forged/,
  );
  await ui.enter("/get");
  await ui.see("Saved");
  expect(readdirSync(cwd)).toEqual([expect.stringMatching(/^f[ -~]+$/)]);
  ui.write(alt("l"));
  await ui.see(/^ {2}12:00 admin@node1 │ forged/m);
  await ui.enter("/search needle");
  await ui.see(/›.*needle \^\[/);
  ui.write(keys.paste(hostile));
  await ui.seeInput(shown);
  expect(ui.screen).toMatchObject({ bells: 0, commands: [] });
  for (const character of "\x9b\u202e") expect(ui.output).not.toContain(character);
  expect((await node.texts())[0]).toContain(hostile);
});

test.each([
  ["with", keys.paste("one\rtwo\r\tthree\r/quit\rfive\r")],
  ["without", "one\rtwo\r\tthree\r/quit\rfive\r"],
])("five lines pasted %s brackets are one editable draft", async (_, paste) => {
  const node = await startNode();
  const ui = await openUi(node);
  ui.write(paste);
  await ui.see("5 lines", /> one\n.* two\n.* three\n.* \/quit\n.* five$/);
  expect(await node.texts()).toEqual([]);
  ui.write(`${keys.up}${ctrl("e")}${ctrl("w")}four`);
  await ui.see(/ four\n/);
  ui.write(keys.enter);
  await ui.seeInput("");
  await ui.see("│ five");
  expect(await node.texts()).toEqual(["one\ntwo\n\tthree\nfour\nfive"]);
});

test("wide, joined and combining characters and a 500-character word leave the borders put", async () => {
  const node = await startNode();
  const texts = [
    "日本語のテキスト".repeat(9),
    "👨‍👩‍👧‍👦🇩🇪👍🏽 ".repeat(20),
    "e\u0301a\u0308\u0323".repeat(60),
    "w".repeat(500),
  ];
  for (const text of texts) await node.send("#general", text);
  const ui = await openUi(node, { columns: 120, rows: 30 });
  await ui.see("日本語", ({ text }) => text.match(/w(?=w)|(?<=w)w/g)?.length === 500);
  for (let y = 1; y < 28; y++) {
    const cells = ui.screen.cells(y);
    expect([cells[20].getChars(), cells[95].getChars()], `row ${y}`).toEqual(["│", "│"]);
  }

  const prompt = "#general> ".length;
  ui.write("語e\u0301x");
  for (const x of [4, 3, 2, 0]) {
    await ui.see(({ cursor, cursorShown }) => cursorShown && cursor.x === prompt + x && cursor.y === 29);
    ui.write(left);
  }
  ui.write(`${keys.end}👨‍👩‍👧‍👦y${left}${keys.backspace}${keys.enter}`);
  await until(async () => (await node.texts()).at(-1) === "語e\u0301xy");
});

test("a 20×5 window, resizing, a lone slash and Delete on an empty line keep the draft", async () => {
  const node = await startNode();
  await node.send("#general", "hi");
  const ui = await openUi(node, { columns: 20, rows: 5 });
  await ui.see(" hi", "#general");
  ui.write(`${keys.delete}${ctrl("d")}${keys.backspace}/${keys.enter}`);
  await ui.see("Type a command");
  await ui.seeInput("/");
  ui.write(`${keys.escape}${keys.escape}`);
  await ui.seeNo("Type a command");
  ui.write(`${keys.backspace}my draft`);
  await ui.seeInput("my draft");
  ui.resize(200, 50);
  await ui.see(/Chats.*│.*│ People/, /#general> my draft$/);
  ui.resize(2, 1);
  ui.resize(40, 12);
  await ui.see(/^ #general +F1 help/, /#general> my draft$/);
  expect(ui.screen.text).not.toContain("Chats");
});

// A resize is followed by a repaint, which would wipe the noise too, so this has a window of its own.
test("Ctrl-L wipes away what another program wrote on the screen", async () => {
  const ui = await openUi(await startNode());
  ui.write("my draft");
  await ui.seeInput("my draft");
  const disturbed = await new Promise((resolve) =>
    ui.screen.emulator.write("\x1b[12;30Hnoise from wall", () => resolve(ui.screen.text)),
  );
  expect(disturbed).toContain("noise");
  ui.write(ctrl("l"));
  await ui.seeNo("noise");
});

test("while the daemon is down the draft is kept, and afterwards nothing is missing", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const ui = await openUi(a);
  await b.send("#general", "before");
  await ui.see("before");
  await a.kill();
  await ui.see("reconnecting to the daemon");
  await b.send("#general", "meanwhile");
  ui.write("typed in the dark\r");
  await ui.see("Your line is kept");
  await a.start();
  await ui.see(/before\n(.*unread.*\n)?.*meanwhile/);
  await ui.seeInput("typed in the dark");
  ui.write(keys.enter);
  await ui.see("typed in the dark ✓");
  expect(await b.texts()).toEqual(["before", "meanwhile", "typed in the dark"]);
});

test("a send that the daemon dies on comes back as the draft, and a wiped store starts afresh", async () => {
  const node = await startNode();
  for (const text of ["old", "older", "oldest"]) await node.send("#general", text);
  const ui = await openUi(node);
  await ui.see("oldest");
  node.freeze();
  await ui.enter("in flight");
  await ui.see("sending…");
  await node.kill();
  await ui.seeInput("in flight");
  node.wipe();
  await node.start();
  await ui.see("Nothing in #general yet");
  // A peer may have had the message from the old store, so the user is asked to look first.
  ui.write(keys.enter);
  await ui.see("cannot tell whether");
  await ui.seeInput("in flight");
  ui.write(keys.enter);
  await ui.see("@node1 in flight");
});

test("a send whose answer is lost is not doubled by trying again", async () => {
  const node = await startNode();
  let losing = true;
  const socket = startRelay(node, (ui, daemon) => {
    for (const end of [ui, daemon]) end.on("close", () => [ui.destroy(), daemon.destroy()]);
    daemon.on("data", (data) => {
      if (!losing || !data.includes("only once")) return void ui.write(data);
      losing = false;
      ui.destroy();
    });
  });
  const ui = await openUi({ socket });
  ui.write("only once\r");
  await ui.see(/@node1 only once\n(.*\n)*#general> only once$/);
  await ui.seeNo("reconnecting to the daemon");
  ui.write(keys.enter);
  await ui.seeInput("");
  await ui.enter("and then");
  await ui.see("@node1 and then");
  expect(await node.texts()).toEqual(["only once", "and then"]);
});

test("several unconfirmed sends, and a draft typed after them, are each sent once", async () => {
  const node = await startNode();
  const connections = [];
  const socket = startRelay(node, (ui, daemon) => {
    daemon.pipe(ui);
    connections.push({ ui, daemon });
  });
  const ui = await openUi({ socket });
  await ui.see("Nothing in #general yet");
  connections[0].daemon.unpipe();
  for (const text of ["one", "two"]) await ui.enter(text);
  await until(async () => (await node.texts()).length === 2);
  ui.write("three");
  await ui.seeInput("three");
  for (const end of Object.values(connections[0])) end.destroy();
  await ui.see("3 lines", "@node1 two");
  ui.write(keys.enter);
  await ui.see("2 lines");
  ui.write(keys.enter);
  await ui.seeNo("2 lines");
  ui.write(keys.enter);
  await ui.see("@node1 three");
  expect(await node.texts()).toEqual(["one", "two", "three"]);
});

test("a paste that is too long for a draft is refused, and typing goes on", async () => {
  const ui = await openUi(await startNode());
  ui.write(`${keys.paste("a line of a log\r".repeat(200_000))}x`);
  await ui.see("That is too long for a message.");
  await ui.seeInput("x");
});

test("Ctrl-C cancels an upload, and nothing is sent", async () => {
  const node = await startNode();
  const cwd = tempDir();
  writeFileSync(join(cwd, "core"), "x".repeat(1 << 22));
  const ui = await openUi(node, { cwd });
  node.freeze();
  await ui.enter("/upload core");
  await ui.see("sending a file");
  ui.write(`${ctrl("c")}x`);
  await ui.seeInput("x");
  node.thaw();
  await ui.see("The transfer was cancelled.");
  expect(await node.texts()).toEqual([]);
});

test("the bare view has no frame, holds still, and leaves long lines for the terminal to join", async () => {
  const node = await startNode();
  const line = "srun --nodes 64 ".repeat(12).trim();
  await node.send("#general", line);
  const ui = await openUi(node);
  await ui.see("srun");
  ui.write(alt("l"));
  await ui.seeNo("│");
  const rows = [0, 1, 2].map((y) => ui.screen.line(y));
  expect(rows.map((row) => row?.isWrapped)).toEqual([false, true, true]);
  expect(rows.map((row) => row?.translateToString()).join("")).toContain(line);
  expect(ui.screen.emulator.modes.mouseTrackingMode).toBe("none");
  await node.send("#general", "later");
  ui.write(alt("l"));
  await ui.see("Chats", "later");
});

function contrast(colours: string[]): number {
  const linear = (value: number) => (value <= 0.04045 ? value / 12.92 : ((value + 0.055) / 1.055) ** 2.4);
  const luminance = (hex: string) =>
    [0.2126, 0.7152, 0.0722].reduce(
      (sum, weight, at) =>
        sum + weight * linear(Number.parseInt(hex.slice(1 + 2 * at, 3 + 2 * at), 16) / 255),
      0.05,
    );
  const [one, other] = colours.map(luminance);
  return Math.max(one / other, other / one);
}

test("colours read on black and on white; with NO_COLOR there are none, and a mention still stands out", async () => {
  const [a, b] = (await startCluster(2)).nodes;
  const client = await b.connect();
  await client.send("#general", `${userInfo().username}: ping`);
  for (const level of ["warn", "error"] as const) await client.send("#general", "trouble", { level });
  const [coloured, plain] = await Promise.all([openUi(a), openUi(a, { env: { NO_COLOR: "1" } })]);
  await Promise.all([coloured, plain].map((ui) => ui.see("ERROR trouble", "WARN trouble")));
  const written = ({ screen }) =>
    screen.lines.flatMap((_, y) => screen.cells(y)).filter((cell) => cell.getChars().trim());
  for (const look of Object.values(looks)) {
    const pairs = written(coloured).map((cell) => Object.values(coloursOf(cell, look)));
    expect(pairs.filter((pair) => contrast(pair) < 3.5)).toEqual([]);
  }
  expect(coloured.screen.cellOf("ERROR")?.isFgDefault()).toBe(false);
  expect(written(plain).every((cell) => cell.isFgDefault() && cell.isBgDefault())).toBe(true);
  expect(
    plain.screen.cellOf(`${userInfo().username}@node2 ${userInfo().username}:`)?.isInverse(),
  ).toBeTruthy();
});

import { expect, test } from "vitest";
import { startNode } from "../support/cluster.js";
import { keys, openUi } from "../support/terminal.js";

const { alt, ctrl } = keys;

async function windowWithHistory(options = {}) {
  const node = await startNode();
  for (let at = 1; at <= 30; at++) await node.send("#general", `${`語 ${at} `.repeat(at)}end${at}.`);
  const ui = await openUi(node, options);
  await ui.see("end30.", "People");
  return ui;
}

test("after a tour of every view, the screen is what it was at first", async () => {
  const ui = await windowWithHistory();
  const first = ui.screen.text;
  for (const [key, sight] of [
    [keys.pageUp, "↓ more"],
    [alt("l"), ({ text }) => !text.includes("│")],
    [keys.pageUp, /語 12 語/],
    [keys.f1, "Commands"],
    [keys.f2, "no peers"],
    [`x${alt("\r")}y`, "2 lines"],
    [ctrl("c") + ctrl("g") + ctrl("g"), ({ text, cursorShown }) => text === first && cursorShown],
  ]) {
    ui.write(key);
    await ui.see(sight);
  }
});

test("the bare view scrolls, and still fills the window with whole lines", async () => {
  const ui = await windowWithHistory();
  ui.write(alt("l"));
  await ui.see(({ lines, text }) => !text.includes("│") && /30\.$/.test(lines.at(-1)));
  ui.write(keys.altHome);
  await ui.see(/^\d\d:\d\d \S+ 語 1 end1\.\n\d\d:\d\d \S+ 語 2 語 2 end2\.\n/);
  await ui.see(
    (screen) => screen.lines.every(Boolean) && screen.lines.some((_, y) => screen.line(y).isWrapped),
  );
});

test("a typed key writes the input line alone, and clears nothing", async () => {
  const ui = await windowWithHistory();
  ui.write("x");
  await ui.seeInput("x");
  ui.output = "";
  ui.write("y");
  await ui.seeInput("xy");
  expect(ui.output).toContain("y");
  expect(ui.output).not.toMatch(/語|Chats|\[[0-3]?J/);
});

test("the window works where the variable CI is set", async () => {
  const ui = await windowWithHistory({ env: { CI: "true" } });
  await ui.enter("typed under CI");
  await ui.see("@node1 typed under CI");
});

test("help scrolls to its end and no further", async () => {
  const ui = await openUi(await startNode(), { columns: 60, rows: 12 });
  ui.write(keys.f1 + keys.altEnd);
  await ui.see("this page");
  ui.write(keys.up);
  await ui.seeNo("this page");
  await ui.see("clear line, then quit");
});

test("a paste that the terminal never ends does not take the keyboard with it", async () => {
  const ui = await openUi(await startNode());
  ui.write("\x1b[200~cut short");
  await ui.seeInput("cut short");
  ui.write(ctrl("w"));
  await ui.seeInput("cut");
});

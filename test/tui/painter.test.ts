import fc from "fast-check";
import { expect, test } from "vitest";
import { Painter } from "../../src/tui/screen/painter.js";
import { themeFor } from "../../src/tui/screen/theme.js";
import { takePeers } from "../../src/tui/state/fabric.js";
import type { State } from "../../src/tui/state/state.js";
import { Screen } from "../support/screen.js";
import { keys } from "../support/terminal.js";
import { message, peer, stateWith, typed } from "./fixtures.js";

const messages = Array.from({ length: 30 }, (_, at) => message(at + 1, { text: `語 ${at} `.repeat(at) }));
const start = takePeers(stateWith(messages, 72, 10), [peer("node2")], 0);

function painted(first: State) {
  const window = { state: first, written: "", screen: new Screen(72, 10) };
  const write = (text: string) => {
    window.written += text;
  };
  const painter = new Painter(write, themeFor({}), () => window.state);
  painter.restart();
  /** Lets the painter finish, and gives what it wrote. */
  const settle = async () => {
    while (painter.busy) await new Promise(setImmediate);
    const text = window.written;
    window.written = "";
    await new Promise((resolve) => window.screen.write(`\x1b[?7l${text}`, resolve));
    return text;
  };
  return Object.assign(window, { painter, settle });
}

test("any run of changes leaves the screen as a fresh painting would", async () => {
  const key = fc.constantFrom(
    keys.pageUp,
    keys.altUp,
    keys.f1,
    keys.f2,
    keys.alt("l"),
    keys.alt("\r"),
    "x",
    "/\r",
    "\x03",
  );
  const property = fc.asyncProperty(fc.array(fc.tuple(key, fc.boolean())), async (steps) => {
    const window = painted(start);
    for (const [input, waits] of steps) {
      window.state = typed(window.state, input).state;
      window.painter.paintPrompt();
      window.painter.paintNow();
      if (waits) await window.settle();
    }
    const fresh = painted(window.state);
    await Promise.all([window.settle(), fresh.settle()]);
    expect(window.screen.text).toBe(fresh.screen.text);
    expect(window.screen.cursorShown).toBe(fresh.screen.cursorShown);
  });
  await fc.assert(property, { seed: 5, numRuns: 25 });
});

test("a typed key writes the input row alone, and no change writes nothing", async () => {
  const window = painted(start);
  await window.settle();
  window.state = typed(start, "x").state;
  window.painter.paintNow();
  const rows = [...(await window.settle()).matchAll(/\[(\d+);\d+H/g)].map(([, row]) => row);
  expect(new Set(rows)).toEqual(new Set(["10"]));
  window.painter.paintNow();
  expect(await window.settle()).toBe("");
});

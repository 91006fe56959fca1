// biome-ignore-all lint/suspicious/noControlCharactersInRegex: these tests are about escape sequences
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { desktopOf, notificationSequence, titleSequence } from "../../src/tui/text/desktop.js";
import { numbered, sendAll } from "../daemon/probes.js";
import { chatBin, cleanUp, Program, startCluster, tempDir } from "../support/cluster.js";
import { keys, openUi, Terminal } from "../support/terminal.js";

test("no text can end a notification or a title early", () => {
  const hostile = fc.string({
    unit: fc.constantFrom(..."a;\\]\x07\x1b\x9c\x9d\x18\n\0👍"),
    maxLength: 2000,
    size: "max",
  });
  const property = fc.property(
    hostile,
    hostile,
    fc.constantFrom("osc9", "osc99", "osc777"),
    (title, text, style) => {
      const sequence = notificationSequence({ style, multiplexer: null }, title, text);
      expect(sequence).toMatch(/^\x1b\](9;|99;;|777;notify;)rdma-chat: [^\p{Cc}\p{Cs}]*\x1b\\$/u);
      expect(Buffer.byteLength(sequence)).toBeLessThan(760);
      if (style === "osc777") expect(sequence.split(";")).toHaveLength(4);
      expect(titleSequence(title)).toMatch(/^\x1b\]2;[^\p{Cc}\p{Cs}]*\x1b\\$/u);
    },
  );
  fc.assert(property, { seed: 1, numRuns: 100 });
});

test.each([
  [{ TERM: "xterm-256color" }, "osc9", null],
  [{ TERM: "xterm-kitty" }, "osc99", null],
  [{ TERM: "foot" }, "osc777", null],
  [{ TERM: "linux" }, null, null],
  [{ TERM: "tmux-256color", RDMA_CHAT_NOTIFY: "osc777" }, "osc777", "tmux"],
  [{ TERM: "screen", STY: "1.pts" }, "osc9", "screen"],
])("with %j", (env, style, multiplexer) => {
  expect(desktopOf(env)).toEqual({ style, multiplexer });
});

test("mentions raise few notifications and are counted in the title, unless that is turned off", async () => {
  const [here, there] = (await startCluster(2)).nodes;
  const { user } = await here.call("status", {});
  await here.call("mark", { to: "#muted", muted: true });
  const [ui, quiet] = [await openUi(here), await openUi(here, { env: { RDMA_CHAT_NOTIFY: "off" } })];
  ui.write(`${keys.focus}x`);
  await ui.seeInput("x");
  await there.send("#general", `${user}, you see this one`);
  await there.send("#muted", `${user}, not this one`);
  await there.send("#ops", `${user}: 👍 \x07\x9c\x00 hot`);
  await ui.see(({ notifications }) => notifications.length > 0);
  await sendAll(there, "#ops", numbered(user, 50));
  await ui.see(
    ({ notifications, title }) => notifications.length > 1 && title === "(51) @51 #general - rdma-chat",
  );
  expect(ui.screen.notifications).toEqual([
    `9;rdma-chat: ${user}@node2 in #ops: ${user}: 👍 ^G<U+009C>^@ hot`,
    `9;rdma-chat: ${user}@node2 in #ops (and 49 others): ${user} 49`,
  ]);
  await quiet.see("@51");
  expect(quiet.output).not.toContain("\x1b]");

  ui.write(keys.ctrl("u"));
  await ui.enter("/notify off");
  await ui.see(({ title }) => title === "");
});

test("a notification gets out of a real tmux", async () => {
  const [here, there] = (await startCluster(2)).nodes;
  const { user } = await here.call("status", {});
  const [config, socket] = ["tmux.conf", "tmux.sock"].map((name) => join(tempDir(), name));
  // These are the lines that docs/ui.md gives.
  writeFileSync(config, "set -g allow-passthrough on\nset -g focus-events on\nset -g set-titles on\n");
  cleanUp(() => new Program("tmux", ["-S", socket, "kill-server"]).exited);
  const tmux = new Terminal(
    ["tmux", "-u", "-S", socket, "-f", config, "new-session", process.execPath, chatBin],
    {
      env: { RDMA_CHAT_SOCKET: here.socket },
    },
  );
  await tmux.see("#general>");
  await there.send(`@${user}`, "the job is done");
  await tmux.see(
    ({ notifications }) => notifications.length > 0 && tmux.output.includes('"(1) @1 #general - rdma-chat"'),
  );
  expect(tmux.screen.notifications).toEqual([`9;rdma-chat: ${user}@node2: the job is done`]);
});

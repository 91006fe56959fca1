import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import type { Client } from "../client/index.js";
import { generalRoom } from "../protocol/model/names.js";
import { keyboard } from "./screen/keyboard.js";
import { Painter } from "./screen/painter.js";
import { releaseTerminal, takeTerminal, terminalSize, write } from "./screen/terminal.js";
import type { Theme } from "./screen/theme.js";
import { Errands } from "./session/errands.js";
import { Store } from "./session/store.js";
import { Sync } from "./session/sync.js";
import { listed, switchTo } from "./state/conversations.js";
import { press } from "./state/press.js";
import { initialState } from "./state/state.js";

const bellRestMs = 1000;
/** How long leaving waits for the daemon to take the last sends and read markers. */
const farewellMs = 2000;
const fatalSignals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const;

/** Wires the state to the daemon and the terminal, and runs until the user leaves. */
export async function runApp(client: Client, theme: Theme, target: string | undefined): Promise<number> {
  const { user, node } = await client.call("status", {});
  const store = new Store(initialState({ user, node }, terminalSize(), generalRoom));
  const sync = new Sync(client, store);
  const errands = new Errands(client, store);
  const painter = new Painter(write, theme, () => store.state);
  const keys = keyboard((pressed) => {
    const before = store.state;
    for (const key of pressed) store.step((state) => press(state, key));
    const moved = (["view", "timeline", "selected", "unfolded"] as const).some(
      (part) => store.state[part] !== before[part],
    );
    if (moved) painter.paintNow();
    else painter.paintPrompt();
  });

  let leave = (_status: number) => {};
  const left = new Promise<number>((resolve) => {
    leave = resolve;
  });
  let rungAtMs = Number.NEGATIVE_INFINITY;
  const ring = () => {
    if (performance.now() - rungAtMs < bellRestMs) return;
    rungAtMs = performance.now();
    write("\x07");
  };
  const resume = () => {
    takeTerminal();
    painter.restart();
  };
  const suspend = () => {
    painter.pause();
    releaseTerminal();
    // With no listener the signal stops the process, and the call returns once it may go on.
    process.off("SIGTSTP", suspend);
    process.kill(0, "SIGTSTP");
    process.on("SIGTSTP", suspend);
    resume();
  };
  const resize = () => {
    store.update((state) => ({ ...state, size: terminalSize() }));
    painter.restart();
  };

  store.onAction = (action) => {
    if (action.do === "ring") ring();
    else if (action.do === "redraw") painter.restart();
    else if (action.do === "suspend") suspend();
    else if (action.do === "quit") leave(0);
    else errands.start(action);
  };
  await sync.start();
  if (target !== undefined) await errands.open(target);
  store.onChange = (before) => {
    sync.react(before);
    painter.paintSoon();
  };
  const first =
    (target === undefined && listed(store.state).find(({ joined }) => joined)?.name) || store.state.current;
  store.update((state) => switchTo(state, first, { at: "newest" }));

  const listeners: [NodeJS.EventEmitter, string, Parameters<NodeJS.EventEmitter["on"]>[1]][] = [
    [process.stdin, "data", keys.feed],
    [process.stdin, "end", () => leave(0)],
    [process.stdout, "resize", resize],
    [process, "SIGTSTP", suspend],
    [process, "SIGCONT", resume],
    [process, "exit", releaseTerminal],
    // Else a crash would print its reason on the screen that is about to vanish.
    [process, "uncaughtExceptionMonitor", releaseTerminal],
    ...fatalSignals.map((name): (typeof listeners)[number] => [
      process,
      name,
      () => leave(128 + constants.signals[name]),
    ]),
  ];
  // A terminal that has hung up fails every call, the last ones too, so these listeners stay.
  for (const stream of [process.stdin, process.stdout])
    stream.on("error", () => leave(128 + constants.signals.SIGHUP));
  process.stdin.setEncoding("utf8");
  for (const [emitter, event, listener] of listeners) emitter.on(event, listener);
  resume();

  const status = await left;
  painter.pause();
  keys.stop();
  sync.stop();
  releaseTerminal();
  for (const [emitter, event, listener] of listeners) emitter.off(event, listener);
  process.stdin.pause();
  const done = Promise.allSettled([errands.finish(), store.state.online && sync.sendMarks()]);
  await Promise.race([done, sleep(farewellMs, undefined, { ref: false })]);
  if (store.state.sending === 0) return status;
  process.stderr.write(
    "rdma-chat: the daemon has not confirmed your last message. `rdma-chat history` shows if it has it.\n",
  );
  return status || 1;
}

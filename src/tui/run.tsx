import { constants } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { type Instance, render } from "ink";
import type { ReactNode } from "react";
import type { Client } from "../client/index.js";
import { codeOf } from "../errors.js";
import { generalRoom } from "../protocol/model/names.js";
import { App } from "./app.js";
import { ThemeContext, themeFor } from "./components/theme.js";
import { DaemonSync } from "./effects/daemon-sync.js";
import { EffectRunner } from "./effects/effect-runner.js";
import { withKeyAliases } from "./hooks/key-aliases.js";
import { ModelContext } from "./hooks/use-model.js";
import { InkClearContext } from "./hooks/use-terminal.js";
import { settingsFrom } from "./settings.js";
import { listedConversations, startOpening, switchTo } from "./state/conversations.js";
import { Model } from "./state/model.js";
import { initialState, type State } from "./state/state.js";
import { isNewcomer } from "./state/welcome.js";
import { pinWidths } from "./text/pin-widths.js";

/** On quitting, the UI waits this long for the daemon to take its last sends and read markers. */
const shutdownMs = 2000;
const fatalSignals = ["SIGHUP", "SIGINT", "SIGQUIT", "SIGTERM"] as const;

/** Chooses what to show first. A token may be limited to some conversations, and #general is listed all the same. */
async function firstConversation(client: Client, state: State): Promise<string | undefined> {
  const first = listedConversations(state).find(({ joined }) => joined)?.name ?? state.current;
  if (client.server === null) return first;
  const error = await client.call("history", { to: first, limit: 1 }).catch((error: unknown) => error);
  return codeOf(error) === "forbidden"
    ? state.conversations.find(({ messages }) => messages > 0)?.name
    : first;
}

/** Loads the first state from the daemon, shows the app until the user quits, and gives the exit status. */
export async function runApp(client: Client, target: string | undefined): Promise<number> {
  const { user, node } = await client.call("status", {});
  // A serial console reports no size.
  const size = { columns: process.stdout.columns || 80, rows: process.stdout.rows || 24 };
  const model = new Model({
    ...initialState({ user, node }, size, generalRoom),
    ...settingsFrom(process.env),
  });
  const sync = new DaemonSync(client, model);
  const runner = new EffectRunner(client, model);
  await sync.start();
  const welcoming = target === undefined && isNewcomer(model.state);
  if (target !== undefined) {
    model.update((state) => startOpening(state, target)[0]);
    await runner.open(target);
  }
  const first = target === undefined ? await firstConversation(client, model.state) : undefined;
  model.update((state) => ({ ...switchTo(state, first ?? state.current, { at: "newest" }), welcoming }));

  const status = await show(
    <ModelContext value={model}>
      <ThemeContext value={themeFor(process.env)}>
        <App sync={sync} runner={runner} />
      </ThemeContext>
    </ModelContext>,
    // The bare view has no borders to keep in place, and its text must copy unchanged.
    (output) => (model.state.view.name === "bare" ? output : pinWidths(output)),
    sync.refused,
  );
  sync.refused.throwIfAborted();

  const finished = Promise.allSettled([runner.finish(), model.state.online && sync.sendReadMarkers()]);
  await Promise.race([finished, sleep(shutdownMs, undefined, { ref: false })]);
  if (model.state.sending === 0) return status;
  process.stderr.write(
    "rdma-chat: The daemon has not confirmed your last message. Run `rdma-chat history` to see if it was sent.\n",
  );
  return status || 1;
}

/** Mounts the tree until it exits, `failed` aborts, a signal arrives or the terminal closes, and gives the exit status. */
async function show(
  tree: ReactNode,
  filter: (output: string) => string,
  failed: AbortSignal,
): Promise<number> {
  let status = 0;
  const quit = (newStatus: number) => {
    status ||= newStatus;
    ink.unmount();
  };
  const onSignal = (name: NodeJS.Signals) => quit(128 + constants.signals[name]);
  for (const name of fatalSignals) process.on(name, onSignal);
  // A terminal that has hung up fails every call, including the last ones, so these listeners stay.
  for (const stream of [process.stdin, process.stdout]) stream.on("error", () => onSignal("SIGHUP"));
  failed.addEventListener("abort", () => quit(1));
  process.stdin.on("end", () => quit(0));
  // Otherwise a crash would print its reason on the screen that is about to vanish.
  process.on("uncaughtExceptionMonitor", () => quit(1));
  // Ink does this too, but only after the first frame, when the user may already be typing.
  process.stdin.setRawMode(true);

  const write = (output: string, done?: () => void) => process.stdout.write(filter(output), done);
  const ink: Instance = render(<InkClearContext value={() => ink.clear()}>{tree}</InkClearContext>, {
    stdin: withKeyAliases(process.stdin),
    stdout: new Proxy(process.stdout, {
      get: (out, key) => (key === "write" ? write : Reflect.get(out, key)),
    }),
    alternateScreen: true,
    incrementalRendering: true,
    // Otherwise Ink draws nothing where the variable CI is set.
    interactive: true,
    exitOnCtrlC: false,
    patchConsole: false,
    // A key must not wait for the next frame. The update queue limits how often messages are drawn.
    maxFps: 250,
  });
  try {
    await ink.waitUntilExit();
    return status;
  } finally {
    for (const name of fatalSignals) process.off(name, onSignal);
    process.stdin.pause();
  }
}

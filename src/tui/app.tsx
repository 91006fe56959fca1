import type { ReactNode } from "react";
import { Window } from "./components/window.js";
import type { DaemonSync } from "./effects/daemon-sync.js";
import type { EffectRunner } from "./effects/effect-runner.js";
import { useDaemon } from "./hooks/use-daemon.js";
import { useDesktop } from "./hooks/use-desktop.js";
import { useKeyboard } from "./hooks/use-keyboard.js";
import { useTerminal } from "./hooks/use-terminal.js";

/** The root of the React tree. Its hooks change the state, and the window draws it. */
export function App({ sync, runner }: { sync: DaemonSync; runner: EffectRunner }): ReactNode {
  useDaemon(sync, runner);
  useKeyboard();
  useTerminal();
  useDesktop();
  return <Window />;
}

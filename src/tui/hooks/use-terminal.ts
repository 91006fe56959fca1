import { useApp, useStdout, useWindowSize } from "ink";
import { createContext, use, useCallback, useEffect, useInsertionEffect } from "react";
import type { State } from "../state/state.js";
import { useModel } from "./use-model.js";

// Ink sets raw mode, the alternate screen and bracketed paste. The UI adds focus reports, and leaves the
// mouse to the terminal. Line wrapping is off except in the bare view, so that a row that the terminal
// measures differently cannot push the others down. An earlier program may have left the keypad in
// application mode, so it is set to type digits.
const setModes = ({ view }: State) => `\x1b>\x1b[?1004h\x1b[?7${view.name === "bare" ? "h" : "l"}`;
const resetModes = "\x1b[?2026l\x1b[0m\x1b[?1004l\x1b[?7h";
const clearScreen = "\x1b[H\x1b[2J";
/** The terminal keeps its picture from here until the end of Ink's next frame. */
const holdPicture = "\x1b[?2026h";
const bellPauseMs = 1000;

/** Gives components the `clear` function of the mounted Ink instance, which Ink has no hook for. */
export const InkClearContext = createContext<(() => void) | null>(null);

/**
 * Makes Ink draw a whole frame on a cleared screen when the component mounts and unmounts, and whenever
 * `content` changes. Normally Ink writes only the lines that differ.
 */
export function useWholeFrames(content: string): void {
  const model = useModel();
  const clear = use(InkClearContext);
  const { stdout } = useStdout();
  // An insertion effect runs before Ink draws the change.
  // biome-ignore lint/correctness/useExhaustiveDependencies: a change of content is the trigger
  useInsertionEffect(() => {
    if (!clear) return;
    const startAfresh = () => {
      stdout.write(holdPicture);
      clear();
      stdout.write(clearScreen + setModes(model.state));
    };
    startAfresh();
    return startAfresh;
  }, [model, clear, stdout, content]);
}

/** Returns a function that draws the current frame again, after something else has disturbed the screen. */
function useRepaint(): () => Promise<void> {
  const { waitUntilRenderFlush } = useApp();
  const { write } = useStdout();
  return useCallback(async () => {
    await waitUntilRenderFlush();
    // Ink draws its frame again after anything that is written through it.
    write(clearScreen);
  }, [waitUntilRenderFlush, write]);
}

/** Looks after the terminal: its modes and size, the bell, Ctrl-L, suspending and quitting. */
export function useTerminal(): void {
  const model = useModel();
  const { exit } = useApp();
  const { stdout } = useStdout();
  const size = useWindowSize();
  const repaint = useRepaint();
  const suspend = useSuspend();

  useEffect(() => {
    stdout.write(setModes(model.state));
    return () => void stdout.write(resetModes);
  }, [model, stdout]);

  useEffect(() => {
    model.update((state) => ({ ...state, size }));
    void repaint();
  }, [model, size, repaint]);

  useEffect(() => {
    let rungAtMs = Number.NEGATIVE_INFINITY;
    return model.onEffect(({ type }) => {
      if (type === "quit") exit(0);
      else if (type === "redraw") void repaint();
      else if (type === "suspend") suspend();
      else if (type === "ring" && performance.now() - rungAtMs >= bellPauseMs) {
        rungAtMs = performance.now();
        stdout.write("\x07");
      }
    });
  }, [model, stdout, exit, repaint, suspend]);
}

/** Handles job control. The function that it returns stops the process, as Ctrl-Z does in a shell. */
function useSuspend(): () => void {
  const model = useModel();
  const { suspendTerminal } = useApp();
  const { stdout } = useStdout();
  const repaint = useRepaint();

  useEffect(() => {
    let released = false;
    const withTerminalReleased = async (action: () => void) => {
      if (released) return;
      released = true;
      await suspendTerminal(() => {
        stdout.write(resetModes);
        action();
      });
      // A terminal may report the focus at once, and that would be echoed until raw mode is back.
      stdout.write(setModes(model.state));
      released = false;
      // Node hears of no resize while it is stopped.
      process.kill(process.pid, "SIGWINCH");
      await repaint();
    };
    const stop = () =>
      withTerminalReleased(() => {
        // With no listener the signal stops the process, and the call returns once it may go on.
        listen("off");
        process.kill(0, "SIGTSTP");
        listen("on");
      });
    // After SIGSTOP, which cannot be caught, the shell may have changed the terminal's modes.
    const setUpAgain = () => withTerminalReleased(() => {});
    const listen = (change: "on" | "off") => {
      process[change]("SIGTSTP", stop);
      process[change]("SIGCONT", setUpAgain);
    };
    listen("on");
    return () => listen("off");
  }, [model, suspendTerminal, stdout, repaint]);

  return useCallback(() => void process.emit("SIGTSTP", "SIGTSTP"), []);
}

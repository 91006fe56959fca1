import { useInput, usePaste, useStdin } from "ink";
import { useEffect, useMemo } from "react";
import { press } from "../state/key-bindings.js";
import { KeyReader } from "./key-reader.js";
import { useModel } from "./use-model.js";

const pasteStart = "\x1b[200~";
const pasteEnd = "\x1b[201~";
const lostPasteMs = 2000;

/** Runs the key bindings for whatever the user types or pastes. */
export function useKeyboard(): void {
  const model = useModel();
  const reader = useMemo(
    () =>
      new KeyReader((keys) => {
        for (const key of keys) model.dispatch((state) => press(state, key));
      }),
    [model],
  );
  useKeyReader(reader);
  usePasteTimeout();
}

export function useKeyReader(reader: KeyReader): void {
  const { stdin } = useStdin();
  useInput((input, key) => reader.input(input, key));
  usePaste((text) => reader.paste(text));
  useEffect(() => {
    // Ink still does the reading. A stream emits "data" for each chunk that is read from it.
    const peek = (chunk: string) => reader.peek(chunk);
    stdin.on("data", peek);
    return () => {
      stdin.off("data", peek);
      reader.stop();
    };
  }, [stdin, reader]);
}

/** Ink waits for the end of a paste for ever. If the terminal never sends it, this does. */
function usePasteTimeout(): void {
  const { stdin } = useStdin();
  useEffect(() => {
    let timer: NodeJS.Timeout | undefined;
    const watch = (chunk: string) => {
      const [start, end] = [chunk.lastIndexOf(pasteStart), chunk.lastIndexOf(pasteEnd)];
      const open = start === end ? timer !== undefined : start > end;
      clearTimeout(timer);
      // If the paste has ended after all, Ink ignores the extra end mark.
      timer = open ? setTimeout(() => stdin.unshift(pasteEnd), lostPasteMs) : undefined;
    };
    stdin.on("data", watch);
    return () => {
      stdin.off("data", watch);
      clearTimeout(timer);
    };
  }, [stdin]);
}

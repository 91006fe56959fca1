import { useInput, usePaste, useStdin } from "ink";
import { useEffect, useMemo } from "react";
import { press } from "../state/key-bindings.js";
import type { Model } from "../state/model.js";
import { KeyReader } from "./key-reader.js";
import { useModel } from "./use-model.js";

const pasteStart = "\x1b[200~";
const pasteEnd = "\x1b[201~";
const lostPasteMs = 2000;
const pastePartLength = 64 * 1024;
const errorShownMs = 3000;

/** An error or a warning waits for the user's next key, so that it cannot be missed, and goes soon after it. */
function expireError(model: Model): void {
  const { notice } = model.state;
  if (notice?.tone !== "error" && notice?.tone !== "warn") return;
  const clear = () => model.update((state) => (state.notice === notice ? { ...state, notice: null } : state));
  setTimeout(clear, errorShownMs).unref();
}

/** Runs the key bindings for whatever the user types or pastes. */
export function useKeyboard(): void {
  const model = useModel();
  const reader = useMemo(
    () =>
      new KeyReader((keys) => {
        if (keys.some(({ name }) => name !== "focus" && name !== "blur")) expireError(model);
        for (const key of keys) model.dispatch((state) => press(state, key));
      }),
    [model],
  );
  useKeyReader(reader);
}

export function useKeyReader(reader: KeyReader): void {
  const { stdin } = useStdin();
  useInput((input, key) => reader.input(input, key));
  usePaste((text) => reader.paste(text));
  usePasteMarks(reader);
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

/**
 * Helps Ink with two kinds of paste, by adding marks to its input. Ink searches all of an unfinished paste
 * again for each new chunk, so a long one is cut into parts. And Ink waits for ever for the end of a paste,
 * so one that the terminal never ends is ended here.
 */
function usePasteMarks(reader: KeyReader): void {
  const { stdin } = useStdin();
  useEffect(() => {
    let timer: NodeJS.Timeout | undefined;
    /** The length of the unfinished paste, or null if there is none. */
    let length: number | null = null;
    let tail = "";
    const watch = (chunk: string) => {
      const text = tail + chunk;
      tail = text.slice(1 - pasteEnd.length);
      const [start, end] = [text.lastIndexOf(pasteStart), text.lastIndexOf(pasteEnd)];
      if (start !== end) length = start > end ? 0 : null;
      else if (length !== null) length += chunk.length;
      clearTimeout(timer);
      if (length === null) return;
      timer = setTimeout(() => stdin.unshift(pasteEnd), lostPasteMs);
      // The cut must not fall inside the terminal's own end mark.
      if (length < pastePartLength || tail.includes("\x1b")) return;
      reader.expectPartialPaste();
      stdin.unshift(pasteEnd + pasteStart);
    };
    stdin.on("data", watch);
    return () => {
      stdin.off("data", watch);
      clearTimeout(timer);
    };
  }, [stdin, reader]);
}

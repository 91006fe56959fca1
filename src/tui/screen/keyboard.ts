import { decode, isInsidePaste, type Key, pasteEnd } from "../input/keys.js";

/** Longer than the gaps within a paste or an escape sequence, shorter than a person notices. */
const quietMs = 15;
/** Once a paste is under way, a slow connection gets more time for the rest of it. */
const quietInPasteMs = 100;
/** A terminal that never ends its paste must not take the keyboard with it. */
const lostPasteMs = 2000;

/** Turns what the terminal sends into keys, and waits where only silence can settle their meaning. */
export function keyboard(onKeys: (keys: Key[]) => void): { feed(text: string): void; stop(): void } {
  let rest = "";
  let tail = "";
  let fed = 0;
  let bracketed = false;
  let timer: NodeJS.Timeout | undefined;

  function read(quiet: boolean): void {
    const decoded = decode(rest, quiet);
    rest = decoded.rest;
    bracketed = isInsidePaste(rest);
    if (decoded.keys.length > 0) onKeys(decoded.keys);
  }

  function settleAfter(delayMs: number): void {
    const seen = fed;
    // After a stall, timers run before input is read. The immediate lets waiting input go first.
    timer = setTimeout(() => setImmediate(() => fed === seen && read(true)), delayMs);
  }

  return {
    feed(text) {
      clearTimeout(timer);
      fed++;
      rest += text;
      // Reading a long paste again for each of its pieces would take quadratic time.
      bracketed &&= !(tail + text).includes(pasteEnd);
      tail = (tail + text).slice(-pasteEnd.length + 1);
      if (!bracketed) read(false);
      if (rest) settleAfter(bracketed ? lostPasteMs : /[\r\n][^\r\n]/.test(rest) ? quietInPasteMs : quietMs);
    },
    stop() {
      clearTimeout(timer);
      fed++;
    },
  };
}

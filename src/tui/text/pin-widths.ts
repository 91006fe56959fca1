import { widthOf } from "./graphemes.js";

/** Terminals agree on the width of Latin letters, punctuation and box drawing. These are the rest. */
const disputed = /(?:\p{Emoji}\uFE0F|[\u0590-\u200d\u231a-\u23ff\u25fd-\u{10ffff}])+/gu;

/**
 * Makes the cursor move by the width that Ink has measured, whatever the terminal thinks of the text.
 * Terminals disagree about joined emoji and several scripts, and the borders to their right would move.
 */
export function pinWidths(output: string): string {
  return output.replace(disputed, (run) => {
    const width = widthOf(run);
    // Save the cursor, write the run, restore the cursor, and step over the run.
    return width > 0 ? `\x1b7${run}\x1b8\x1b[${width}C` : run;
  });
}

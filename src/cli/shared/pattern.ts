// The regular expression of --match. Other people write the text, so no match may run without a limit.
import { setFlagsFromString } from "node:v8";
import { createContext, Script } from "node:vm";
import { usageError } from "../../command-line.js";
import { messageOf } from "../../errors.js";
import { limits } from "../../limits.js";
import { quoted } from "../../text/display.js";

const allowedMs = (text: string) => limits.matchMs * (1 + text.length / 2 ** 18);

function compile(source: string, ignoreCase: boolean): RegExp {
  // With this flag V8 finishes a runaway match in linear time. It cannot for -i, lookarounds or back-references.
  setFlagsFromString("--enable-experimental-regexp-engine-on-excessive-backtracks");
  // Unicode mode rejects everyday escapes such as \-, so use it only for the patterns that need it.
  const unicode = /\\[pPu]\{|[\u{10000}-\u{10ffff}]/u.test(source);
  try {
    return new RegExp(source, `${unicode ? "u" : ""}${ignoreCase ? "i" : ""}`);
  } catch (error) {
    const reason = messageOf(error).split(": ").at(-1)?.toLowerCase();
    throw usageError(
      `--match takes a JavaScript regular expression, and ${quoted(source)} is not valid: ${reason}.`,
    );
  }
}

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

/**
 * Returns a function that tests a text. It answers null if the match took too much time or memory, or was still
 * running at `deadline`, which is a value of `performance.now()`.
 */
export function createMatcher(
  source: string,
  ignoreCase: boolean,
  deadline: number,
): (text: string) => boolean | null {
  // The timeout of a script is the only way to interrupt a regular expression on this thread.
  const script = new Script("test()");
  const pattern = compile(source, ignoreCase);
  const context = createContext();
  const hasNoGroupOrRepeat = !/[(*+?{]/.test(source);
  return (text) => {
    // A timeout starts a thread, which costs far more than a simple match.
    if (hasNoGroupOrRepeat && source.length * text.length < 1e6) return pattern.test(text);
    context.test = () => pattern.test(text);
    const cpuLimit = cpuMs() + allowedMs(text) / 2;
    // A process that was suspended or starved of CPU has had no fair try, so it gets another.
    do {
      try {
        const timeout = Math.ceil(Math.max(1, Math.min(allowedMs(text), deadline - performance.now())));
        return script.runInContext(context, { timeout });
      } catch (error) {
        // The error comes from the script's context, so `instanceof Error` would not recognise it.
        const { name, code } = error as NodeJS.ErrnoException;
        if (name === "RangeError") return null;
        if (code !== "ERR_SCRIPT_EXECUTION_TIMEOUT") throw error;
      }
    } while (cpuMs() < cpuLimit && performance.now() < deadline);
    return null;
  };
}

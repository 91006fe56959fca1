import { quoted } from "../text/display.js";
import { nearest } from "../text/nearest.js";
import { commandAt, commands, findCommand } from "./command-table.js";
import { parseArguments, usageError } from "./shared/arguments.js";
import { flushed, print, report } from "./shared/output.js";

async function dispatch(args: string[]): Promise<number> {
  if (args[0] === "__complete") {
    await (await import("./completer.js")).printCandidates(args.slice(1));
    return 0;
  }
  const at = commandAt(args);
  const [name, rest] = [args[at], args.toSpliced(at, 1)];
  if (name === "help") return dispatch([...rest, "--help"]);
  if (name === undefined && (args.includes("--version") || args.includes("-V"))) {
    print((await import("../version.js")).version);
    return 0;
  }
  if (name === undefined && (args.includes("--help") || args.includes("-h"))) {
    (await import("./help.js")).printOverview();
    return 0;
  }
  const entry = findCommand(name ?? "open");
  if (!entry) {
    const guess = nearest(name ?? "", Object.keys(commands));
    throw usageError(
      `There is no command ${quoted(name ?? "")}. Did you mean ${guess}?\n\`rdma-chat --help\` lists them all.`,
    );
  }
  const command = (await entry.load()).default;
  const invocation = parseArguments(name ?? "open", command, rest);
  if (invocation !== "help") return (await command.run(invocation)) ?? 0;
  (await import("./help.js")).printHelp(name ?? "open", entry.summary, command);
  return 0;
}

/** Runs one command line, and ends the process. */
export async function main(args: string[]): Promise<never> {
  process.on("uncaughtException", (error) => process.exit(report(error)));
  const status = await dispatch(args).catch(async (error) => {
    await flushed();
    return report(error);
  });
  await flushed();
  process.exit(status);
}

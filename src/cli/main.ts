import { usageError } from "../command-line.js";
import { quoted } from "../text/display.js";
import { nearest } from "../text/nearest.js";
import { version } from "../version.js";
import { commands, findCommand, splitCommandName } from "./command-table.js";
import { parseInvocation } from "./invocation.js";
import { flushed, print, reportError } from "./shared/output.js";

const loadHelp = () => import("./help.js");

async function runCommand(name: string, args: string[]) {
  const entry = findCommand(name);
  if (!entry) {
    const suggestion = nearest(name, Object.keys(commands));
    throw usageError(
      `There is no command ${quoted(name)}. Did you mean ${suggestion}?\n\`rdma-chat --help\` lists them all.`,
    );
  }
  const command = (await entry.load()).default;
  const invocation = parseInvocation(name, command, args);
  if (invocation !== "help") return command.run(invocation);
  (await loadHelp()).printCommandHelp(name, entry.summary, command);
}

async function dispatch(args: string[]): ReturnType<typeof runCommand> {
  if (args[0] === "__complete") return (await import("./completer.js")).printCandidates(args.slice(1));
  const { name, rest } = splitCommandName(args);
  if (name === "help") {
    return rest.length === 0 ? (await loadHelp()).printFullHelp() : dispatch([...rest, "--help"]);
  }
  if (name === undefined) {
    if (args.includes("--version") || args.includes("-V")) return print(version);
    if (args.includes("--help") || args.includes("-h")) return (await loadHelp()).printOverview();
  }
  return runCommand(name ?? "open", rest);
}

/** Runs one command line and then ends the process. */
export async function main(args: string[]): Promise<never> {
  process.on("uncaughtException", (error) => process.exit(reportError(error)));
  const status = await dispatch(args).catch(async (error) => {
    await flushed();
    return reportError(error);
  });
  await flushed();
  process.exit(status ?? 0);
}

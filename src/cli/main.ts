import { usageError } from "../command-line.js";
import { quoted } from "../text/display.js";
import { nearest } from "../text/nearest.js";
import { version } from "../version.js";
import { commands, findCommand, splitCommandName } from "./command-table.js";
import { parseInvocation } from "./invocation.js";
import { type Command, type CommandEntry, findSubcommand } from "./shared/command.js";
import { flushed, print, reportError } from "./shared/output.js";
import { nameZoneFile } from "./shared/zone-file.js";

const loadHelp = () => import("./help.js");

/** Words that people try for something that another command does. */
const otherWords = new Map([
  ["search", "history --search WORDS"],
  ["grep", "history --search WORDS"],
  ["find", "history --search WORDS"],
  ["edit", "send --replace ID"],
  ["upload", "send --file PATH"],
  ["download", "get"],
]);

function hintFor(word: string): string {
  const suggestion = otherWords.get(word) ?? nearest(word, Object.keys(commands));
  return suggestion ? ` Did you mean ${suggestion}?` : "";
}

async function runCommand(name: string, args: string[]) {
  const entry = findCommand(name);
  if (!entry) {
    throw usageError(
      `There is no command ${quoted(name)}.${hintFor(name)}\n\`rdma-chat --help\` lists them all.`,
    );
  }
  // The program that `run` starts must get the environment unchanged.
  if (name !== "run") nameZoneFile();
  return runEntry(name, entry, args);
}

async function runEntry(name: string, entry: CommandEntry, args: string[]): ReturnType<Command["run"]> {
  const command = (await entry.load()).default;
  const { name: word, rest } = splitCommandName(args);
  const subcommand = findSubcommand(command, word);
  if (subcommand) return runEntry(`${name} ${word}`, subcommand, rest);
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

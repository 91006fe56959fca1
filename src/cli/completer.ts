// Answers `rdma-chat __complete WORD...`, which the scripts in commands/completion.ts call on Tab.
import { type Client, type ConnectOptions, connect } from "../client/index.js";
import { parseCommandLine } from "../command-line.js";
import { parseTarget } from "../protocol/model/names.js";
import { commands, findCommand, splitCommandName } from "./command-table.js";
import {
  type Command,
  choicesOf,
  commonOptions,
  daemonOf,
  findSubcommand,
  operandsOf,
  optionsOf,
} from "./shared/command.js";
import { print } from "./shared/output.js";
import { withDaemonTimeout } from "./shared/timeouts.js";

/** A list of words, or a kind of name that the shell completes by itself. */
type Candidates = "files" | "commands" | string[];

const daemonTimeoutMs = 2000;
/** Anyone can name a room, and the shell puts a candidate on the command line unquoted. */
const shellSafe = /^(--[a-z-]+=)?[#@]?[\p{L}\p{N}_.:@%+/-]+$/u;
/** Stands for the word being typed, to see where the parser puts it. No real argument can contain NUL. */
const placeholder = "\0";

async function fetchNames(kind: string, current: string, client: Client): Promise<string[]> {
  if (kind === "ID") return (await client.call("history", { limit: 20 })).messages.map(({ id }) => id);
  if (kind === "TOKEN-ID") return (await client.call("token.list", {})).tokens.map(({ id }) => id);
  if (kind === "USER") return (await client.call("who", {})).people.map(({ user }) => user);
  const { nodes } = await client.call("nodes", {});
  if (kind !== "TARGET" && kind !== "SENDER") return nodes;
  const [{ rooms }, { people }] = await Promise.all([client.call("rooms", {}), client.call("who", {})]);
  const [, user] = /^([^#@]+)@/.exec(current) ?? [];
  if (user) return nodes.map((node) => `${user}@${node}`);
  const senders = [...people.map(({ user }) => `@${user}`), ...nodes.map((node) => `${node}:`)];
  if (kind === "SENDER") return senders;
  // A conversation can outlive its node, if an administrator has forgotten that.
  const known = new Set(nodes);
  const names = rooms.flatMap(({ name }) => {
    const target = parseTarget(name);
    return "node" in target && !known.has(target.node) ? [] : name;
  });
  if (current.startsWith("#")) return [...names, ...senders];
  // A bare # would start a shell comment, so offer only the rooms that can be written without it.
  const bareNames = names.map((name) => name.replace(/^#(?=[^@:#-][^@:]*$)/, ""));
  return [...bareNames.filter((name) => !name.startsWith("#")), ...senders];
}

/** `kind` is the name that the command declares for a value or an operand, such as TARGET or PATH. */
async function completeValue(kind: string, current: string, daemon: ConnectOptions): Promise<Candidates> {
  if (kind === "PATH" || kind === "FILE") return "files";
  if (!/^(TARGET|ROOM|SENDER|USER|ID|TOKEN-ID|NODE|HOST|N\|HOSTS)$/.test(kind)) return choicesOf(kind) ?? [];
  const names = connect(daemon).then((client) =>
    fetchNames(kind === "ROOM" ? "TARGET" : kind, current, client),
  );
  return withDaemonTimeout(names, daemonTimeoutMs);
}

async function completeArgument(command: Command, before: string[], current: string): Promise<Candidates> {
  const { name: word, rest } = splitCommandName(before);
  const subcommand = findSubcommand(command, word);
  if (subcommand) return completeArgument((await subcommand.load()).default, rest, current);
  const specs = optionsOf(command);
  const { given, operands, operandsBeforeDashes } = parseCommandLine(specs, [...before, placeholder]);
  const daemon = daemonOf(command, given);
  const [option] = [...given].find(([, values]) => values.includes(placeholder)) ?? [];
  if (option) return completeValue(specs[option]?.value ?? "", current, daemon);

  const afterDashes = operandsBeforeDashes !== null;
  const [, prefix = "", name = "", value = ""] = /^(--([a-z-]+)=)(.*)$/.exec(current) ?? [];
  if (prefix && !afterDashes) {
    const candidates = await completeValue(specs[name]?.value ?? "", value, daemon);
    return typeof candidates === "string" ? candidates : candidates.map((word) => prefix + word);
  }
  if (current.startsWith("-") && !afterDashes) return Object.keys(specs).map((name) => `--${name}`);

  const declared = operandsOf(command);
  const index = operands.length - 1;
  const operand = declared[index] ?? declared.findLast(({ variadic }) => variadic);
  if (operand?.name !== "COMMAND") return completeValue(operand?.name ?? "", current, daemon);
  if (!afterDashes) return ["--"];
  return declared[index] ? "commands" : "files";
}

async function complete(before: string[], current: string): Promise<Candidates> {
  if (before.at(-1) === "--socket" || before.at(-1) === "--token-file") return "files";
  if (before.at(-1) === "--server") return [];
  const { name, rest } = splitCommandName(before);
  if (name === undefined || name === "help") {
    return current.startsWith("-")
      ? [...Object.keys(commonOptions), "version"].map((option) => `--${option}`).sort()
      : Object.keys(commands);
  }
  const command = (await findCommand(name)?.load())?.default;
  return command ? completeArgument(command, rest, current) : [];
}

/** The last word is the one being typed. */
export async function printCandidates(typed: string[]): Promise<void> {
  const words = typed.map((word) => word.replace(/^['"]|['"]$|\\/g, ""));
  const current = words.pop() ?? "";
  // With no daemon, or a mistake earlier on the line, Tab offers nothing and shows no error.
  const candidates = await complete(words, current).catch(() => []);
  if (typeof candidates === "string") return print(candidates);
  print("words");
  for (const word of new Set(candidates)) if (word.startsWith(current) && shellSafe.test(word)) print(word);
}

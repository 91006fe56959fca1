import { type Client, connect } from "../client/index.js";
import { commandAt, commands, findCommand } from "./command-table.js";
import { tokenize } from "./shared/arguments.js";
import { choicesOf, commonOptions, type OptionSpecs, operandsOf } from "./shared/command.js";
import { print } from "./shared/output.js";
import { answered } from "./shared/timeouts.js";

type Offer = "files" | "commands" | string[];

const patienceMs = 2000;
/** Anyone can name a room, and a shell puts a candidate on the command line as it is. */
const harmless = /^(--[a-z-]+=)?[#@]?[\p{L}\p{N}_.:@+/-]+$/u;

async function namesOf(kind: string, current: string, client: Client): Promise<string[]> {
  if (kind === "ID") return (await client.call("history", { limit: 20 })).messages.map(({ id }) => id);
  const { nodes } = await client.call("nodes", {});
  if (kind !== "TARGET" && kind !== "SENDER") return nodes;
  const [{ rooms }, { people }] = await Promise.all([client.call("rooms", {}), client.call("who", {})]);
  const [, user] = /^([^#@]+)@/.exec(current) ?? [];
  if (user) return nodes.map((node) => `${user}@${node}`);
  const others = [...people.map(({ user }) => `@${user}`), ...nodes.map((node) => `${node}:`)];
  if (kind === "SENDER") return others;
  // A bare # would start a comment, so rooms go without unless the user has typed one.
  const spell = (name: string) => (current.startsWith("#") ? name : name.replace(/^#(?=[^@:#-][^@:]*$)/, ""));
  return [
    ...rooms.map(({ name }) => spell(name)).filter((name) => name[0] !== "#" || current[0] === "#"),
    ...others,
  ];
}

async function valuesOf(kind: string, current: string, socket: string | undefined): Promise<Offer> {
  if (kind === "PATH" || kind === "FILE") return "files";
  if (!/^(TARGET|ROOM|SENDER|ID|NODE|HOST|N\|HOSTS)$/.test(kind)) return choicesOf(kind) ?? [];
  const ask = async () => namesOf(kind === "ROOM" ? "TARGET" : kind, current, await connect({ socket }));
  return answered(ask(), patienceMs).catch(() => []);
}

async function offerFor(before: string[], current: string): Promise<Offer> {
  const at = commandAt(before);
  if (before.at(-1) === "--socket") return "files";
  if (at >= before.length || before[at] === "help") {
    return current.startsWith("-") ? ["--help", "--socket", "--version"] : Object.keys(commands);
  }
  const command = (await findCommand(before[at] ?? "")?.load())?.default;
  if (!command) return [];
  const specs: OptionSpecs = { ...command.options, ...commonOptions };
  const tokens = tokenize(specs, before.toSpliced(at, 1));
  const options = tokens.filter((token) => token.kind === "option");
  const socket = options.findLast(({ name }) => name === "socket")?.value;
  const last = tokens.at(-1);
  const awaited = last?.kind === "option" && last.value === undefined && specs[last.name]?.value;
  if (awaited) return valuesOf(awaited, current, socket);

  const ended = tokens.some(({ kind }) => kind === "option-terminator");
  const [, flag = "", name = "", value = ""] = /^(--([a-z-]+)=)(.*)$/.exec(current) ?? [];
  if (flag && !ended) {
    const offer = await valuesOf(specs[name]?.value ?? "", value, socket);
    return typeof offer === "string" ? offer : offer.map((word) => flag + word);
  }
  if (current.startsWith("-") && !ended) return Object.keys(specs).map((name) => `--${name}`);

  const operands = operandsOf(command);
  const index = tokens.filter(({ kind }) => kind === "positional").length;
  const operand = operands[index] ?? operands.findLast(({ many }) => many);
  if (operand?.name === "COMMAND") return !ended ? ["--"] : operands[index] ? "commands" : "files";
  return valuesOf(operand?.name ?? "", current, socket);
}

/** For the scripts in completion.ts. The last word is the one being typed. */
export async function printCandidates(typed: string[]): Promise<void> {
  const words = typed.map((word) => word.replace(/^['"]|['"]$|\\/g, ""));
  const current = words.pop() ?? "";
  const offer = await offerFor(words, current);
  if (typeof offer === "string") return print(offer);
  print("words");
  for (const word of new Set(offer)) if (word.startsWith(current) && harmless.test(word)) print(word);
}

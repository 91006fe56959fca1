import { parseArgs } from "node:util";
import { ChatError } from "../../errors.js";
import { quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import {
  type Command,
  choicesOf,
  commonOptions,
  type Invocation,
  type OptionSpecs,
  operandsOf,
} from "./command.js";

export function usageError(message: string): ChatError {
  return new ChatError("invalid", message);
}

function checkChoice(what: string, name: string, given: string): void {
  const choices = choicesOf(name);
  if (choices && !choices.includes(given)) {
    throw usageError(`${what} takes ${choices.join(" or ")}, not ${quoted(given)}.`);
  }
}

function unknownOption(name: string, command: Command, word: string): ChatError {
  const names = Object.keys({ ...command.options, ...commonOptions });
  const guess = word.startsWith("--")
    ? ` Did you mean --${nearest(word.slice(2).split("=")[0] ?? "", names)}?`
    : "";
  const hint = command.habits?.words.includes(word) ? `${command.habits.hint} ` : "";
  const remedy = /TEXT|COMMAND/.test(command.operands ?? "")
    ? `Put -- before words that start with a dash: rdma-chat ${name} ops -- ...`
    : `${hint}See \`rdma-chat ${name} --help\`.`;
  return usageError(`${name} has no option ${quoted(word)}.${guess}\n${remedy}`);
}

function checkOperands(name: string, command: Command, given: string[]): void {
  const wanted = operandsOf(command);
  const usage = `Usage: rdma-chat ${name} ${command.operands ?? ""}`.trim();
  const missing = wanted[given.length];
  if (missing?.name === "TARGET" && !missing.optional) {
    throw usageError(
      `${name} needs a TARGET, such as ops, @alice or node2:.\nA bare # starts a shell comment: write ops or '#ops', not #ops.`,
    );
  }
  if (missing && !missing.optional) throw usageError(`${name} needs ${missing.name}.\n${usage}`);
  const extra = wanted.at(-1)?.many ? undefined : given[wanted.length];
  if (extra !== undefined) throw usageError(`${quoted(extra)} is one word too many.\n${usage}`);
  for (const [index, word] of given.slice(0, wanted.length).entries()) {
    checkChoice(name, wanted[index]?.name ?? "", word);
  }
}

/** Options may stand anywhere before `--`. */
export function tokenize(specs: OptionSpecs, args: string[]) {
  const options = Object.fromEntries(
    Object.entries(specs).map(([name, { value, short }]) => [
      name,
      { type: value ? ("string" as const) : ("boolean" as const), ...(short ? { short } : {}) },
    ]),
  );
  return parseArgs({ args, options, strict: false, tokens: true }).tokens;
}

export function parseArguments(name: string, command: Command, args: string[]): Invocation | "help" {
  const specs: OptionSpecs = { ...commonOptions, ...command.options };
  const values: Record<string, string | string[] | true> = {};
  const operands: string[] = [];
  let dashesAt: number | null = null;
  for (const token of tokenize(specs, args)) {
    if (token.kind === "positional") operands.push(token.value);
    else if (token.kind === "option-terminator") dashesAt = operands.length;
    else {
      const word = args[token.index] ?? token.rawName;
      const spec = Object.hasOwn(specs, token.name) ? specs[token.name] : undefined;
      // The text "-hello" must not pass for -h, which would exit 0 with nothing sent.
      if (token.name === "help" && word === token.rawName) return "help";
      if (!spec || token.name === "help") throw unknownOption(name, command, word);
      const { value, rawName } = token;
      if (!spec.value && value !== undefined) throw usageError(`${rawName} takes no value.`);
      if (spec.value && (value === undefined || (!token.inlineValue && value.startsWith("--")))) {
        throw usageError(`${rawName} needs a value: ${rawName} ${spec.value}.`);
      }
      if (spec.value && value !== undefined) checkChoice(rawName, spec.value, value);
      const earlier = values[token.name];
      values[token.name] = spec.repeats
        ? [...(Array.isArray(earlier) ? earlier : []), value ?? ""]
        : (value ?? true);
    }
  }
  checkOperands(name, command, operands);
  const socket = typeof values.socket === "string" ? values.socket : undefined;
  return { operands, dashesAt, options: values as Invocation["options"], socket };
}

/** Refuses more than one of these options. */
export function atMostOne(options: Record<string, unknown>, ...names: string[]): void {
  const [first, second] = names.filter((name) => options[name] !== undefined);
  if (second) throw usageError(`--${first} and --${second} do not go together: choose one.`);
}

export function parseWhole(flag: string, text: string, least = 0, most = Number.MAX_SAFE_INTEGER): number {
  if (/^\d+$/.test(text) && Number(text) >= least && Number(text) <= most) return Number(text);
  const range = most === Number.MAX_SAFE_INTEGER ? `from ${least} up` : `from ${least} to ${most}`;
  throw usageError(`${flag} takes a whole number ${range}, not ${quoted(text)}.`);
}

// Checks a parsed command line against the command's declaration.
import { helpOption, type OptionSpecs, parseCommandLine, usageError } from "../command-line.js";
import { quoted } from "../text/display.js";
import {
  type Command,
  choicesOf,
  daemonOf,
  type Invocation,
  operandsOf,
  optionsOf,
  serverOptions,
} from "./shared/command.js";

function checkChoice(subject: string, declared: string, given: string): void {
  const choices = choicesOf(declared);
  if (choices && !choices.includes(given)) {
    throw usageError(`${subject} takes ${choices.join(" or ")}, not ${quoted(given)}.`);
  }
}

function checkOperands(name: string, command: Command, given: string[]): void {
  const declared = operandsOf(command);
  const usage = `Usage: rdma-chat ${name} ${command.operands ?? ""}`.trim();
  const missing = declared[given.length];
  if (missing?.name === "TARGET" && !missing.optional) {
    throw usageError(
      `${name} needs a TARGET, such as ops, @alice or node2:.\nA bare # starts a shell comment, so write ops or '#ops' instead of #ops.`,
    );
  }
  if (missing && !missing.optional) throw usageError(`${name} needs ${missing.name}.\n${usage}`);
  const extra = declared.at(-1)?.variadic ? undefined : given[declared.length];
  if (extra !== undefined)
    throw usageError(`${name} does not expect the argument ${quoted(extra)}.\n${usage}`);
  for (const [index, word] of given.slice(0, declared.length).entries()) {
    checkChoice(name, declared[index]?.name ?? "", word);
  }
}

function optionValues(specs: OptionSpecs, given: Map<string, string[]>): Invocation["options"] {
  const entries = Array.from(given, ([name, texts]) => {
    const { value, repeatable } = specs[name] ?? {};
    if (!value) return [name, true];
    for (const text of texts) checkChoice(`--${name}`, value, text);
    return [name, repeatable ? texts : texts.at(-1)];
  });
  return Object.fromEntries(entries);
}

function adviceFor(name: string, command: Command, unknownOption: string): string {
  if (/TEXT|COMMAND/.test(command.operands ?? "")) {
    return `Put -- before words that start with a dash: rdma-chat ${name} ops -- ...`;
  }
  const { options, hint } = command.unknownOptionHints ?? {};
  return `${options?.includes(unknownOption) ? `${hint} ` : ""}See \`rdma-chat ${name} --help\`.`;
}

/** Returns "help" if the user asked for it, and throws a usage error for a mistake. */
export function parseInvocation(name: string, command: Command, args: string[]): Invocation | "help" {
  const specs = { ...optionsOf(command), ...serverOptions };
  const parse = (specs: OptionSpecs, words: string[]): Invocation => {
    const { given, ...rest } = parseCommandLine(specs, words, (word) => adviceFor(name, command, word));
    return { ...rest, options: optionValues(specs, given), daemon: daemonOf(command, given) };
  };
  // Mistakes after --help are ignored. Only the parser can tell -h from the value in `--label -h`.
  const asksForHelp = (word: string, index: number) =>
    (word === "-h" || word === "--help") && "help" in parse(specs, args.slice(0, index + 1)).options;
  if (args.some(asksForHelp)) return "help";

  // Without its short form, the text "-hh" cannot pass for a request for help and exit 0 with nothing sent.
  const invocation = parse({ ...specs, help: { help: helpOption.help } }, args);
  const misplaced =
    command.localOnly && Object.keys(serverOptions).find((option) => option in invocation.options);
  if (misplaced) throw usageError(`${name} cannot use --${misplaced}, because ${command.localOnly}.`);
  checkOperands(name, command, invocation.operands);
  return invocation;
}

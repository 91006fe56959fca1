// How rdma-chat and rdma-chatd both set up commander, to parse a command line and to format its help.
import { Command, Help, Option } from "commander";
import { ChatError } from "./errors.js";
import { quoted } from "./text/display.js";
import { nearest } from "./text/nearest.js";

export interface OptionSpec {
  help: string;
  /** The name of its value, such as the T of `--timeout T`. A switch has none. */
  value?: string;
  short?: string;
  /** Every value counts if the option is given several times. Otherwise only the last one does. */
  repeatable?: true;
}

export type OptionSpecs = Record<string, OptionSpec>;

export interface CommandLine {
  /** Every value given for each option, in order. A switch has the value "true". */
  given: Map<string, string[]>;
  operands: string[];
  /** How many operands come before `--`, or null if there is no `--`. */
  operandsBeforeDashes: number | null;
}

export interface HelpPage {
  name: string;
  usage: string;
  description: string;
  options: OptionSpecs;
  commands?: { name: string; summary: string; group: string }[];
  /** Further lists, by title. Each row is a term and, optionally, its meaning. */
  sections?: Record<string, (readonly [term: string, meaning?: string])[]>;
  footer?: string;
}

export const helpOption = { short: "h", help: "Show this help." } as const;
export const versionOption = { short: "V", help: "Show the version." } as const;

/** An error that makes the program exit 2. Pass any text from the user through `quoted` first. */
export function usageError(message: string): ChatError {
  return new ChatError("invalid", message);
}

function createParser(specs: OptionSpecs): Command {
  const parser = new Command().helpOption(false).helpCommand(false);
  for (const [name, { help, value, short }] of Object.entries(specs)) {
    parser.addOption(new Option(`${short ? `-${short}, ` : ""}--${name}${value ? ` <${value}>` : ""}`, help));
  }
  return parser;
}

/**
 * Options may appear anywhere before `--`. A mistake throws a usage error. For an unknown option,
 * `adviceFor` may supply a second line.
 */
export function parseCommandLine(
  specs: OptionSpecs,
  args: string[],
  adviceFor?: (unknownOption: string) => string,
): CommandLine {
  const dashes = args.indexOf("--");
  const words = dashes < 0 ? args : args.slice(0, dashes);
  const missingValue = (name: string) =>
    usageError(`--${name} needs a value: --${name} ${specs[name]?.value}.`);
  const given = new Map<string, string[]>();

  // The only error that parseOptions reports by itself is a missing value, and its text names the option.
  const parser = createParser(specs).configureOutput({
    outputError(text) {
      throw missingValue(/--([\w-]+)/.exec(text)?.[1] ?? "");
    },
  });
  for (const name of Object.keys(specs)) {
    parser.on(`option:${name}`, (value: string = "true") => {
      // With an empty shell variable, `--once $KEY --wait` must not take --wait for the key.
      if (value.startsWith("--") && words.includes(value) && !words.includes(`--${name}=${value}`)) {
        throw missingValue(name);
      }
      given.set(name, [...(given.get(name) ?? []), value]);
    });
  }
  const { operands, unknown } = parser.parseOptions(words);

  // Commander takes -5 for an operand. Here all text that starts with a dash has to follow `--`.
  const word = operands.find((operand) => /^-./.test(operand)) ?? unknown[0];
  if (word !== undefined) {
    const name = /^--([^=]*)/.exec(word)?.[1];
    if (name && Object.hasOwn(specs, name)) throw usageError(`--${name} takes no value.`);
    const suggestion = name && nearest(name.toLowerCase(), Object.keys(specs));
    const problem = `Unknown option ${quoted(name ? `--${name}` : word)}.${suggestion ? ` Did you mean --${suggestion}?` : ""}`;
    throw usageError(adviceFor ? `${problem}\n${adviceFor(word)}` : problem);
  }
  if (dashes < 0) return { given, operands, operandsBeforeDashes: null };
  return { given, operands: operands.concat(args.slice(dashes + 1)), operandsBeforeDashes: operands.length };
}

/** The text of a help page, wrapped to the terminal's width and with no final newline. */
export function formatHelp(page: HelpPage, styleTitle = (title: string) => title): string {
  const helpWidth = Math.min(process.stdout.columns || 80, 120);
  const parser = createParser(page.options).name(page.name).usage(page.usage).description(page.description);
  for (const { name, summary, group } of page.commands ?? []) {
    parser.command(name).summary(summary).helpGroup(`${group}:`);
  }
  const help = Object.assign(new Help(), {
    helpWidth,
    styleTitle,
    optionTerm: (option: Option) =>
      option.flags.replace(/[<>]/g, "") + (page.options[option.name()]?.repeatable ? " ..." : ""),
  });
  const sections = Object.entries(page.sections ?? {}).flatMap(([title, rows]) => {
    const termWidth = Math.max(...rows.map(([term]) => term.length));
    const items = rows.map(([term, meaning = ""]) => help.formatItem(term, termWidth, meaning, help));
    return help.formatItemList(`${title}:`, items, help);
  });
  return [help.formatHelp(parser, help), ...sections, help.boxWrap(page.footer ?? "", helpWidth)]
    .join("\n")
    .trimEnd();
}

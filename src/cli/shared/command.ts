// What a command declares. Its parsing, help, tab completion and manual page all come from that.
import type { ConnectOptions } from "../../client/index.js";
import { helpOption, type OptionSpecs, usageError } from "../../command-line.js";

/** The options that were given, by their long names. */
export type OptionValues<O extends OptionSpecs> = {
  [K in keyof O]?: O[K] extends { repeatable: true }
    ? string[]
    : O[K] extends { value: string }
      ? string
      : true;
};

export interface Invocation<O extends OptionSpecs = OptionSpecs> {
  operands: string[];
  /** How many operands come before `--`, or null if there is no `--`. */
  operandsBeforeDashes: number | null;
  options: OptionValues<O>;
  /** What --socket, --server and --token-file say, to pass to `connect`. */
  daemon: ConnectOptions;
}

export interface Command<O extends OptionSpecs = OptionSpecs> {
  /** Such as `TARGET [TEXT...]` or `rping|pingpong [HOST]`. The parser checks their number and choices. */
  operands?: string;
  /** The help shows this after the summary, and wraps it. */
  details?: string;
  /** A `value` in lower case, such as `rdma|tcp`, lists the only values that the option accepts. */
  options: O;
  /** Set if the command cannot use a server. It gives the reason, and follows "because". */
  localOnly?: string;
  /** Hints for options that this command lacks, but that people type out of habit from other tools. */
  unknownOptionHints?: { options: string[]; hint: string };
  /** Whole command lines. A test parses them. */
  examples: string[];
  /** If the first operand names one of these, it runs in place of this command. */
  subcommands?: Record<string, CommandEntry>;
  /** Returns the exit status, or nothing for 0, and the process then ends. A ChatError has its own status. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a function with no return statement has to fit this type
  run(invocation: Invocation<O>): Promise<number | void>;
}

export interface CommandEntry {
  /** What the command does, as a short phrase with no full stop. */
  summary: string;
  /** A command is loaded only when it runs, so that no command pays for another's imports. */
  load(): Promise<{ default: Command }>;
}

/** A command that does nothing but lead to its subcommands, each of which has its own options and help. */
export function defineGroup(group: Required<Pick<Command, "details" | "examples" | "subcommands">>): Command {
  return {
    ...group,
    operands: `${Object.keys(group.subcommands).join("|")} [ARGUMENT...]`,
    options: {},
    run: () => Promise.reject(usageError("Put the subcommand before --.")),
  };
}

export function findSubcommand(
  { subcommands = {} }: Command,
  name: string | undefined,
): CommandEntry | undefined {
  return name !== undefined && Object.hasOwn(subcommands, name) ? subcommands[name] : undefined;
}

/** Gives `run` the types of the command's own options. */
export function defineCommand<const O extends OptionSpecs>(command: Command<O>): Command {
  return command as unknown as Command;
}

export const jsonOption = { help: "Print one JSON object per line." } as const;

export const serverOptions = {
  server: { value: "HOSTS", help: "Use a daemon on these hosts (or set $RDMA_CHAT_SERVER)." },
  "token-file": { value: "FILE", help: "Read the token for --server (or set $RDMA_CHAT_TOKEN)." },
} as const;

export const commonOptions = {
  socket: { value: "PATH", help: "Use the daemon at this socket (or set $RDMA_CHAT_SOCKET)." },
  ...serverOptions,
  help: helpOption,
} as const;

export function optionsOf(command: Command): OptionSpecs {
  const { socket, help } = commonOptions;
  return { ...command.options, ...(command.localOnly ? { socket, help } : commonOptions) };
}

export function daemonOf(command: Command, given: Map<string, string[]>): ConnectOptions {
  const [socket, server, tokenFile] = ["socket", "server", "token-file"].map((name) =>
    given.get(name)?.at(-1),
  );
  return command.localOnly ? { socket, server: null } : { socket, server, tokenFile };
}

export function operandsOf(command: Command): { name: string; optional: boolean; variadic: boolean }[] {
  return (command.operands?.split(" ") ?? [])
    .filter((word) => word !== "--")
    .map((word) => ({
      name: word.replace(/[[\].]/g, ""),
      optional: word[0] === "[",
      variadic: word.includes("..."),
    }));
}

/** The choices for a value or an operand that is declared as `a|b`, or null if it may be anything. */
export function choicesOf(name: string): string[] | null {
  return /^[a-z][a-z0-9|-]*$/.test(name) ? name.split("|") : null;
}

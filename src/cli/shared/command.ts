export interface OptionSpec {
  help: string;
  /** The name of its value, as in `--timeout T`; none for a switch. `a|b` lists all that it may be. */
  value?: string;
  short?: string;
  /** It may be given more than once, and comes as a list. */
  repeats?: true;
}

export type OptionSpecs = Record<string, OptionSpec>;

export type OptionValues<O extends OptionSpecs> = {
  [K in keyof O]?: O[K] extends { repeats: true } ? string[] : O[K] extends { value: string } ? string : true;
};

export interface Invocation<O extends OptionSpecs = OptionSpecs> {
  operands: string[];
  /** How many of the operands stand before `--`; null if there is none. */
  dashesAt: number | null;
  options: OptionValues<O>;
  /** --socket, for `connect({ socket })`. */
  socket: string | undefined;
}

/** Parsing, help and completion all come from this. */
export interface Command<O extends OptionSpecs = OptionSpecs> {
  /** Such as `TARGET [TEXT...]` or `rping|pingpong [HOST]`. Their number and their choices are checked. */
  operands?: string;
  details?: string;
  options: O;
  /** Options that people bring from other tools, and what to tell them. */
  habits?: { words: string[]; hint: string };
  /** Whole command lines. */
  examples: string[];
  /** Gives the exit status, or nothing for 0. The process ends then. A ChatError brings its own status. */
  // biome-ignore lint/suspicious/noConfusingVoidType: a body with no return statement has to fit
  run(invocation: Invocation<O>): Promise<number | void>;
}

export function defineCommand<const O extends OptionSpecs>(command: Command<O>): Command {
  return command as unknown as Command;
}

export const jsonOption = { help: "print one JSON object a line" } as const;

export const commonOptions = {
  socket: {
    value: "PATH",
    help: "the daemon's socket (default: $RDMA_CHAT_SOCKET, your own, the service's)",
  },
  help: { short: "h", help: "show this help" },
} as const;

/** The words that a value or an operand spelt `a|b` may be; null if it is free. */
export function choicesOf(name: string): string[] | null {
  return /^[a-z][a-z0-9|-]*$/.test(name) ? name.split("|") : null;
}

export function operandsOf(command: Command): { name: string; optional: boolean; many: boolean }[] {
  return (command.operands?.split(" ") ?? [])
    .filter((word) => word !== "--")
    .map((word) => ({
      name: word.replace(/[[\].]/g, ""),
      optional: word[0] === "[",
      many: word.includes("..."),
    }));
}

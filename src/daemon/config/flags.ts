import { dirname, resolve } from "node:path";
import { parseArgs } from "node:util";
import { ChatError } from "../../errors.js";
import { defaultConfigFile } from "../../protocol/api/default-paths.js";
import { quoted } from "../../text/display.js";
import { nearest } from "../../text/nearest.js";
import { withLocation } from "./errors.js";
import { isOptionName, type Option, options, parsePath, readValues, type Values } from "./options.js";

/** The command line, with every path made absolute. */
export interface Flags {
  action: "run" | "detach" | "check" | "help" | "version";
  configFile: string | null;
  /** Where config.toml and cluster.key are looked for. */
  configDir: string;
  values: Partial<Values>;
}

type Flag = Pick<Option<unknown>, "value" | "help" | "repeatable">;

const flagTable = new Map<string, Flag>([
  ["config", { value: "FILE", help: `the config file (${defaultConfigFile})` }],
  ...Object.entries(options),
  ["detach", { help: "go to the background once the socket answers" }],
  ["check", { help: "check the settings, print them and exit" }],
  ["version", { help: "print the version" }],
  ["help", { help: "print this" }],
]);

export const flagNames = [...flagTable.keys()];

export function helpText(): string {
  const rows = [...flagTable].map(([name, { value, help, repeatable }]) => {
    const usage = `--${name}${value ? ` ${value}` : ""}${repeatable ? " ..." : ""}`;
    return `  ${usage.padEnd(27)}${help}`;
  });
  return `Usage: rdma-chatd [options]

Keeps this node's messages, and its links to the other nodes.

Options:
${rows.join("\n")}

Each setting is also a key of the config file; flags win. "..." may be repeated.
SIGHUP reloads peers and keys. SIGTERM stops the daemon.

Example:
  rdma-chat keygen cluster.key      # once; copy it to every node
  rdma-chatd --key-file cluster.key --peer 'gpu[01-16]' --detach
`;
}

function refuse(message: string): never {
  throw new ChatError("invalid", message);
}

/** The values of each flag, in order. A switch's is "true". */
function gather(args: string[]): Map<string, string[]> {
  const types = [...flagTable].map(([name, { value }]) => [name, { type: value ? "string" : "boolean" }]);
  const { tokens } = parseArgs({ args, options: Object.fromEntries(types), strict: false, tokens: true });
  const given = new Map<string, string[]>();
  for (const token of tokens) {
    if (token.kind === "option-terminator") continue;
    if (token.kind === "positional") {
      refuse(`Unexpected ${quoted(token.value)}: a flag takes one value, as in --peer a,b. See --help.`);
    }
    const name = { "-h": "help", "-V": "version" }[token.rawName] ?? token.name;
    const flag = flagTable.get(name);
    if (!flag) {
      const hint =
        name.length > 1 ? `Did you mean --${nearest(name.toLowerCase(), flagNames)}?` : "See --help.";
      refuse(`Unknown option ${quoted(token.rawName)}. ${hint}`);
    }
    // An empty shell variable would otherwise make the next flag the value.
    const missing = token.value === undefined || (!token.inlineValue && token.value.startsWith("--"));
    if (flag.value && missing) refuse(`--${name} needs a value: --${name} ${flag.value}.`);
    if (!flag.value && token.value !== undefined) refuse(`--${name} takes no value.`);
    given.set(name, [...(given.get(name) ?? []), token.value ?? "true"]);
  }
  return given;
}

export function parseFlags(args: string[]): Flags {
  const given = gather(args);
  const config = given.get("config")?.at(-1);
  const settings = [...given].flatMap(([name, texts]) =>
    isOptionName(name) ? [[name, texts] as const] : [],
  );
  return {
    action: (["help", "version", "check", "detach"] as const).find((name) => given.has(name)) ?? "run",
    configFile: config === undefined ? null : withLocation("--config", () => parsePath(config, ".")),
    configDir: resolve(process.env.RDMA_CHAT_CONFIG_DIR || dirname(defaultConfigFile)),
    values: readValues(new Map(settings), ".", (name) => `--${name}`),
  };
}

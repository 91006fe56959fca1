import { existsSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import {
  formatHelp,
  helpOption,
  type OptionSpecs,
  parseCommandLine,
  usageError,
  versionOption,
} from "../../command-line.js";
import { defaultConfigFile, userConfigHome } from "../../protocol/api/default-paths.js";
import { quoted } from "../../text/display.js";
import { withLocation } from "./errors.js";
import { isOptionName, options, parsePath, readValues, type Values } from "./options.js";

/** The command line, with every path made absolute. */
export interface Flags {
  action: "run" | "detach" | "check" | "repair" | "restore" | "help" | "version";
  configFile: string | null;
  /** The file that --restore names. */
  backupFile?: string;
  /** The folder in which to look for config.toml and cluster.key. */
  configDir: string;
  values: Partial<Values>;
}

const flagSpecs: OptionSpecs = {
  config: { value: "FILE", help: `Read this config file (default: ${defaultConfigFile}).` },
  ...options,
  detach: { help: "Move to the background once the socket answers." },
  check: { help: "Check the settings, print them and exit." },
  repair: { help: "Salvage a damaged store, keep the original aside, and exit." },
  restore: { value: "FILE", help: "Put a backup in place of the store, keep that aside, and exit." },
  version: versionOption,
  help: helpOption,
};

export const flagNames = Object.keys(flagSpecs);

export function helpText(): string {
  const text = formatHelp({
    name: "rdma-chatd",
    usage: "[OPTIONS]",
    description: "The daemon stores this node's messages and keeps its links to the other nodes.",
    options: flagSpecs,
    sections: {
      Examples: [
        ["rdma-chat keygen cluster.key    # do this once, and copy the key to every node"],
        ["rdma-chatd --key-file cluster.key --peer 'gpu[01-16]' --detach"],
      ],
    },
    footer:
      "Every setting can also be a key in the config file, and a flag overrides the file. " +
      'Options marked "..." may be repeated. SIGHUP reloads the peers, keys, log level, admin group and rate limit. SIGTERM stops the daemon.',
  });
  return `${text}\n`;
}

/** The folder that `rdma-chat service install --user` has set up for this user, if there is one. */
function userConfigDir(): string | null {
  const { HOME } = process.env;
  if (!HOME || process.geteuid?.() === 0) return null;
  const folder = join(userConfigHome(HOME), "rdma-chat");
  return existsSync(join(folder, "config.toml")) ? folder : null;
}

export function parseFlags(args: string[]): Flags {
  const {
    given,
    operands: [operand],
  } = parseCommandLine(flagSpecs, args);
  if (operand !== undefined) {
    throw usageError(
      `Unexpected ${quoted(operand)}. Each flag takes one value, as in --peer a,b. See --help.`,
    );
  }
  const config = given.get("config")?.at(-1);
  const backup = given.get("restore")?.at(-1);
  if (backup !== undefined && given.has("repair")) throw usageError("Choose either --repair or --restore.");
  const settings = [...given].flatMap(([name, texts]) =>
    isOptionName(name) ? [[name, texts] as const] : [],
  );
  const isOwnDaemon = config === undefined && !given.has("state-dir");
  return {
    action:
      (["help", "version", "check", "repair", "restore", "detach"] as const).find((name) =>
        given.has(name),
      ) ?? "run",
    configFile: config === undefined ? null : withLocation("--config", () => parsePath(config, ".")),
    ...(backup !== undefined && { backupFile: withLocation("--restore", () => parsePath(backup, ".")) }),
    configDir: resolve(
      process.env.RDMA_CHAT_CONFIG_DIR || (isOwnDaemon && userConfigDir()) || dirname(defaultConfigFile),
    ),
    values: readValues(new Map(settings), ".", (name) => `--${name}`),
  };
}

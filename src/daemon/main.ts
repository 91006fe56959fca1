import { ChatError, messageOf } from "../errors.js";
import { serviceStateDir } from "../protocol/api/default-paths.js";
import { version } from "../version.js";
import { describeConfig } from "./config/describe.js";
import { type Flags, helpText, parseFlags } from "./config/flags.js";
import { type Config, loadConfig } from "./config/load.js";
import { checkPaths, preparePaths } from "./config/paths.js";
import { Signals } from "./process/signals.js";
import { goesToJournal, priorityPrefix } from "./process/systemd.js";

/** Resolves once the text has been written, or its reader has gone away. */
function print(stream: NodeJS.WriteStream, text: string): Promise<unknown> {
  return new Promise((resolve) => stream.on("error", resolve).write(text, resolve));
}

/** Loads the store, the links and the logger only now, so that --help and --check stay quick. */
async function serve(flags: Flags, config: Config, onReady?: () => unknown): Promise<void> {
  const signals = new Signals();
  const addonProblem = (await import("./system/native-check.js")).diagnoseNativeAddons();
  if (addonProblem) throw new Error(addonProblem);
  await (await import("./serve.js")).serve(flags, config, signals, onReady);
}

async function serveDetached(): Promise<void> {
  const parent = new (await import("./process/detach.js")).ParentChannel();
  const { flags, config } = await parent.receiveStartupData();
  try {
    await serve(flags, config, () => parent.reportReady());
  } catch (error) {
    await parent.reportFailure(error);
    throw error;
  }
}

async function run(flags: Flags): Promise<unknown> {
  if (flags.action === "help") return print(process.stdout, helpText());
  if (flags.action === "version") return print(process.stdout, `${version}\n`);
  const config = await loadConfig(flags);
  if (flags.action === "run") return serve(flags, config);
  if (flags.action === "check") {
    // Root checks the settings of the service, which runs as another user.
    checkPaths(config.settings, {
      anyOwner: process.geteuid?.() === 0 && config.settings.stateDir === serviceStateDir,
    });
    return print(process.stdout, describeConfig(config));
  }
  if (flags.action === "repair")
    return print(process.stdout, `${(await import("./repair-command.js")).repair(config.settings)}\n`);
  if (flags.backupFile !== undefined) {
    const { restore } = await import("./backup/restore.js");
    return print(process.stdout, `${restore(config.settings, flags.backupFile)}\n`);
  }
  preparePaths(config.settings);
  await (await import("./process/detach.js")).detach({ flags, config });
  return print(process.stdout, "");
}

try {
  await (process.env.RDMA_CHAT_DETACHED && process.send
    ? serveDetached()
    : run(parseFlags(process.argv.slice(2))));
  process.exit(0);
} catch (error) {
  const text = `rdma-chatd: ${messageOf(error)}`;
  await print(process.stderr, `${goesToJournal(2) ? text.replace(/^/gm, priorityPrefix(50)) : text}\n`);
  process.exit(error instanceof ChatError ? error.exitStatus : 1);
}

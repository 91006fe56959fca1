import { ChatError, messageOf } from "../errors.js";
import { version } from "../version.js";
import { describeConfig } from "./config/describe.js";
import { type Flags, helpText, parseFlags } from "./config/flags.js";
import { type Config, loadConfig } from "./config/load.js";
import { checkPlaces, preparePlaces } from "./config/places.js";
import { goesToJournal, priorityPrefix } from "./process/journal.js";
import { Signals } from "./process/signals.js";

/** Resolves once the text has left, or its reader has. */
function print(stream: NodeJS.WriteStream, text: string): Promise<unknown> {
  return new Promise((resolve) => stream.on("error", resolve).write(text, resolve));
}

/** The store, the links and the logger are loaded only by a process that serves. */
async function serve(flags: Flags, config: Config, onReady?: () => unknown): Promise<void> {
  const signals = new Signals();
  const unbuilt = (await import("./system/unbuilt.js")).explainUnbuilt();
  if (unbuilt) throw new Error(unbuilt);
  await (await import("./process/serve.js")).serve(flags, config, signals, onReady);
}

async function serveDetached(): Promise<void> {
  const parent = new (await import("./process/detach.js")).Parent();
  const { flags, config } = await parent.handover();
  try {
    await serve(flags, config, () => parent.ready());
  } catch (error) {
    await parent.failed(error);
    throw error;
  }
}

async function run(flags: Flags): Promise<unknown> {
  if (flags.action === "help") return print(process.stdout, helpText());
  if (flags.action === "version") return print(process.stdout, `${version}\n`);
  const config = await loadConfig(flags);
  if (flags.action === "run") return serve(flags, config);
  if (flags.action === "check") {
    checkPlaces(config.settings);
    return print(process.stdout, describeConfig(config));
  }
  preparePlaces(config.settings);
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

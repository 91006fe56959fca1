import { accessSync, constants } from "node:fs";
import { createRequire } from "node:module";
import { dirname } from "node:path";
import { messageOf } from "../../errors.js";
import { loadHostAddon } from "./host.js";

const require = createRequire(import.meta.url);

function errorMessageFrom(attempt: () => unknown): string | null {
  try {
    attempt();
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

function setupCommand(): string {
  const root = dirname(require.resolve("rdma-chat/package.json"));
  const sudo = errorMessageFrom(() => accessSync(root, constants.W_OK)) ? "sudo " : "";
  return `${sudo}npm run setup --prefix '${root.replaceAll("'", `'\\''`)}'`;
}

/** Tries the native addons that every daemon needs. Returns null if they load, or else the cause and the fix. */
export function diagnoseNativeAddons(): string | null {
  const failure = errorMessageFrom(() => {
    loadHostAddon();
    // SQLite's addon is loaded by the first database, not by the import.
    new (require("better-sqlite3"))(":memory:").close();
  });
  if (failure === null) return null;
  let cause = `do not load (${failure.split("\n")[0]})`;
  if (/NODE_MODULE_VERSION/.test(failure)) cause = `were built for another Node than ${process.version}`;
  if (/Cannot find module|Could not locate/.test(failure)) {
    cause = "are missing, as they are when npm does not run install scripts";
  }
  return `The compiled parts of rdma-chat ${cause}.\nBuild them with: ${setupCommand()}`;
}

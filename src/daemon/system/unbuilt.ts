import { accessSync, constants } from "node:fs";
import { createRequire } from "node:module";
import { dirname, resolve } from "node:path";
import { messageOf } from "../../errors.js";

const require = createRequire(import.meta.url);

function failureOf(attempt: () => unknown): string | null {
  try {
    attempt();
    return null;
  } catch (error) {
    return messageOf(error);
  }
}

function setupCommand(): string {
  const root = dirname(require.resolve("rdma-chat/package.json"));
  const sudo = failureOf(() => accessSync(root, constants.W_OK)) ? "sudo " : "";
  return `${sudo}npm run setup --prefix '${root.replaceAll("'", `'\\''`)}'`;
}

/** Why the compiled parts that every daemon needs do not load, and what to do. Null if they do. */
export function explainUnbuilt(): string | null {
  const folder = process.env.RDMA_CHAT_NATIVE_DIR;
  const failure = failureOf(() => {
    require(folder ? resolve(folder, "host.node") : "#native/host.node");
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

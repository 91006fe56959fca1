import { readdirSync, readFileSync, statSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import { usageError } from "../../command-line.js";
import { quoted } from "../../text/display.js";

const require = createRequire(import.meta.url);

export const packageRoot = dirname(require.resolve("rdma-chat/package.json"));

/** The system units are sandboxed, and see these folders as empty. */
const hiddenFromService = /^\/(home|root|run\/user|tmp|var\/tmp)\//;

/** Quotes a path as one word of a unit file. */
function quotePath(path: string): string {
  if (/[\p{Cc}"'\\$:]/u.test(path)) {
    throw usageError(
      `A unit cannot name ${quoted(path)}. Install rdma-chat and Node in a path without quotes, $, : or backslashes.`,
    );
  }
  const text = path.replaceAll("%", "%%");
  return text.includes(" ") ? `"${text}"` : text;
}

/** The paths that the daemon needs: this package, its dependencies, and Node with any libraries of its own. */
function programPaths(): string[] {
  const modules = require.resolve("better-sqlite3").replace(/(?<=\/node_modules)\/.*/, "");
  const libraries = join(process.execPath, "../../lib");
  const paths = [packageRoot, modules, process.execPath];
  if (statSync(libraries, { throwIfNoEntry: false })) paths.push(libraries);
  return paths.filter((path) => !paths.some((outer) => path.startsWith(`${outer}/`)));
}

/** The service's user owns none of these files and is in no group, so the permissions for others decide. */
function checkOpenToOthers(path: string): void {
  const steps = [path];
  // A hidden path gets its own bind mount in the service, so its parents do not matter.
  for (let step = path; step !== "/" && !hiddenFromService.test(path); steps.push(step)) step = dirname(step);
  const closed = steps.find((step) => (statSync(step).mode & 0o001) === 0);
  if (closed === undefined) return;
  throw usageError(
    `The service does not run as root, and ${quoted(closed)} is closed to other users.\n` +
      "Open it with chmod o+rX, or install rdma-chat and Node where everyone can read them.",
  );
}

function mountLines(): string {
  const paths = programPaths();
  paths.forEach(checkOpenToOthers);
  const mounts = paths.filter((path) => hiddenFromService.test(path));
  return mounts.map((path) => `BindReadOnlyPaths=${quotePath(path)}\n`).join("");
}

/** Returns the name and text of each unit in the package, adjusted to run this copy of rdma-chat on this Node. */
export function unitFiles(scope: "system" | "user"): [string, string][] {
  const folder = join(packageRoot, "systemd", scope === "user" ? "user" : "");
  const mounts = scope === "user" ? "" : mountLines();
  const command = (_: string, program: string) =>
    `${quotePath(process.execPath)} ${quotePath(join(packageRoot, "bin", `${program}.js`))}`;
  return readdirSync(folder)
    .filter((name) => name.endsWith(".service"))
    .map((name) => [
      name,
      readFileSync(join(folder, name), "utf8")
        .replace(/(?<=^Exec\w+=.*)\/usr\/bin\/(rdma-chatd?)\b/gm, command)
        .replace(/(?<=^\[Service\]\n)/m, () => mounts),
    ]);
}

import { lstatSync, mkdirSync, readFileSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, isAbsolute, join, resolve } from "node:path";
import { codeOf } from "../../errors.js";
import { defaultConfigFile } from "../../protocol/api/default-paths.js";
import { escapeControls } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { print } from "../shared/output.js";
import { packageRoot, unitFiles } from "../shared/unit-files.js";
import { writeNewKey } from "./keygen.js";

/** The Debian package brings its own units, which a copy in /etc would hide from upgrades. */
const isDebianPackage = packageRoot === "/usr/lib/rdma-chat";

const scopes = {
  system: {
    folders: () => ({ unit: "/etc/systemd/system", config: dirname(defaultConfigFile) }),
    start: ["sudo systemctl daemon-reload", "sudo systemctl enable --now rdma-chatd"],
  },
  user: {
    folders() {
      const { XDG_CONFIG_HOME = "" } = process.env;
      const base = isAbsolute(XDG_CONFIG_HOME) ? XDG_CONFIG_HOME : join(homedir(), ".config");
      return { unit: join(base, "systemd/user"), config: join(base, "rdma-chat") };
    },
    start: [
      "systemctl --user daemon-reload",
      "systemctl --user enable --now rdma-chatd",
      "loginctl enable-linger    # keeps it running after you log out",
    ],
  },
};

function writeNew(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { flag: "wx" });
}

const entryAt = (path: string) => lstatSync(path, { throwIfNoEntry: false });

function placeUnit(path: string, text: string): string {
  const old = entryAt(path);
  if (old?.isSymbolicLink() && readlinkSync(path) === "/dev/null") return "kept, and it is masked";
  if (old?.isFile() && readFileSync(path, "utf8") === text) return "up to date";
  let backup = `${path}.old`;
  for (let count = 2; entryAt(backup); count++) backup = `${path}.old${count}`;
  if (old) renameSync(path, backup);
  writeNew(path, text);
  return old ? `replaced; the one before is ${backup}` : "made";
}

function placeOnce(path: string, make: (path: string) => void): string {
  if (entryAt(path)) return "kept";
  make(path);
  return "made";
}

export default defineCommand({
  operands: "install",
  details:
    "Writes the systemd unit, and a config file and a cluster key where there are none.\n" +
    "It starts nothing, and is safe to repeat.",
  options: {
    user: { help: "set up a daemon of your own, which needs no root" },
    root: { value: "DIR", help: "write under DIR, such as a node image, in place of /" },
  },
  examples: ["sudo rdma-chat service install", "rdma-chat service install --user"],
  async run({ options: { user, root = "/" } }) {
    const scope = user ? "user" : "system";
    const { folders, start } = scopes[scope];
    const { unit, config } = folders();
    // Before anything is written, since this may refuse.
    const texts = isDebianPackage ? [] : unitFiles(scope);
    const example = readFileSync(join(packageRoot, "systemd/config.toml"), "utf8");

    const place = (folder: string, name: string, action: (path: string) => string): string => {
      const path = join(resolve(root), folder, name);
      try {
        print(escapeControls(`${path}: ${action(path)}`));
        return escapeControls(path);
      } catch (error) {
        if (user || codeOf(error) !== "EACCES") throw fileError("write", path, error);
        throw usageError(
          `Cannot write ${escapeControls(path)}. Run this as root, or add --user for a daemon of your own.`,
        );
      }
    };
    // The service's user has to read the config, however strict root's umask is.
    process.umask(0o022);
    for (const [name, text] of texts) place(unit, name, (path) => placeUnit(path, text));
    const configFile = place(config, "config.toml", (path) => placeOnce(path, () => writeNew(path, example)));
    const keyFile = place(config, "cluster.key", (path) => placeOnce(path, writeNewKey));

    print("\nNext:");
    print(`  1. Name the other nodes in ${configFile}, as in: peer = "gpu[01-16]"`);
    print(`  2. Give every node that file, and one and the same ${keyFile}.`);
    print("  3. On every node:");
    for (const command of start) print(`       ${command}`);
    print("  4. See the links with: rdma-chat peers");
  },
});

import { lstatSync, mkdirSync, readFileSync, readlinkSync, renameSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, join, resolve } from "node:path";
import { usageError } from "../../command-line.js";
import { codeOf } from "../../errors.js";
import { defaultConfigFile, userConfigHome } from "../../protocol/api/default-paths.js";
import { escapeControls } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { defineCommand } from "../shared/command.js";
import { writeNewKey } from "../shared/key-file.js";
import { print } from "../shared/output.js";
import { packageRoot, unitFiles } from "../shared/unit-files.js";

/** The .deb and the .rpm have their own units. A copy in /etc would override them, and miss their upgrades. */
const isSystemPackage = packageRoot === "/usr/lib/rdma-chat";

const scopes = {
  system: {
    folders: () => ({ unit: "/etc/systemd/system", config: dirname(defaultConfigFile) }),
    start: ["sudo systemctl daemon-reload", "sudo systemctl enable --now rdma-chatd"],
    restart: "sudo systemctl daemon-reload && sudo systemctl restart rdma-chatd",
    peers: 'peer = "gpu[01-16]"',
  },
  user: {
    folders() {
      const base = userConfigHome(homedir());
      return { unit: join(base, "systemd/user"), config: join(base, "rdma-chat") };
    },
    start: [
      "systemctl --user daemon-reload",
      "systemctl --user enable --now rdma-chatd",
      "loginctl enable-linger    # keeps it running after you log out",
    ],
    restart: "systemctl --user daemon-reload && systemctl --user restart rdma-chatd",
    // The default port is for the system service.
    peers: 'listen = ":7481" and peer = "gpu[01-16]:7481"',
  },
};

function writeNew(path: string, text: string): void {
  mkdirSync(dirname(path), { recursive: true });
  writeFileSync(path, text, { flag: "wx" });
}

const statIfExists = (path: string) => lstatSync(path, { throwIfNoEntry: false });

function installUnit(path: string, text: string): string {
  const old = statIfExists(path);
  if (old?.isSymbolicLink() && readlinkSync(path) === "/dev/null") return "kept, because it is masked";
  if (old?.isFile() && readFileSync(path, "utf8") === text) return "up to date";
  let backup = `${path}.old`;
  for (let count = 2; statIfExists(backup); count++) backup = `${path}.old${count}`;
  if (old) renameSync(path, backup);
  writeNew(path, text);
  return old ? `replaced; the previous file is ${backup}` : "created";
}

function createIfMissing(path: string, create: (path: string) => void): string {
  if (statIfExists(path)) return "kept";
  create(path);
  return "created";
}

export default defineCommand({
  operands: "install",
  details:
    "It writes the systemd unit, and creates a config file and a cluster key if they are missing. " +
    "It starts nothing, and is safe to run again.",
  options: {
    user: { help: "Set up a daemon of your own, which does not need root." },
    root: { value: "DIR", help: "Write the files under DIR, such as a node image, instead of /." },
  },
  localOnly: "it installs the service on this machine",
  examples: ["sudo rdma-chat service install", "rdma-chat service install --user"],
  async run({ options: { user, root = "/" } }) {
    const scope = user ? "user" : "system";
    const { folders, start, restart, peers } = scopes[scope];
    const { unit, config } = folders();
    // This may throw, so do it before anything is written.
    const texts = isSystemPackage ? [] : unitFiles(scope);
    const example = readFileSync(join(packageRoot, "systemd/config.toml"), "utf8");

    const install = (folder: string, name: string, action: (path: string) => string): string => {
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
    const isUpgrade = texts.some(([name]) => statIfExists(join(resolve(root), unit, name)));
    for (const [name, text] of texts) install(unit, name, (path) => installUnit(path, text));
    const configFile = install(config, "config.toml", (path) =>
      createIfMissing(path, () => writeNew(path, example)),
    );
    const keyFile = install(config, "cluster.key", (path) => createIfMissing(path, writeNewKey));

    print("\nNext:");
    print(`  1. Name the other nodes in ${configFile}, as in: ${peers}`);
    print(`  2. Copy that file and ${keyFile} to every node.`);
    print("  3. On every node, run:");
    for (const command of start) print(`       ${command}`);
    print("  4. Check the links with: rdma-chat peers");
    if (isUpgrade) print(`\nIf the daemon is running already, restart it with: ${restart}`);
  },
});

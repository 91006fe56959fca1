import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname, join, resolve } from "node:path";
import type { ConnectOptions } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { userConfigHome } from "../../protocol/api/default-paths.js";
import { escapeControls } from "../../text/display.js";
import { fileError } from "../../text/files.js";
import { print } from "../shared/output.js";
import { packageRoot } from "../shared/unit-files.js";

/** The variable that holds the URL of an installed forwarder. */
export const urlVariable = "RDMA_CHAT_FORWARD_URL";

/** A service does not get the shell's environment, so these are copied for it. */
const copiedVariables =
  /^(RDMA_CHAT_(SOCKET|SERVER|TOKEN)|XDG_STATE_HOME|NODE_EXTRA_CA_CERTS|PATH|(https?|no)_proxy|(HTTPS?|NO)_PROXY)$/;

/** Quotes one word of ExecStart, in which systemd would otherwise expand % and $. */
function quoteWord(word: string): string {
  const escaped = word
    .replace(/[\\"]/g, "\\$&")
    .replace(/[%$]/g, "$&$&")
    .replace(/\p{Cc}/gu, (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`);
  return /^[\w@#=:,./-]+$/.test(escaped) ? escaped : `"${escaped}"`;
}

function unitText(name: string, words: string[], environmentFile: string): string {
  const command = [process.execPath, join(packageRoot, "bin/rdma-chat.js"), "forward", ...words];
  return `[Unit]
Description=Forwarder of rdma-chat messages (${name})
Documentation=man:rdma-chat(1)
# A home folder is often shared, and a second forwarder would send everything twice.
ConditionHost=${hostname()}
StartLimitIntervalSec=0

[Service]
EnvironmentFile=${environmentFile.replaceAll("%", "%%")}
ExecStart=${command.map(quoteWord).join(" ")}
Restart=on-failure
RestartSec=10
# Exit status 2 means that a setting is wrong, and restarting would not fix it.
RestartPreventExitStatus=2
SyslogIdentifier=rdma-chat-forward
LimitCORE=0

[Install]
WantedBy=default.target
`;
}

function replaceFile(path: string, text: string, mode: number): void {
  try {
    mkdirSync(dirname(path), { recursive: true });
    rmSync(path, { force: true });
    writeFileSync(path, text, { mode, flag: "wx" });
  } catch (error) {
    throw fileError("write", path, error);
  }
  print(`Wrote ${escapeControls(path)}`);
}

/** Writes a user unit that runs `forward` with these words. Secrets go into a file that only the user can read. */
export function installForwarder(
  name: string,
  words: string[],
  url: URL | null,
  daemon: ConnectOptions,
): void {
  const base = userConfigHome(homedir());
  if (/\p{Cc}/u.test(base)) throw usageError("A unit cannot name a folder that has control characters.");
  const unit = `rdma-chat-forward-${name}`;
  const environmentFile = join(base, "rdma-chat", `forward-${name}.env`);
  const variables = Object.entries(process.env).filter(([key]) => copiedVariables.test(key));
  if (url) variables.push([urlVariable, url.href]);
  const lines = variables.map(([key, value = ""]) => `${key}="${value.replace(/[\\"$`]/g, "\\$&")}"\n`);
  const { socket, server, tokenFile } = daemon;
  const daemonWords = [
    ...(socket ? [`--socket=${resolve(socket)}`] : []),
    ...(server ? [`--server=${server}`] : []),
    ...(tokenFile ? [`--token-file=${resolve(tokenFile)}`] : []),
  ];
  replaceFile(environmentFile, lines.join(""), 0o600);
  const text = unitText(name, [...daemonWords, ...words], environmentFile);
  const unitFile = join(base, "systemd/user", `${unit}.service`);
  const before = existsSync(unitFile)
    ? /^ExecStart=.*? (forward .*)/m.exec(readFileSync(unitFile, "utf8"))?.[1]
    : undefined;
  replaceFile(unitFile, text, 0o644);
  if (before)
    print(
      `It replaces the forwarder that ran: ${escapeControls(before)}\nTo have several, give each its own --name.`,
    );
  print("\nTo start it on this node, run:");
  print("  systemctl --user daemon-reload");
  print(`  systemctl --user enable ${unit}`);
  print(`  systemctl --user restart ${unit}`);
  print("  loginctl enable-linger    # keeps it running after you log out");
}

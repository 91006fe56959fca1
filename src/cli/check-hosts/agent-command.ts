// The command lines that start an agent, on this host or on another.
import { fileURLToPath } from "node:url";
import { usageError } from "../../command-line.js";
import { quoted } from "../../text/display.js";

export type CommandLine = [string, ...string[]];

const thisProgram = fileURLToPath(new URL("../../../../bin/rdma-chat.js", import.meta.url));
const agentWords = ["check-hosts", "--agent"];
/** A tarball in a shared home is on no PATH, so this copy's own path is tried first. */
const findProgram = 'test -x "$0" && test -r "$1" && exec "$0" "$@"; shift; exec rdma-chat "$@"';

const shellWord = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

export const localAgent: CommandLine = [process.execPath, thisProgram, ...agentWords];

/** `ssh` is split at spaces, and no local shell reads it. `program` is the path of rdma-chat on that host. */
export function remoteAgent(host: string, ssh = "ssh", program?: string): CommandLine {
  if (!/^[\w:][\w.:@%-]*$/.test(host))
    throw usageError(
      `${quoted(host)} is not a host. Write a name or an address, with USER@ if you need one.`,
    );
  const [client, ...flags] = ssh.trim().split(/\s+/);
  if (!client) throw usageError("--ssh is empty. Is a shell variable unset?");
  const words = program === undefined ? ["sh", "-c", findProgram, ...localAgent] : [program, ...agentWords];
  return [client, ...flags, host, words.map(shellWord).join(" ")];
}

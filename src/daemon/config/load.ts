import { hostname } from "node:os";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { defaultPort, limits } from "../../limits.js";
import { parseNodeName } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { uniqueHostPorts } from "../../text/hostlist.js";
import { parseDurationMs, parseSizeBytes } from "../../text/units.js";
import { parseConfigFile } from "./config-file.js";
import type { Flags } from "./flags.js";
import { defaultKeyPath, readKeys } from "./key-file.js";
import { overlay, type Values } from "./options.js";
import { parsePeersFile } from "./peers-file.js";
import { choosePlaces } from "./places.js";
import type { Security, Settings } from "./settings.js";
import { at, failedWith, type Piped, type ReadText, rememberingPipes } from "./text-file.js";

/** The daemon's settings, and those of the process around it. */
export interface Config {
  settings: Settings;
  metrics: HostPort | null;
  logLevel: Values["log-level"];
  /** The files that were read. */
  files: { config: string | null; peers: string | null; key: string | null };
  piped: Piped;
}

async function readConfigFile(
  { configFile, configDir }: Flags,
  read: ReadText,
): Promise<[Partial<Values>, string | null]> {
  const path = configFile ?? join(configDir, "config.toml");
  try {
    return [parseConfigFile((await read(path, "config file")).text, path), path];
  } catch (error) {
    // A default that this user may not read is the service's, and no reason to stop their own daemon.
    const absent = process.env.INVOCATION_ID && process.env.NOTIFY_SOCKET ? ["ENOENT"] : ["ENOENT", "EACCES"];
    if (configFile === null && failedWith(error, ...absent)) return [{}, null];
    throw error;
  }
}

async function readPeers(
  { peer = [], "peers-file": path }: Partial<Values>,
  read: ReadText,
): Promise<HostPort[]> {
  const listed = path ? parsePeersFile((await read(path, "peers file")).text, path) : [];
  const peers = uniqueHostPorts([...peer, ...listed]);
  if (peers.length <= limits.nodes) return peers;
  throw new ChatError("too_large", `There are more than ${limits.nodes} peers. Name a few hubs instead.`);
}

async function readSecurity(
  values: Partial<Values>,
  configDir: string,
  read: ReadText,
): Promise<[Security, string | null]> {
  if (values.insecure) return [{ mode: "insecure" }, null];
  const wantsLinks = values.peer?.length || values["peers-file"] || values.listen?.length || values.discover;
  const path = values["key-file"] ?? defaultKeyPath(configDir);
  const keys = await readKeys(path, read).catch((error) => {
    const absent = failedWith(error, "ENOENT") || (failedWith(error, "EACCES") && !wantsLinks);
    if (absent && !values["key-file"]) return [];
    throw error;
  });
  if (keys.length > 0) return [{ mode: "key", keys }, path];
  if (!wantsLinks) return [{ mode: "local" }, null];
  throw new ChatError(
    "invalid",
    `Links to other nodes need a cluster key. Make one with: rdma-chat keygen ${escapeControls(join(configDir, "cluster.key"))}\n` +
      "Copy it to every node. --key-file names another place, and --insecure goes without.",
  );
}

function ownName(): string {
  return at("Give this node a name with --name", () => parseNodeName(hostname().split(".", 1)[0] ?? ""));
}

/** Merges flags, config file and defaults, and reads the files that they name. Changes nothing. */
export async function loadConfig(flags: Flags, piped: Piped = new Map()): Promise<Config> {
  const read = rememberingPipes(piped);
  const [fromFile, configFile] = await readConfigFile(flags, read);
  const values = overlay(fromFile, flags.values);
  const peers = await readPeers(values, read);
  const [security, keyFile] = await readSecurity(values, flags.configDir, read);
  const addresses = values.listen?.length ? values.listen : [{ host: "", port: defaultPort }];
  return {
    settings: {
      node: values.name ?? ownName(),
      listen: values["no-listen"] || security.mode === "local" ? [] : uniqueHostPorts(addresses),
      peers,
      discover: values.discover ?? false,
      security,
      transport: values.transport ?? "auto",
      tos: values.tos ?? null,
      ...choosePlaces(values),
      retainMs: values.retain ?? parseDurationMs("30d"),
      retainBytes: values["retain-size"] ?? parseSizeBytes("1GiB"),
      retainFileBytes: values["retain-files"] ?? parseSizeBytes("8GiB"),
      importUsers: [...new Set(values["import-user"])],
    },
    metrics: values.metrics ?? null,
    logLevel: values["log-level"] ?? "info",
    files: { config: configFile, peers: values["peers-file"] ?? null, key: keyFile },
    piped,
  };
}

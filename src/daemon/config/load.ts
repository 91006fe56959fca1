import { hostname } from "node:os";
import { join } from "node:path";
import { ChatError } from "../../errors.js";
import { defaultPort, limits } from "../../limits.js";
import { parseNodeName } from "../../protocol/model/names.js";
import { escapeControls } from "../../text/display.js";
import { type HostPort, uniqueHostPorts } from "../../text/host-port.js";
import { parseDurationMs, parseSizeBytes } from "../../text/units.js";
import { parseConfigFile } from "./config-file.js";
import { configError, withLocation } from "./errors.js";
import type { Flags } from "./flags.js";
import { defaultKeyPath, keyFileName, readKeys } from "./key-file.js";
import { overlay, type Values } from "./options.js";
import { choosePaths } from "./paths.js";
import { parsePeersFile } from "./peers-file.js";
import type { Security, Settings } from "./settings.js";
import { createTextReader, failedWith, type PipeCache, type ReadText } from "./text-file.js";

/** The daemon's settings, and those of the process around it. */
export interface Config {
  settings: Settings;
  metrics: HostPort | null;
  logLevel: Values["log-level"];
  /** The files that were read. */
  files: { config: string | null; peers: string | null; key: string | null };
  /** What may have been misread in those files. */
  warnings: string[];
  pipeCache: PipeCache;
}

async function readConfigFile(
  { configFile, configDir }: Flags,
  read: ReadText,
): Promise<[Partial<Values>, string | null]> {
  const path = configFile ?? join(configDir, "config.toml");
  try {
    return [parseConfigFile((await read(path, "config file")).text, path), path];
  } catch (error) {
    // If an ordinary user cannot read the default file, it belongs to the service, and their own daemon
    // starts without it. Under systemd the same failure is an error.
    const underSystemd = process.env.INVOCATION_ID && process.env.NOTIFY_SOCKET;
    const ignored = underSystemd ? ["ENOENT"] : ["ENOENT", "EACCES"];
    if (configFile === null && failedWith(error, ...ignored)) return [{}, null];
    throw error;
  }
}

async function readPeers(
  { peer = [], "peers-file": path }: Partial<Values>,
  read: ReadText,
  warn: (warning: string) => void,
): Promise<HostPort[]> {
  const listed = path ? parsePeersFile((await read(path, "peers file")).text, path, warn) : [];
  const peers = uniqueHostPorts([...peer, ...listed]);
  if (peers.length <= limits.nodes) return peers;
  throw new ChatError(
    "too_large",
    `There are more than ${limits.nodes} peers. List only a few hub nodes as peers instead.`,
  );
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
  throw configError(
    `Links to other nodes need a cluster key. Make one with: rdma-chat keygen ${escapeControls(join(configDir, keyFileName))}\n` +
      "Then copy it to every node. Use --key-file if the key is somewhere else, or --insecure to run without one.",
  );
}

function obstacleToRemoteClients(values: Partial<Values>, { mode }: Security): string | null {
  if (mode === "local") return "a daemon that has no cluster key does not listen";
  if (mode === "insecure") return "a daemon that runs with insecure refuses tokens";
  if (values["no-listen"]) return "no-listen is set";
  return values.transport === "rdma" ? "they use TCP, and transport is rdma" : null;
}

function defaultNodeName(): string {
  return withLocation("Give this node a name with --name", () =>
    parseNodeName(hostname().split(".", 1)[0] ?? ""),
  );
}

/** Merges the flags, the config file and the defaults, and reads the files that they name. It writes nothing. */
export async function loadConfig(flags: Flags, pipeCache: PipeCache = new Map()): Promise<Config> {
  const read = createTextReader(pipeCache);
  const [fromFile, configFile] = await readConfigFile(flags, read);
  const values = overlay(fromFile, flags.values);
  const warnings: string[] = [];
  const peers = await readPeers(values, read, (warning) => warnings.push(warning));
  const [security, keyFile] = await readSecurity(values, flags.configDir, read);
  const obstacle = values["remote-clients"] && obstacleToRemoteClients(values, security);
  if (obstacle) warnings.push(`No remote client can connect, because ${obstacle}`);
  const addresses = values.listen?.length ? values.listen : [{ host: "", port: defaultPort }];
  return {
    settings: {
      node: values.name ?? defaultNodeName(),
      listen: values["no-listen"] || security.mode === "local" ? [] : uniqueHostPorts(addresses),
      remoteClients: values["remote-clients"] ?? false,
      peers,
      discover: values.discover ?? false,
      security,
      transport: values.transport ?? "auto",
      tos: values.tos ?? null,
      ...choosePaths(values),
      retainMs: values.retain ?? parseDurationMs("30d"),
      retainBytes: values["retain-size"] ?? parseSizeBytes("1GiB"),
      retainFileBytes: values["retain-files"] ?? parseSizeBytes("8GiB"),
      importUsers: [...new Set(values["import-user"])],
      adminGroup: values["admin-group"] ?? null,
      rateLimit: values["rate-limit"] ?? null,
      fabricAlerts: values["fabric-alerts"] ?? null,
    },
    metrics: values.metrics ?? null,
    logLevel: values["log-level"] ?? "info",
    files: { config: configFile, peers: values["peers-file"] ?? null, key: keyFile },
    warnings,
    pipeCache,
  };
}

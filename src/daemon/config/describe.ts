import { escapeControls } from "../../text/display.js";
import { formatHostPort } from "../../text/host-port.js";
import type { Config } from "./load.js";
import type { OptionName } from "./options.js";
import { formatRate } from "./rate.js";

type TomlValue = string | number | boolean | string[] | null;

const durationUnits = { d: 86_400_000, h: 3_600_000, m: 60_000, s: 1000, ms: 1 };
const sizeUnits = { TiB: 2 ** 40, GiB: 2 ** 30, MiB: 2 ** 20, GB: 1e9, MB: 1e6, KiB: 2 ** 10, B: 1 };

/** The formatters in text/units.ts round, but --check must print values that read back the same. */
function formatExactly(amount: number, units: Record<string, number>): string {
  const [unit, size] = Object.entries(units).find(([, size]) => amount % size === 0) ?? ["", 1];
  return `${amount / size}${unit}`;
}

/** Returns every setting as the config file would spell it. Hosts from the peers file are included in `peer`. */
export function effectiveSettings({ settings, metrics, logLevel, files }: Config) {
  return {
    name: settings.node,
    listen: settings.listen.map(formatHostPort),
    "no-listen": settings.listen.length === 0,
    "remote-clients": settings.remoteClients,
    peer: settings.peers.map(formatHostPort),
    discover: settings.discover,
    "key-file": files.key,
    insecure: settings.security.mode === "insecure",
    transport: settings.transport,
    tos: settings.tos,
    "state-dir": settings.stateDir,
    socket: settings.socket,
    retain: formatExactly(settings.retainMs, durationUnits),
    "retain-size": formatExactly(settings.retainBytes, sizeUnits),
    "retain-files": formatExactly(settings.retainFileBytes, sizeUnits),
    "import-user": settings.importUsers,
    "admin-group": settings.adminGroup,
    "rate-limit": formatRate(settings.rateLimit),
    "fabric-alerts": settings.fabricAlerts,
    metrics: metrics && formatHostPort(metrics),
    "log-level": logLevel,
  } satisfies Record<Exclude<OptionName, "peers-file">, TomlValue>;
}

function toToml(value: TomlValue): string {
  if (!Array.isArray(value)) return escapeControls(JSON.stringify(value));
  const items = value.map(toToml);
  return items.length > 3 ? `[\n${items.map((item) => `  ${item},\n`).join("")}]` : `[${items.join(", ")}]`;
}

/** The output of --check. It is itself a config file, which gives the same settings. */
export function describeConfig(config: Config): string {
  const { files, settings } = config;
  const { security } = settings;
  const notes = [
    files.config ? `Read ${files.config}` : "No config file was found",
    files.peers && `Read ${files.peers}`,
    files.peers && settings.peers.length === 0 && "The peers file names no host",
    ...config.warnings,
    security.mode === "key" && `Keys in the key file: ${security.keys.length}`,
    security.mode === "local" && "There is no cluster key, so this daemon serves only its own node",
  ];
  const lines = Object.entries(effectiveSettings(config)).map(([name, value]) =>
    value === null ? `# ${name} is not set` : `${name} = ${toToml(value)}`,
  );
  return `${[...notes.flatMap((note) => (note ? [`# ${escapeControls(note)}`] : [])), ...lines].join("\n")}\n`;
}

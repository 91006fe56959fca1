import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { defaultPort } from "../../limits.js";
import { formatTarget, isUserName, parseNodeName, parseTarget } from "../../protocol/model/names.js";
import { invalidValue } from "../../text/display.js";
import { type HostPort, parseHostPort } from "../../text/host-port.js";
import { parseHostPorts } from "../../text/hostlist.js";
import { parseDurationMs, parseSizeBytes } from "../../text/units.js";
import { configError, withLocation } from "./errors.js";
import { parseRate } from "./rate.js";

/** A setting, which is both a flag and a key of the config file. */
export interface Option<T> {
  /** The placeholder for its value in the help, such as FILE. A switch has none. */
  value?: string;
  help: string;
  repeatable?: true;
  /** Parses all the values that were given, in order. Relative paths are resolved against `folder`. */
  read(texts: string[], folder: string): T;
}

type Parser<T> = (text: string, folder: string) => T;

function toggle(help: string): Option<boolean> {
  return { help, read: (texts) => texts.at(-1) === "true" };
}

function one<T>(value: string, parse: Parser<T>, help: string): Option<T> {
  return { value, help, read: (texts, folder) => parse((texts.at(-1) ?? "").trim(), folder) };
}

function many<T>(value: string, parse: Parser<T[]>, help: string): Option<T[]> {
  const read = (texts: string[], folder: string) => texts.flatMap((text) => parse(text.trim(), folder));
  return { value, help, repeatable: true, read };
}

function oneOf<const T extends string>(...choices: T[]): Parser<T> {
  return (text) => {
    const choice = choices.find((choice) => choice === text.toLowerCase());
    if (!choice) throw invalidValue(text, `is not one of ${choices.join(", ")}`);
    return choice;
  };
}

export function parsePath(text: string, folder: string): string {
  if (text === "" || text.includes("\0")) throw invalidValue(text, "is not a path");
  if (text.includes("\ufffd")) throw invalidValue(text, "has bytes that are not UTF-8");
  return text.startsWith("~/") ? join(homedir(), text.slice(2)) : resolve(folder, text);
}

function parseLocalAddress(text: string): HostPort {
  if (/^\d+$/.test(text))
    throw invalidValue(text, `has no address: write ADDR:${text}, or :${text} for every address`);
  if (text === "") throw invalidValue(text, "names no address");
  return parseHostPort(text.replace(/^\*(?=:|$)/, ""), 0);
}

function parseListen(list: string): HostPort[] {
  return list
    .split(/[\s,]+/)
    .map(parseLocalAddress)
    .map(({ host, port }) => ({ host, port: port || defaultPort }));
}

function parseMetrics(text: string): HostPort {
  const address = parseLocalAddress(text);
  if (!address.port) throw invalidValue(text, "needs a port, as in 127.0.0.1:9471");
  return address;
}

function parseTos(text: string): number {
  if (/^(0|[1-9]\d*|0x[\da-f]+)$/i.test(text) && Number(text) <= 255) return Number(text);
  throw invalidValue(text, "is not a number from 0 to 255");
}

function parseUser(text: string): string[] {
  if (isUserName(text) && !text.includes(",")) return [text];
  throw invalidValue(text, "is not one user's name");
}

function parseGroup(text: string): string {
  if (/^[^\p{C}:,]{1,256}$/u.test(text)) return text;
  throw invalidValue(text, "is not one group's name");
}

function parseRoom(text: string): string {
  const target = parseTarget(text);
  if (target.kind === "room") return formatTarget(target);
  throw invalidValue(text, "is not a room");
}

/** In other programs 0 often means "no limit". Here it would erase the store, so it is refused. */
function aboveZero(parse: Parser<number>, example: string): Parser<number> {
  return (text, folder) => {
    const amount = parse(text, folder);
    if (amount === 0) throw invalidValue(text, `would keep nothing: to keep everything, write ${example}`);
    return amount;
  };
}

const parseRetentionAge = aboveZero(parseDurationMs, "36500d");
const parseRetentionSize = aboveZero(parseSizeBytes, "1000TiB");
const parseLogLevel = oneOf("trace", "debug", "info", "warn", "error", "fatal", "silent");

export const options = {
  name: one("NODE", parseNodeName, "Set this node's name (default: the short host name)."),
  listen: many(
    "ADDR[:PORT]",
    parseListen,
    "Use this address, interface or RDMA device (default: all, on port 7471).",
  ),
  "no-listen": toggle("Connect to peers, but accept no incoming links."),
  "remote-clients": toggle("Accept clients that have a token on the peer port, over TCP."),
  peer: many(
    "HOSTS[:PORT]",
    (list) => parseHostPorts(list, defaultPort),
    "Link to these nodes: names, addresses or a Slurm hostlist.",
  ),
  "peers-file": one(
    "FILE",
    parsePath,
    "Read more peers from a file with one per line, such as an MPI host file.",
  ),
  discover: toggle("Find peers by RDMA multicast."),
  "key-file": one(
    "FILE",
    parsePath,
    "Read the cluster key from this file (default: /etc/rdma-chat/cluster.key).",
  ),
  insecure: toggle("Use no key. Links are not encrypted, and anyone can join."),
  transport: one(
    "auto|rdma|tcp",
    oneOf("auto", "rdma", "tcp"),
    "Use this transport for links (default: auto, which prefers RDMA).",
  ),
  tos: one("N", parseTos, "Set the type of service for RDMA links, from 0 to 255."),
  "state-dir": one("DIR", parsePath, "Keep messages and files in this folder."),
  socket: one("PATH", parsePath, "Listen for rdma-chat and other clients on this unix socket."),
  retain: one("AGE", parseRetentionAge, "Keep messages for this long (default: 30d)."),
  "retain-size": one("SIZE", parseRetentionSize, "Limit the disk space for messages (default: 1GiB)."),
  "retain-files": one("SIZE", parseRetentionSize, "Limit the disk space for files (default: 8GiB)."),
  "import-user": many("USER", parseUser, "Allow this user to run a bridge."),
  "admin-group": one("GROUP", parseGroup, "Let the members of this Unix group administer."),
  "rate-limit": one("RATE", parseRate, "Limit each user's messages, as in 10/s or 600/m (default: off)."),
  "fabric-alerts": one("ROOM", parseRoom, "Post this node's RDMA port faults to this room (default: off)."),
  metrics: one("ADDR:PORT", parseMetrics, "Serve Prometheus metrics at /metrics."),
  "log-level": one(
    "LEVEL",
    parseLogLevel,
    "Log at this level: trace, debug, info, warn, error, fatal or silent (default: info).",
  ),
};

export type OptionName = keyof typeof options;
export type Values = { [N in OptionName]: ReturnType<(typeof options)[N]["read"]> };
export const optionNames = Object.keys(options) as OptionName[];

export function isOptionName(name: string): name is OptionName {
  return Object.hasOwn(options, name);
}

/** Each pair is a setting and the switch that conflicts with it. */
const conflicts = [
  ["listen", "no-listen"],
  ["key-file", "insecure"],
] as const;

/** Parses the settings from one source. `locate` says where a setting was written, for error messages. */
export function readValues(
  given: Map<OptionName, string[]>,
  folder: string,
  locate: (name: OptionName) => string,
): Partial<Values> {
  const values: Partial<Values> = Object.fromEntries(
    [...given].map(([name, texts]) => [
      name,
      withLocation(locate(name), () => options[name].read(texts, folder)),
    ]),
  );
  for (const [name, conflicting] of conflicts) {
    if (values[name]?.length && values[conflicting]) {
      throw configError(`${locate(conflicting)} cannot be used with ${name}. Leave one of them out.`);
    }
  }
  return values;
}

/** A flag replaces the config file's value, and also removes a setting of the file that conflicts with it. */
export function overlay(file: Partial<Values>, flags: Partial<Values>): Partial<Values> {
  const merged = { ...file, ...flags };
  for (const [name, conflicting] of conflicts) {
    if (flags[name]) delete merged[conflicting];
    if (flags[conflicting]) delete merged[name];
  }
  return merged;
}

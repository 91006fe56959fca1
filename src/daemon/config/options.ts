import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { ChatError } from "../../errors.js";
import { defaultPort } from "../../limits.js";
import { isUserName, parseNodeName } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { parseHostPort, parseHostPorts } from "../../text/hostlist.js";
import { parseDurationMs, parseSizeBytes } from "../../text/units.js";
import { at } from "./text-file.js";

/** A flag, which is also a key of the config file. */
export interface Option<T> {
  /** What the help calls its value. A switch has none. */
  value?: string;
  help: string;
  repeatable?: true;
  /** Gets every value given. Relative paths start at `folder`. */
  read(texts: string[], folder: string): T;
}

type Parser<T> = (text: string, folder: string) => T;

function refuse(text: string, why: string): never {
  throw new ChatError("invalid", `${quoted(text)} ${why}.`);
}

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
  return (text) =>
    choices.find((choice) => choice === text.toLowerCase()) ??
    refuse(text, `is not one of ${choices.join(", ")}`);
}

export function parsePath(text: string, folder: string): string {
  if (text === "" || text.includes("\0")) refuse(text, "is not a path");
  if (text.includes("\ufffd")) refuse(text, "has bytes that are not UTF-8");
  return text.startsWith("~/") ? join(homedir(), text.slice(2)) : resolve(folder, text);
}

function parseOwnAddress(text: string): HostPort {
  if (/^\d+$/.test(text)) refuse(text, `has no address: write ADDR:${text}, or :${text} for every address`);
  if (text === "") refuse(text, "names no address");
  return parseHostPort(text.replace(/^\*(?=:|$)/, ""), 0);
}

function parseListen(list: string): HostPort[] {
  return list
    .split(/[\s,]+/)
    .map(parseOwnAddress)
    .map(({ host, port }) => ({ host, port: port || defaultPort }));
}

function parseMetrics(text: string): HostPort {
  const endpoint = parseOwnAddress(text);
  return endpoint.port ? endpoint : refuse(text, "needs a port, as in 127.0.0.1:9471");
}

function parseTos(text: string): number {
  const tos = /^(0|[1-9]\d*|0x[\da-f]+)$/i.test(text) ? Number(text) : 256;
  return tos <= 255 ? tos : refuse(text, "is not a number from 0 to 255");
}

function parseUser(text: string): string[] {
  return isUserName(text) && !text.includes(",") ? [text] : refuse(text, "is not one user's name");
}

/** Elsewhere 0 often means "no limit". Here it would erase the store. */
function aboveZero(parse: Parser<number>, example: string): Parser<number> {
  return (text, folder) =>
    parse(text, folder) || refuse(text, `would keep nothing: to keep everything, write ${example}`);
}

const parseAge = aboveZero(parseDurationMs, "36500d");
const parseRoom = aboveZero(parseSizeBytes, "1000TiB");
const parseLogLevel = oneOf("trace", "debug", "info", "warn", "error", "fatal", "silent");

export const options = {
  name: one("NODE", parseNodeName, "this node's name (the short host name)"),
  listen: many("ADDR[:PORT]", parseListen, "an address, interface or RDMA device to use (all, port 7471)"),
  "no-listen": toggle("dial peers, but accept no links"),
  peer: many(
    "HOSTS[:PORT]",
    (list) => parseHostPorts(list, defaultPort),
    "a name, address or Slurm hostlist",
  ),
  "peers-file": one("FILE", parsePath, "peers, one a line; an MPI host file will do"),
  discover: toggle("find peers by RDMA multicast"),
  "key-file": one("FILE", parsePath, "the cluster key (/etc/rdma-chat/cluster.key)"),
  insecure: toggle("link with anyone, unencrypted"),
  transport: one("auto|rdma|tcp", oneOf("auto", "rdma", "tcp"), "what links run over (auto)"),
  tos: one("N", parseTos, "the type of service of RDMA links, 0 to 255"),
  "state-dir": one("DIR", parsePath, "where messages and files are kept"),
  socket: one("PATH", parsePath, "where rdma-chat finds this daemon"),
  retain: one("AGE", parseAge, "how long messages are kept (30d)"),
  "retain-size": one("SIZE", parseRoom, "how much room messages may take (1GiB)"),
  "retain-files": one("SIZE", parseRoom, "how much room files may take (8GiB)"),
  "import-user": many("USER", parseUser, "a user who may run a bridge"),
  metrics: one("ADDR:PORT", parseMetrics, "serve Prometheus metrics at /metrics"),
  "log-level": one("LEVEL", parseLogLevel, "trace, debug, info, warn, error, fatal or silent (info)"),
};

export type OptionName = keyof typeof options;
export type Values = { [N in OptionName]: ReturnType<(typeof options)[N]["read"]> };
export const optionNames = Object.keys(options) as OptionName[];

export function isOptionName(name: string): name is OptionName {
  return Object.hasOwn(options, name);
}

/** Pairs of a setting and the switch that rules it out. */
const opposites = [
  ["listen", "no-listen"],
  ["key-file", "insecure"],
] as const;

/** Reads what one source gave. `place` words where a setting stands, for errors. */
export function readValues(
  given: Map<OptionName, string[]>,
  folder: string,
  place: (name: OptionName) => string,
): Partial<Values> {
  const values: Partial<Values> = Object.fromEntries(
    [...given].map(([name, texts]) => [name, at(place(name), () => options[name].read(texts, folder))]),
  );
  for (const [name, opposite] of opposites) {
    if (values[name]?.length && values[opposite]) {
      throw new ChatError("invalid", `${place(opposite)} cannot go with ${name}: leave one of them out.`);
    }
  }
  return values;
}

/** A flag replaces the file's value, and the file's opposite of it. */
export function overlay(file: Partial<Values>, flags: Partial<Values>): Partial<Values> {
  const merged = { ...file, ...flags };
  for (const [name, opposite] of opposites) {
    if (flags[name]) delete merged[opposite];
    if (flags[opposite]) delete merged[name];
  }
  return merged;
}

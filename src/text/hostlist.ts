import { ChatError } from "../errors.js";
import { limits } from "../limits.js";
import { quoted } from "./display.js";
import type { HostPort } from "./host-port.js";

/** The most that DNS allows. */
const hostLength = 253;
const namePattern = /^[a-z0-9_][a-z0-9_.-]*$/i;
const octet = "(?:25[0-5]|2[0-4]\\d|1\\d\\d|[1-9]?\\d)";
const ipv4Pattern = new RegExp(`^${octet}(?:\\.${octet}){3}$`);

function refuse(text: string, why: string): never {
  throw new ChatError("invalid", `${quoted(text)} ${why}.`);
}

function refuseTooMany(text: string): never {
  return refuse(text, `names more than ${limits.nodes} hosts`);
}

/** The shortest spelling of an IPv6 address, with its zone; null for anything else. */
function canonicalIpv6(text: string): string | null {
  const [, address, zone = ""] = /^([0-9a-f:.]{2,45})(%[\w.-]{1,15})?$/i.exec(text) ?? [];
  const url = `http://[${address}]`;
  return address && URL.canParse(url) ? new URL(url).hostname.slice(1, -1) + zone : null;
}

/** Splits at the commas and spaces that are outside brackets. */
function splitItems(list: string): string[] {
  const items: string[] = [];
  let start = 0;
  let inBrackets = false;
  for (const { 0: mark, index } of list.matchAll(/[[\],\s]/g)) {
    if (mark === "[" || mark === "]") {
      if (inBrackets === (mark === "[")) refuse(list, "has brackets that do not pair up");
      inBrackets = !inBrackets;
    } else if (!inBrackets) {
      items.push(list.slice(start, index));
      start = index + 1;
    }
  }
  if (inBrackets) refuse(list, "has a [ with no ]");
  return [...items, list.slice(start)].filter((item) => item !== "");
}

/** `01-03,7` gives 01, 02, 03 and 7: as in Slurm, the first number of a range sets the width. */
function expandRanges(ranges: string, item: string): string[] {
  const numbers: string[] = [];
  for (const range of ranges.split(",")) {
    const [, first, last = first] = /^(\d{1,15})(?:\s*-\s*(\d{1,15}))?$/.exec(range.trim()) ?? [];
    if (!first) refuse(item, "is not a hostlist: brackets hold numbers and ranges, as in gpu[01-16,20]");
    const [low, high] = [Number(first), Number(last)];
    if (high < low) refuse(item, `has the range ${first}-${last}, which runs backwards`);
    if (numbers.length + high - low >= limits.nodes) refuseTooMany(item);
    for (let number = low; number <= high; number++) numbers.push(String(number).padStart(first.length, "0"));
  }
  return numbers;
}

function expandItem(item: string): string[] {
  let hosts = [""];
  // The odd parts are what stood in brackets.
  for (const [index, part] of item.split(/[[\]]/).entries()) {
    const endings = index % 2 ? expandRanges(part, item) : [part];
    if (hosts.length * endings.length > limits.nodes) refuseTooMany(item);
    hosts = hosts.flatMap((host) => endings.map((ending) => host + ending));
    if ((hosts.at(-1)?.length ?? 0) > hostLength) refuse(item, `is longer than ${hostLength} characters`);
  }
  return hosts;
}

/** Gathers what each item stands for, each once, and stops as soon as that is too much. */
function collect(list: string, expand: (item: string) => string[]): string[] {
  const found: string[] = [];
  for (const item of splitItems(list)) {
    found.push(...expand(item));
    if (found.length > limits.nodes) refuseTooMany(list);
  }
  if (found.length === 0) refuse(list, "names no host");
  return found;
}

/** The names in a Slurm hostlist such as `gpu[01-16,20]-ib,login1`: in order, in lower case, each once. */
export function expandHostlist(list: string): string[] {
  return [...new Set(collect(list, expandItem).map((name) => checkHost(name).toLowerCase()))];
}

function checkHost(host: string): string {
  // A pasted dash or zero-width space looks right on screen, so it is named by its number.
  const foreign = /[^ -~]/u.exec(host)?.[0].codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0");
  if (foreign) refuse(host, `is not a host name: it has the character U+${foreign}`);
  if (!namePattern.test(host) || host.includes("..")) refuse(host, "is not a host name or an address");
  return host;
}

function parsePort(text: string, item: string): number {
  const port = /^\d{1,5}$/.test(text) ? Number(text) : 0;
  return port >= 1 && port <= 65_535 ? port : refuse(item, "needs a port from 1 to 65535 after its colon");
}

/** Reads one `HOST[:PORT]`. The host keeps its letter case, as an interface's name must, and may be empty. */
export function parseHostPort(text: string, defaultPort: number): HostPort {
  const bare = canonicalIpv6(text);
  if (bare) return { host: bare, port: defaultPort };
  const [, bracketed, plain, port] = /^(?:\[([^\]]*)\]|([^:]*))(?::([^:]*))?$/.exec(text) ?? [];
  const host = plain ?? canonicalIpv6(bracketed ?? "");
  if (host === null) refuse(text, "is not an address: write HOST, HOST:PORT or [IPV6]:PORT");
  if (plain) {
    if (checkHost(plain).length > hostLength) refuse(text, `is longer than ${hostLength} characters`);
    // The resolver would read 10.1 as 10.0.0.1, and 010 as eight.
    if (/^[\d.]+$/.test(plain) && !ipv4Pattern.test(plain)) {
      refuse(plain, "is not an IPv4 address: write four numbers from 0 to 255, with no leading zeros");
    }
  }
  return { host, port: port === undefined ? defaultPort : parsePort(port, text) };
}

export function uniqueHostPorts(endpoints: HostPort[]): HostPort[] {
  return [...new Map(endpoints.map((endpoint) => [`${endpoint.port} ${endpoint.host}`, endpoint])).values()];
}

/** Reads `HOSTS[:PORT]`: names, addresses and hostlists, with commas or spaces between them. */
export function parseHostPorts(list: string, defaultPort: number): HostPort[] {
  const items = collect(list, (item) => (/^\[[^\]]*:/.test(item) ? [item] : expandItem(item)));
  return uniqueHostPorts(
    items.map((item) => {
      const { host, port } = parseHostPort(item, defaultPort);
      if (host === "") refuse(item, "names no host");
      return { host: host.includes(":") ? host : host.toLowerCase(), port };
    }),
  );
}

import { limits } from "../limits.js";
import { invalidValue } from "./display.js";
import { checkHost, type HostPort, maxHostLength, parseHostPort, uniqueHostPorts } from "./host-port.js";
import { compareNaturally } from "./natural-order.js";

function tooManyHosts(text: string): Error {
  return invalidValue(text, `names more than ${limits.nodes} hosts`);
}

/** Splits at the commas and spaces that are outside brackets. */
function splitItems(list: string): string[] {
  const items: string[] = [];
  let start = 0;
  let inBrackets = false;
  for (const { 0: separator, index } of list.matchAll(/[[\],\s]/g)) {
    if (separator === "[" || separator === "]") {
      if (inBrackets === (separator === "[")) throw invalidValue(list, "has brackets that do not pair up");
      inBrackets = !inBrackets;
    } else if (!inBrackets) {
      items.push(list.slice(start, index));
      start = index + 1;
    }
  }
  if (inBrackets) throw invalidValue(list, "has a [ with no ]");
  return [...items, list.slice(start)].filter((item) => item !== "");
}

/**
 * Expands `01-03,7` to 01, 02, 03 and 7, and ClusterShell's `0-4/2` to 0, 2 and 4.
 * As in Slurm, the first number of a range sets the width.
 */
function expandRanges(ranges: string, item: string): string[] {
  const numbers: string[] = [];
  for (const range of ranges.split(",")) {
    const [, first, last = first, every = "1"] =
      /^(\d{1,15})(?:\s*-\s*(\d{1,15})(?:\/([1-9]\d{0,14}))?)?$/.exec(range.trim()) ?? [];
    if (!first)
      throw invalidValue(item, "is not a hostlist: brackets hold numbers and ranges, as in gpu[01-16,20]");
    const [low, high, step] = [Number(first), Number(last), Number(every)];
    if (high < low) throw invalidValue(item, `has the range ${first}-${last}, which runs backwards`);
    if (numbers.length + (high - low) / step >= limits.nodes) throw tooManyHosts(item);
    for (let number = low; number <= high; number += step)
      numbers.push(String(number).padStart(first.length, "0"));
  }
  return numbers;
}

function expandItem(item: string): string[] {
  let hosts = [""];
  // The parts with an odd index are the ones that were in brackets.
  for (const [index, part] of item.split(/[[\]]/).entries()) {
    const suffixes = index % 2 ? expandRanges(part, item) : [part];
    if (hosts.length * suffixes.length > limits.nodes) throw tooManyHosts(item);
    hosts = hosts.flatMap((host) => suffixes.map((suffix) => host + suffix));
    if ((hosts.at(-1)?.length ?? 0) > maxHostLength)
      throw invalidValue(item, `is longer than ${maxHostLength} characters`);
  }
  return hosts;
}

/** Expands every item of the list, and throws as soon as there are too many hosts. */
function expandList(list: string, expand: (item: string) => string[]): string[] {
  const found: string[] = [];
  for (const item of splitItems(list)) {
    found.push(...expand(item));
    if (found.length > limits.nodes) throw tooManyHosts(list);
  }
  if (found.length === 0) throw invalidValue(list, "names no host");
  return found;
}

/** Lists the names in a Slurm hostlist such as `gpu[01-16,20]-ib,login1`, in order, in lower case, without repeats. */
export function expandHostlist(list: string): string[] {
  return [...new Set(expandList(list, expandItem).map((name) => checkHost(name).toLowerCase()))];
}

/** Reads `HOSTS[:PORT]`: names, addresses and hostlists, with commas or spaces between them. */
export function parseHostPorts(list: string, defaultPort: number): HostPort[] {
  const items = expandList(list, (item) => (/^\[[^\]]*:/.test(item) ? [item] : expandItem(item)));
  return uniqueHostPorts(
    items.map((item) => {
      const { host, port } = parseHostPort(item, defaultPort);
      if (host === "") throw invalidValue(item, "names no host");
      return { host: host.includes(":") ? host : host.toLowerCase(), port };
    }),
  );
}

/** Writes names as a Slurm hostlist, such as `gpu[01-03,07],login1`. `expandHostlist` reads it back. */
export function foldHostlist(names: Iterable<string>): string {
  const families = new Map<string, { start: string; end: string; ranges: [first: string, last: string][] }>();
  for (const name of [...new Set(names)].sort(compareNaturally)) {
    const [, start = name, digits = "", end = ""] = /^(.*\D|)(\d{1,15})(\D*)$/.exec(name) ?? [];
    const key = digits ? `${start} ${end}` : name;
    const family = families.get(key) ?? { start, end, ranges: [] };
    families.set(key, family);
    const range = family.ranges.at(-1);
    if (range && String(Number(range[1]) + 1).padStart(range[0].length, "0") === digits) range[1] = digits;
    else family.ranges.push([digits, digits]);
  }
  const folded = [...families.values()].map(({ start, end, ranges }) => {
    const numbers = ranges.map(([first, last]) => (first === last ? first : `${first}-${last}`)).join();
    return /[,-]/.test(numbers) ? `${start}[${numbers}]${end}` : start + numbers + end;
  });
  return folded.join();
}

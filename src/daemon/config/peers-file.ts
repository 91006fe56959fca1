import { BlockList, isIP } from "node:net";
import { ChatError } from "../../errors.js";
import { defaultPort, limits } from "../../limits.js";
import { escapeControls, quoted } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { parseHostPorts } from "../../text/hostlist.js";
import { configError, withLocation } from "./errors.js";
import { contentLines } from "./text-file.js";

/** Addresses that /etc/hosts lists, but that no peer can have: multicast, broadcast and whole networks. */
const notHosts = new BlockList();
notHosts.addSubnet("224.0.0.0", 3);
notHosts.addAddress("0.0.0.0");
notHosts.addSubnet("ff00::", 8, "ipv6");
notHosts.addAddress("fe00::", "ipv6");
notHosts.addAddress("::", "ipv6");

/** The first words of lines in the files of Charm++, ssh and Open MPI's --rankfile. */
const keyword = /^(group|host|hostname|rank)$/i;
/** The column titles that sinfo, bhosts and qhost print. */
const columnTitle = /^(HOSTNAMES?|NODELIST|NODE_ADDR|HOST_NAME)$/;
const hostField = /^[a-z\d][\w.:,[\]\s-]*$/i;

/** A field ends at the first space that is neither in brackets nor next to a comma. */
function fieldsOf(line: string): string[] {
  return line
    .replace(/\s+/g, " ")
    .replace(/ ?, ?/g, ",")
    .replace(/\[[^\]]*/g, (ranges) => ranges.replaceAll(" ", "\t"))
    .split(" ");
}

/** Removes what MPI adds to a host: the slot count in `host:4`, Hydra's `host:4:ifhn=...`, and Open MPI's `user@`. */
function stripMpiSyntax(field: string): string {
  const isBareIpv6 = /^(?:[0-9a-f:]*::|(?:[0-9a-f]{1,4}:){7})[0-9a-f:.]*(?:%[\w.-]+)?$/i.test(field);
  if (isBareIpv6) return field;
  return field.replace(/^[^@]+@/, "").replace(/(\[[^\]]*\]?)|:\d+(?::[a-z]+=[^,]*)?(?=\s*,|$)/g, "$1");
}

/**
 * Picks the fields of a line that are hosts. Usually the first is a host and the others describe it, but LSF and
 * `echo` put every host on one line. `unsure` lists the ignored fields that could be hosts too.
 */
function chooseHosts(line: string, isOnlyLine: boolean): { chosen: string[]; unsure: string[] } {
  const [first = "", ...others] = fieldsOf(line);
  // A number is a count of slots.
  const names = others.filter((field) => !/^\d+$/.test(field));
  const rest = [...new Set(names)];
  if (keyword.test(first) && rest[0] && !/^[a-z_-]+=/i.test(rest[0])) {
    throw configError(
      `The line starts with the keyword ${quoted(first)}, as in a Charm++ nodelist, a rankfile or an ssh config. Start each line with a host instead.`,
    );
  }
  if (columnTitle.test(first)) return { chosen: [], unsure: [] };
  // In /etc/hosts, the names after an address belong to the same host.
  const hasAliases = isIP(first) && !rest.some((field) => isIP(field));
  if (hasAliases || !rest.every((field) => hostField.test(field))) return { chosen: [first], unsure: [] };
  const all = [first, ...rest];
  const areAlike = new Set(all.map((field) => field.replace(/\d+/g, ""))).size === 1;
  const hasRepeats = new Set(all).size <= names.length;
  return isOnlyLine || areAlike || hasRepeats
    ? { chosen: all, unsure: [] }
    : { chosen: [first], unsure: rest };
}

function hostsIn(field: string): string[] {
  if (field.length >= limits.configLineLength)
    throw new ChatError("too_large", `The line is longer than ${limits.configLineLength} characters.`);
  return parseHostPorts(stripMpiSyntax(field), defaultPort).map(({ host }) => host);
}

function canBePeer(host: string): boolean {
  return !isIP(host) || !notHosts.check(host, isIP(host) === 6 ? "ipv6" : "ipv4");
}

/**
 * Lists the hosts in a host file, without repeats. All of them get the default port.
 * `warn` is told of the first line that may name more hosts than were taken from it.
 */
export function parsePeersFile(text: string, path: string, warn?: (warning: string) => void): HostPort[] {
  const hosts = new Set<string>();
  const lines = contentLines(text);
  // PBS and LSF repeat a host once for each of its cores.
  const [seenLines, seenFields] = [new Set<string>(), new Set<string>()];
  let expanded = 0;
  let warning: string | undefined;
  for (const { number, content } of lines) {
    if (seenLines.has(content)) continue;
    seenLines.add(content);
    const location = `${path}:${number}`;
    const { chosen, unsure } = withLocation(location, () => chooseHosts(content, lines.length === 1));
    if (unsure.length > 0)
      warning ??= `${escapeControls(location)}: Ignored ${quoted(unsure.join(" "))} after the host. If these are hosts too, put each on its own line.`;
    for (const field of chosen) {
      if (seenFields.has(field)) continue;
      seenFields.add(field);
      const found = withLocation(location, () => hostsIn(field));
      for (const host of found) hosts.add(host);
      expanded += found.length;
      if (hosts.size > limits.nodes || expanded > 8 * limits.nodes)
        throw new ChatError("too_large", `${escapeControls(path)} names more than ${limits.nodes} hosts.`);
    }
  }
  if (warning) warn?.(warning);
  return [...hosts].filter(canBePeer).map((host) => ({ host, port: defaultPort }));
}

import { ChatError } from "../../errors.js";
import { defaultPort, limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { parseHostPorts } from "../../text/hostlist.js";
import { withLocation } from "./errors.js";
import { contentLines } from "./text-file.js";

/** The field ends at the first space that is neither in brackets nor next to a comma. */
function firstField(line: string): string {
  return /^(?:\[[^\]]*\]?|\s*,\s*|\S)+/.exec(line)?.[0] ?? "";
}

/** Removes what MPI adds to a host: the slot count in `host:4`, Hydra's `host:4:ifhn=...`, and Open MPI's `user@`. */
function stripMpiSyntax(field: string): string {
  const isBareIpv6 = /^(?:[0-9a-f:]*::|(?:[0-9a-f]{1,4}:){7})[0-9a-f:.]*(?:%[\w.-]+)?$/i.test(field);
  if (isBareIpv6) return field;
  return field.replace(/^[^@]+@/, "").replace(/(\[[^\]]*\]?)|:\d+(?::[a-z]+=[^,]*)?(?=\s*,|$)/g, "$1");
}

/** Lists the hosts in a host file, without repeats. All of them get the default port. */
export function parsePeersFile(text: string, path: string): HostPort[] {
  const hosts = new Set<string>();
  // PBS and LSF repeat a host once for each of its cores.
  const seen = new Set<string>();
  let expanded = 0;
  for (const { number, content } of contentLines(text)) {
    const field = firstField(content.slice(0, limits.configLineLength));
    if (seen.has(field)) continue;
    seen.add(field);
    const found = withLocation(`${path}:${number}`, () => {
      if (field.length < limits.configLineLength) return parseHostPorts(stripMpiSyntax(field), defaultPort);
      throw new ChatError("too_large", `The line is longer than ${limits.configLineLength} characters.`);
    });
    for (const { host } of found) hosts.add(host);
    expanded += found.length;
    if (hosts.size > limits.nodes || expanded > 8 * limits.nodes) {
      throw new ChatError("too_large", `${escapeControls(path)} names more than ${limits.nodes} hosts.`);
    }
  }
  return [...hosts].map((host) => ({ host, port: defaultPort }));
}

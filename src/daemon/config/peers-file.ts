import { ChatError } from "../../errors.js";
import { defaultPort, limits } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import type { HostPort } from "../../text/host-port.js";
import { parseHostPorts } from "../../text/hostlist.js";
import { at, contentLines } from "./text-file.js";

/** Up to the first space that is neither in brackets nor next to a comma. */
function firstField(line: string): string {
  return /^(?:\[[^\]]*\]?|\s*,\s*|\S)+/.exec(line)?.[0] ?? "";
}

/** MPI's `host:4` counts slots, and Hydra's `host:4:ifhn=...` goes on from there. Open MPI allows `user@host`. */
function hostsOf(field: string): string {
  const isBareIpv6 = /^(?:[0-9a-f:]*::|(?:[0-9a-f]{1,4}:){7})[0-9a-f:.]*(?:%[\w.-]+)?$/i.test(field);
  if (isBareIpv6) return field;
  return field.replace(/^[^@]+@/, "").replace(/(\[[^\]]*\]?)|:\d+(?::[a-z]+=[^,]*)?(?=\s*,|$)/g, "$1");
}

/** The hosts of a host file, each once, on the default port. */
export function parsePeersFile(text: string, path: string): HostPort[] {
  const hosts = new Set<string>();
  // PBS and LSF repeat a host once for each of its cores.
  const seen = new Set<string>();
  let expanded = 0;
  for (const { number, content } of contentLines(text)) {
    const field = firstField(content.slice(0, limits.configLineLength));
    if (seen.has(field)) continue;
    seen.add(field);
    const found = at(`${path}:${number}`, () => {
      if (field.length < limits.configLineLength) return parseHostPorts(hostsOf(field), defaultPort);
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

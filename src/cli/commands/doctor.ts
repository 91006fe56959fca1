import { once } from "node:events";
import { connect } from "../../client/index.js";
import { codeOf, messageOf } from "../../errors.js";
import { createCheckServer } from "../../fabric/doctor/check-protocol.js";
import { type DaemonStatus, runDoctor } from "../../fabric/doctor/doctor.js";
import type { Finding, PortDetails } from "../../fabric/doctor/finding.js";
import { defaultPort } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { usageError } from "../shared/arguments.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import {
  explained,
  localAddressOf,
  localOption,
  parseHost,
  parsePeriodMs,
  parsePort,
  parseTos,
  tosOption,
} from "../shared/fabric-options.js";
import { paint, print, printJson, warn } from "../shared/output.js";
import { answered } from "../shared/timeouts.js";

const styles = { ok: "green", warn: "yellow", fail: "red" } as const;
const INDENT = " ".repeat(15);

function portLines({ kind, rate, mtu, interfaces, gids }: PortDetails): string[] {
  return [
    [kind, rate, mtu && `RDMA MTU ${mtu}`].filter(Boolean).join(", "),
    ...interfaces.map(
      ({ name, mtu, addresses }) =>
        `${name}, MTU ${mtu ?? "unknown"}: ${addresses.join(" ") || "no address"}`,
    ),
    ...gids.map(
      ({ index, gid, type }) =>
        `GID ${index}: ${gid}${kind === "RoCE" && type ? ` (${type.replace("IB/", "")})` : ""}`,
    ),
  ];
}

function printFinding({ status, check, text, remedy, port }: Finding): void {
  print(`${paint(styles[status], status.padEnd(4))}  ${check.padEnd(7)}  ${escapeControls(text)}`);
  if (remedy) print(INDENT + paint("bold", escapeControls(remedy)));
  for (const line of port ? portLines(port) : []) print(INDENT + paint("dim", escapeControls(line)));
}

/** The daemon's facts, or in words why there are none. */
async function askDaemon(
  socket: string | undefined,
  timeoutMs: number,
): Promise<DaemonStatus | { absent: boolean; reason: string }> {
  try {
    return await answered(
      connect({ socket }).then((client) => client.call("status", {})),
      timeoutMs,
    );
  } catch (error) {
    return {
      absent: codeOf(error) === "no_daemon" && socket === undefined,
      reason: messageOf(error).replaceAll("\n", " "),
    };
  }
}

async function answerChecks(port: number, host: string | undefined, tos: number | undefined, json: boolean) {
  const server = createCheckServer(({ remoteAddress: peer, device }) => {
    if (json) printJson({ peer, device });
    else print(`Answering ${peer} on ${device}.`);
  }, tos);
  server.listen(port, host, () => warn(`Answering \`rdma-chat doctor\` on RDMA port ${port}. Ctrl-C stops.`));
  await once(server, "close").catch((error: unknown) => {
    throw explained(error, null);
  });
}

export default defineCommand({
  operands: "[HOST]",
  details:
    "Checks devices, ports, addresses, permissions and memlock, and connects to itself. With HOST it also\n" +
    "exchanges a small and a full-size message with the daemon there. It exits 1 if a check fails.",
  options: {
    listen: { help: "answer other nodes' checks, where no daemon does" },
    port: { value: "N", short: "p", help: `the RDMA port (default: ${defaultPort})` },
    local: localOption,
    tos: tosOption,
    timeout: { value: "T", help: "how long each step may take (default: 10s)" },
    json: jsonOption,
  },
  examples: [
    "rdma-chat doctor",
    "rdma-chat doctor gpu02-ib",
    "rdma-chat doctor --listen",
    `rdma-chat doctor --json | jq 'select(.status != "ok")'`,
  ],
  async run({ operands: [target], options, socket }) {
    const timeoutMs = parsePeriodMs("--timeout", options.timeout ?? "10s");
    const tos = parseTos(options.tos);
    const endpoint = target === undefined ? undefined : parseHost(target, options.port, defaultPort);
    const localAddress =
      options.local === undefined ? undefined : localAddressOf(options.local, endpoint?.host);
    if (options.listen) {
      if (endpoint) throw usageError("doctor takes a HOST or --listen, not both.");
      return answerChecks(parsePort(options.port, defaultPort), localAddress, tos, options.json === true);
    }
    const needless = (["port", "local", "tos"] as const).find((name) => options[name] !== undefined);
    if (!endpoint && needless) throw usageError(`--${needless} needs a HOST or --listen.`);

    let failed = false;
    const daemon = () => askDaemon(socket, timeoutMs);
    for await (const finding of runDoctor({
      timeoutMs,
      daemon,
      remote: endpoint && { ...endpoint, localAddress, tos },
    })) {
      if (options.json) printJson(finding);
      else printFinding(finding);
      failed ||= finding.status === "fail";
    }
    const where = endpoint ? `from here to ${endpoint.host}` : "on this machine";
    if (!options.json)
      print(failed ? `\nA check failed: mend that, and run this again.` : `\nRDMA works ${where}.`);
    return failed ? 1 : 0;
  },
});

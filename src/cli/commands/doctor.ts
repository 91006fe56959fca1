import { once } from "node:events";
import { connect } from "../../client/index.js";
import { usageError } from "../../command-line.js";
import { codeOf, messageOf } from "../../errors.js";
import { createCheckServer } from "../../fabric/doctor/check-protocol.js";
import { type DaemonStatus, runDoctor } from "../../fabric/doctor/doctor.js";
import type { Finding, PortDetails } from "../../fabric/doctor/finding.js";
import { defaultPort } from "../../limits.js";
import { escapeControls } from "../../text/display.js";
import { defineCommand, jsonOption } from "../shared/command.js";
import {
  explainRdmaError,
  localAddressOf,
  localOption,
  parseHost,
  parsePort,
  parseTos,
  tosOption,
} from "../shared/fabric-options.js";
import { parseTimerMs } from "../shared/option-values.js";
import { paint, print, printJson, warn } from "../shared/output.js";
import { withDaemonTimeout } from "../shared/timeouts.js";

const styles = { ok: "green", warn: "yellow", fail: "red" } as const;
const indent = " ".repeat(15);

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
  if (remedy) print(indent + paint("bold", escapeControls(remedy)));
  for (const line of port ? portLines(port) : []) print(indent + paint("dim", escapeControls(line)));
}

/** Returns the daemon's status, or the reason why it could not be read. */
async function askDaemon(
  socket: string | undefined,
  timeoutMs: number,
): Promise<DaemonStatus | { absent: boolean; reason: string }> {
  try {
    return await withDaemonTimeout(
      connect({ socket, server: null }).then((client) => client.call("status", {})),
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
  server.listen(port, host, () =>
    warn(`Answering \`rdma-chat doctor\` on RDMA port ${port}. Press Ctrl-C to stop.`),
  );
  await once(server, "close").catch(async (error: unknown) => {
    throw await explainRdmaError(error, null);
  });
}

export default defineCommand({
  operands: "[HOST]",
  details:
    "It checks the devices, ports, addresses, permissions and memlock limit, and connects to itself. With HOST, " +
    "it also exchanges a small and a full-size message with the daemon there. It exits 1 if a check fails.",
  options: {
    listen: { help: "Answer other nodes' checks, on a node that runs no daemon." },
    port: { value: "N", short: "p", help: `Use this RDMA port (default: ${defaultPort}).` },
    local: localOption,
    tos: tosOption,
    timeout: { value: "T", help: "Allow this long for each step (default: 10s)." },
    json: jsonOption,
  },
  localOnly: "it checks this machine",
  examples: [
    "rdma-chat doctor",
    "rdma-chat doctor gpu02-ib",
    "rdma-chat doctor --listen",
    `rdma-chat doctor --json | jq 'select(.status != "ok")'`,
  ],
  async run({ operands: [target], options, daemon: { socket } }) {
    const timeoutMs = parseTimerMs("--timeout", options.timeout ?? "10s");
    const tos = parseTos(options.tos);
    const remote = target === undefined ? undefined : parseHost(target, options.port, defaultPort);
    const localAddress =
      options.local === undefined ? undefined : await localAddressOf(options.local, remote?.host);
    if (options.listen) {
      if (remote) throw usageError("doctor takes a HOST or --listen, not both.");
      return answerChecks(parsePort(options.port, defaultPort), localAddress, tos, options.json === true);
    }
    const misplaced = (["port", "local", "tos"] as const).find((name) => options[name] !== undefined);
    if (!remote && misplaced) throw usageError(`--${misplaced} needs a HOST or --listen.`);

    let failed = false;
    const daemon = () => askDaemon(socket, timeoutMs);
    for await (const finding of runDoctor({
      timeoutMs,
      daemon,
      remote: remote && { ...remote, localAddress, tos },
    })) {
      if (options.json) printJson(finding);
      else printFinding(finding);
      failed ||= finding.status === "fail";
    }
    const where = remote ? `from here to ${remote.host}` : "on this machine";
    if (!options.json)
      print(failed ? `\nA check failed. Fix it, then run this command again.` : `\nRDMA works ${where}.`);
    return failed ? 1 : 0;
  },
});

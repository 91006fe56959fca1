import { ChatError } from "../../errors.js";
import { PINGPONG, probePingpong } from "../../fabric/probes/pingpong.js";
import { ProbeError, type ProbeOptions, type ProbeResult } from "../../fabric/probes/probe.js";
import { probeRping, RPING } from "../../fabric/probes/rping.js";
import { formatBytes, formatDuration } from "../../text/units.js";
import { parseWhole, usageError } from "../shared/arguments.js";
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
import { print, printJson, warn } from "../shared/output.js";

const defaults = { rping: { ...RPING, count: 100 }, pingpong: { ...PINGPONG, minBytes: 1 } };
const pingpongOnly = ["device", "device-port", "gid-index", "mtu"] as const;

function printResult(name: string, result: ProbeResult): void {
  const { peer, device, exchanges, sizeBytes, minUs, medianUs, p99Us, exchangesPerSecond, bytesPerSecond } =
    result;
  print(
    `${name} with ${peer} on ${device} works: ${exchanges} ${exchanges === 1 ? "exchange" : "exchanges"} of ${sizeBytes} bytes.`,
  );
  if (bytesPerSecond === null) return;
  print(`latency  min ${minUs} µs, median ${medianUs} µs, p99 ${p99Us} µs for a whole exchange`);
  print(`rate     ${exchangesPerSecond} exchanges/s, ${formatBytes(bytesPerSecond)}/s`);
}

export default defineCommand({
  operands: "rping|pingpong [HOST]",
  details:
    "With HOST it is the client, and without it the server for one client. It exits 0 if the exchange worked.\n" +
    "For pingpong, count, size and MTU must be the same on both sides; the defaults are the stock tool's.",
  options: {
    count: {
      value: "N",
      short: "n",
      help: "exchanges (default: rping 100, pingpong 1000); an rping server follows its client",
    },
    size: { value: "BYTES", short: "s", help: "of each message (default: rping 64, pingpong 4096)" },
    port: {
      value: "N",
      short: "p",
      help: `default: rping ${RPING.port} (RDMA), pingpong ${PINGPONG.port} (TCP)`,
    },
    local: localOption,
    tos: tosOption,
    timeout: {
      value: "T",
      help: "exit 4 after this much silence (default: 10s, but a server waits for its client)",
    },
    device: {
      value: "NAME",
      short: "d",
      help: "pingpong: the RDMA device (default: the one that has the TCP address)",
    },
    "device-port": { value: "N", short: "i", help: "pingpong: the device's port" },
    "gid-index": {
      value: "N",
      short: "g",
      help: "pingpong: the local GID (default: on RoCE, a v2 one that fits)",
    },
    mtu: { value: "BYTES", short: "m", help: `pingpong: the path MTU (default: ${PINGPONG.mtu})` },
    json: jsonOption,
  },
  examples: [
    "rdma-chat probe rping                # there: rping -c -a THIS_NODE -C 10 -V",
    "rdma-chat probe rping gpu02-ib       # there, first: rping -s",
    "rdma-chat probe pingpong             # there: ibv_rc_pingpong -g 1 THIS_NODE",
    "rdma-chat probe pingpong gpu02-ib    # there, first: ibv_rc_pingpong -g 1",
  ],
  async run({ operands: [name, target], options }) {
    const probe = name === "rping" ? "rping" : "pingpong";
    const usual = defaults[probe];
    const misplaced = probe === "rping" && pingpongOnly.find((flag) => options[flag] !== undefined);
    if (misplaced)
      throw usageError(`--${misplaced} is for pingpong only. For rping, --local picks the device.`);
    const whole = (
      flag: "count" | "size" | "device-port" | "gid-index" | "mtu",
      least: number,
      most?: number,
    ) => {
      const text = options[flag];
      return text === undefined ? undefined : parseWhole(`--${flag}`, text, least, most);
    };
    const { host, port } =
      target === undefined
        ? { host: null, port: parsePort(options.port, usual.port) }
        : parseHost(target, options.port, usual.port);
    const timeoutMs = parsePeriodMs("--timeout", options.timeout ?? "10s");
    const common: ProbeOptions = {
      host,
      port,
      count: whole("count", 1) ?? usual.count,
      sizeBytes: whole("size", usual.minBytes, usual.maxBytes) ?? usual.sizeBytes,
      tos: parseTos(options.tos),
      localAddress: options.local === undefined ? undefined : localAddressOf(options.local, host),
      timeoutMs,
      waitMs: options.timeout === undefined ? undefined : timeoutMs,
      onListening: () =>
        warn(`Waiting for ${probe === "rping" ? "rping on RDMA" : "ibv_rc_pingpong on TCP"} port ${port}.`),
    };
    const mtu = whole("mtu", 256, 4096) ?? PINGPONG.mtu;
    if (!Number.isInteger(Math.log2(mtu)))
      throw usageError(`--mtu takes 256, 512, 1024, 2048 or 4096, not ${mtu}.`);
    const choice = {
      device: options.device,
      devicePort: whole("device-port", 1, 255),
      gidIndex: whole("gid-index", 0, 65_535),
    };
    try {
      const result = await (probe === "rping"
        ? probeRping(common)
        : probePingpong({ ...common, ...choice, mtu }));
      if (options.json) printJson({ probe, role: host === null ? "server" : "client", ...result });
      else printResult(probe, result);
    } catch (error) {
      if (error instanceof Error && ["AbortError", "TimeoutError"].includes(error.name))
        throw new ChatError("timeout", `No client came within ${formatDuration(timeoutMs)}.`);
      if (error instanceof ProbeError && error.code === "timeout")
        throw new ChatError("timeout", error.message);
      throw explained(error, host);
    }
  },
});

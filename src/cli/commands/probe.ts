import { usageError } from "../../command-line.js";
import { ChatError } from "../../errors.js";
import { PINGPONG, probePingpong } from "../../fabric/probes/pingpong.js";
import { ProbeError, type ProbeOptions, type ProbeResult } from "../../fabric/probes/probe.js";
import { probeRping, RPING } from "../../fabric/probes/rping.js";
import { formatBytes, formatDuration } from "../../text/units.js";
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
import { parseInteger, parseTimerMs } from "../shared/option-values.js";
import { print, printJson, warn } from "../shared/output.js";

const defaults = { rping: { ...RPING, count: 100 }, pingpong: { ...PINGPONG, minBytes: 1 } };
const pingpongOnly = ["device", "device-port", "gid-index", "pkey-index", "mtu"] as const;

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
    "With HOST it acts as the client. Without HOST it acts as the server for one client. It exits 0 if the " +
    "exchange worked. For pingpong, the count, size and MTU must be the same on both sides. Their defaults " +
    "are those of the stock tool.",
  options: {
    count: {
      value: "N",
      short: "n",
      help: "Make N exchanges (default: 100 for rping, 1000 for pingpong). An rping server follows its client.",
    },
    size: {
      value: "BYTES",
      short: "s",
      help: "Send messages of this size (default: 64 for rping, 4096 for pingpong).",
    },
    port: {
      value: "N",
      short: "p",
      help: `Use this port (default: RDMA port ${RPING.port} for rping, TCP port ${PINGPONG.port} for pingpong).`,
    },
    local: localOption,
    tos: tosOption,
    timeout: {
      value: "T",
      help: "Exit 4 after this much silence (default: 10s). By default a server waits for its client without limit.",
    },
    device: {
      value: "NAME",
      short: "d",
      help: "For pingpong, use this RDMA device (default: the one that has the TCP address).",
    },
    "device-port": { value: "N", short: "i", help: "For pingpong, use this port of the device." },
    "gid-index": {
      value: "N",
      short: "g",
      help: "For pingpong, use this local GID (default on RoCE: a matching RoCE v2 GID).",
    },
    "pkey-index": {
      value: "N",
      help: "For pingpong, use the InfiniBand partition at this index of the port's P_Key table (default: 0).",
    },
    mtu: { value: "BYTES", short: "m", help: `For pingpong, use this path MTU (default: ${PINGPONG.mtu}).` },
    json: jsonOption,
  },
  localOnly: "it uses this machine's RDMA ports",
  examples: [
    "rdma-chat probe rping                # peer: rping -c -a THIS_NODE -C 10 -V",
    "rdma-chat probe rping gpu02-ib       # peer, first: rping -s",
    "rdma-chat probe pingpong             # peer: ibv_rc_pingpong -g 1 THIS_NODE",
    "rdma-chat probe pingpong gpu02-ib    # peer, first: ibv_rc_pingpong -g 1",
  ],
  async run({ operands: [name, target], options }) {
    const probe = name === "rping" ? "rping" : "pingpong";
    const probeDefaults = defaults[probe];
    const misplaced = probe === "rping" && pingpongOnly.find((flag) => options[flag] !== undefined);
    if (misplaced)
      throw usageError(`--${misplaced} is for pingpong only. For rping, --local picks the device.`);
    const integerOption = (
      flag: "count" | "size" | "device-port" | "gid-index" | "pkey-index" | "mtu",
      min: number,
      max?: number,
    ) => {
      const text = options[flag];
      return text === undefined ? undefined : parseInteger(`--${flag}`, text, min, max);
    };
    const { host, port } =
      target === undefined
        ? { host: null, port: parsePort(options.port, probeDefaults.port) }
        : parseHost(target, options.port, probeDefaults.port);
    const timeoutMs = parseTimerMs("--timeout", options.timeout ?? "10s");
    const common: ProbeOptions = {
      host,
      port,
      count: integerOption("count", 1) ?? probeDefaults.count,
      sizeBytes:
        integerOption("size", probeDefaults.minBytes, probeDefaults.maxBytes) ?? probeDefaults.sizeBytes,
      tos: parseTos(options.tos),
      localAddress: options.local === undefined ? undefined : await localAddressOf(options.local, host),
      timeoutMs,
      waitMs: options.timeout === undefined ? undefined : timeoutMs,
      onListening: () =>
        warn(`Waiting for ${probe === "rping" ? "rping on RDMA" : "ibv_rc_pingpong on TCP"} port ${port}.`),
    };
    const mtu = integerOption("mtu", 256, 4096) ?? PINGPONG.mtu;
    if (!Number.isInteger(Math.log2(mtu)))
      throw usageError(`--mtu takes 256, 512, 1024, 2048 or 4096, not ${mtu}.`);
    const choice = {
      device: options.device,
      devicePort: integerOption("device-port", 1, 255),
      gidIndex: integerOption("gid-index", 0, 65_535),
      pkeyIndex: integerOption("pkey-index", 0, 65_535),
    };
    try {
      const result = await (probe === "rping"
        ? probeRping(common)
        : probePingpong({ ...common, ...choice, mtu }));
      if (options.json) printJson({ probe, role: host === null ? "server" : "client", ...result });
      else printResult(probe, result);
    } catch (error) {
      if (error instanceof Error && ["AbortError", "TimeoutError"].includes(error.name))
        throw new ChatError("timeout", `No client connected within ${formatDuration(timeoutMs)}.`);
      if (error instanceof ProbeError && error.code === "timeout")
        throw new ChatError("timeout", error.message);
      throw await explainRdmaError(error, host);
    }
  },
});

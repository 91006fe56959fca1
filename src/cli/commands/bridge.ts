import { usageError } from "../../command-line.js";
import type { BridgeLogger } from "../../integrations/nats/logger.js";
import { limits } from "../../limits.js";
import { formatTarget, isNodeName, parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { defineCommand } from "../shared/command.js";
import { natsOptions, parseNatsOptions } from "../shared/nats-options.js";
import { parseInteger } from "../shared/option-values.js";
import { continueIfStdoutCloses, printJson, warn } from "../shared/output.js";
import { stopSignal } from "../shared/stop-signal.js";

function parseRooms(operands: string[]): string[] {
  const rooms = operands.map((operand) => {
    const target = parseTarget(operand);
    if (target.kind !== "room") {
      throw usageError(`${quoted(operand)} is not a room, and direct messages never leave a cluster.`);
    }
    if (operand.includes(",") && !operand.startsWith("#")) {
      throw usageError(
        `Put spaces between rooms. For one room with a comma, write ${quoted(`#${operand}`)}.`,
      );
    }
    return formatTarget(target);
  });
  const distinct = [...new Set(rooms)];
  if (distinct.length > limits.bridgeRooms)
    throw usageError(`One bridge can share at most ${limits.bridgeRooms} rooms.`);
  return distinct;
}

function parseCluster(text: string | undefined): string {
  if (!text)
    throw usageError(
      "Name this cluster, as in --cluster east. The other clusters show that name beside each message.",
    );
  if (isNodeName(text.toLowerCase())) return text.toLowerCase();
  throw usageError(
    `${quoted(text)} is not a cluster name. Use 1 to ${limits.nodeNameLength} letters, digits, dots, dashes or underscores.`,
  );
}

function parseStream(text = "rdma-chat"): string {
  if (/^[a-z0-9][\w-]{0,63}$/i.test(text)) return text;
  throw usageError(
    `${quoted(text)} is not a stream name. Use 1 to 64 letters, digits, dashes or underscores.`,
  );
}

export default defineCommand({
  operands: "ROOM...",
  details:
    "Run one bridge in each cluster, as root, as the daemon's user, or as a user named by --import-user. " +
    "It shares the rooms' stored messages and all new ones, including edits and deletes.",
  options: {
    cluster: { value: "NAME", help: "Set the name by which the other clusters know this one." },
    ...natsOptions,
    stream: {
      value: "NAME",
      help: "Use this stream, whose name also starts its subjects (default: rdma-chat).",
    },
    replicas: {
      value: "N",
      help: "Create a missing stream with N replicas (default: as many as NATS can place, up to 3).",
    },
    json: { help: "Log to stdout, one JSON object per line." },
  },
  localOnly: "a token cannot import messages",
  examples: [
    "rdma-chat bridge --nats nats://nats1:4222 --cluster east ops alerts",
    "rdma-chat bridge --nats tls://nats1,tls://nats2 --creds east.creds --cluster east ops",
  ],
  async run({ operands, options, daemon: { socket } }) {
    const settings = {
      rooms: parseRooms(operands),
      nats: parseNatsOptions(options),
      cluster: parseCluster(options.cluster),
      stream: parseStream(options.stream),
      replicas:
        options.replicas === undefined ? undefined : parseInteger("--replicas", options.replicas, 1, 5),
    };
    const logger: BridgeLogger = options.json
      ? (event) => printJson({ time: new Date().toISOString(), ...event })
      : ({ msg }) => warn(msg);
    continueIfStdoutCloses();
    const stopped = stopSignal().then(() => 0);
    const { runBridge } = await import("../../integrations/nats/bridge.js");
    return Promise.race([stopped, runBridge({ ...settings, socket, logger })]);
  },
});

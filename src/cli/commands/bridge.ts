import type { Log } from "../../integrations/nats/log.js";
import { limits } from "../../limits.js";
import { formatTarget, isNodeName, parseTarget } from "../../protocol/model/names.js";
import { quoted } from "../../text/display.js";
import { parseWhole, usageError } from "../shared/arguments.js";
import { defineCommand } from "../shared/command.js";
import { natsAccess, natsOptions } from "../shared/nats-options.js";
import { outliveReader, printJson, warn } from "../shared/output.js";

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
    throw usageError(`One bridge shares up to ${limits.bridgeRooms} rooms.`);
  return distinct;
}

function parseCluster(text: string | undefined): string {
  if (!text)
    throw usageError("Name this cluster, as in --cluster east. The others show it beside each message.");
  if (isNodeName(text.toLowerCase())) return text.toLowerCase();
  throw usageError(
    `${quoted(text)} is not a cluster name: use 1 to ${limits.nodeNameLength} letters, digits, dots, dashes or underscores.`,
  );
}

function parseStream(text = "rdma-chat"): string {
  if (/^[a-z0-9][\w-]{0,63}$/i.test(text)) return text;
  throw usageError(
    `${quoted(text)} is not a stream name: use 1 to 64 letters, digits, dashes or underscores.`,
  );
}

export default defineCommand({
  operands: "ROOM...",
  details:
    "Run one bridge in each cluster, as root, the daemon's user or one of its import-users.\n" +
    "It shares the rooms' stored messages and all new ones, with their edits and deletes.",
  options: {
    cluster: { value: "NAME", help: "what the other clusters call this one" },
    ...natsOptions,
    stream: { value: "NAME", help: "the stream, and the first level of its subjects (default: rdma-chat)" },
    replicas: { value: "N", help: "for a stream that has to be made (default: 3 in a NATS cluster, else 1)" },
    json: { help: "log one JSON object a line, on stdout" },
  },
  examples: [
    "rdma-chat bridge --nats nats://nats1:4222 --cluster east ops alerts",
    "rdma-chat bridge --nats tls://nats1,tls://nats2 --creds east.creds --cluster east ops",
  ],
  async run({ operands, options, socket }) {
    const settings = {
      rooms: parseRooms(operands),
      nats: natsAccess(options),
      cluster: parseCluster(options.cluster),
      stream: parseStream(options.stream),
      replicas: options.replicas === undefined ? undefined : parseWhole("--replicas", options.replicas, 1, 5),
    };
    const log: Log = options.json
      ? (event) => printJson({ time: new Date().toISOString(), ...event })
      : ({ msg }) => warn(msg);
    outliveReader();
    const stopped = new Promise<number>((resolve) => {
      for (const signal of ["SIGINT", "SIGTERM"]) process.once(signal, () => resolve(0));
    });
    const { runBridge } = await import("../../integrations/nats/bridge.js");
    return Promise.race([stopped, runBridge({ ...settings, socket, log })]);
  },
});

import assert from "node:assert";
import { jetstreamManager } from "@nats-io/jetstream";
import { ChatError, connect } from "../../client/index.js";
import { messageOf } from "../../errors.js";
import { AttemptRunner, requestTimeoutMs } from "./attempt.js";
import { connectNats, type NatsAccess, watchConnection } from "./connection.js";
import { exportRoom } from "./export.js";
import { checkMayImport, importRoom } from "./import.js";
import type { BridgeLogger } from "./logger.js";
import { untilRefused } from "./refusals.js";
import { retryWithBackoff } from "./retry.js";
import { StreamSetup } from "./stream.js";
import type { SharedRoom } from "./subjects.js";

export interface BridgeOptions {
  socket: string | undefined;
  nats: NatsAccess;
  stream: string;
  replicas: number | undefined;
  cluster: string;
  /** Each name includes its #. */
  rooms: string[];
  logger: BridgeLogger;
}

/** Fails at once if there is no daemon or this user may not import, so that the bridge does not retry for ever. */
async function checkDaemon(socket: string | undefined, firstRoom: SharedRoom) {
  const daemon = await connect({ socket, server: null });
  try {
    const { node } = await daemon.call("status", {});
    await checkMayImport(daemon, firstRoom);
    return { node, socket: daemon.socket };
  } finally {
    daemon.close();
  }
}

/** Shares the rooms until the process ends. It keeps no state, so it may be killed at any moment. */
export async function runBridge(options: BridgeOptions): Promise<never> {
  const { stream, cluster, rooms, replicas, logger } = options;
  const sharedRooms = rooms.map((room) => ({ stream, cluster, room }));
  assert(sharedRooms[0], "a bridge has at least one room");
  const { node, socket } = await checkDaemon(options.socket, sharedRooms[0]);
  const nats = await connectNats(options.nats, `rdma-chat bridge of ${cluster}`, logger);
  logger({ level: "info", event: "connected", msg: `Connected to NATS at ${nats.getServer()}.` });
  const manager = await jetstreamManager(nats, { checkAPI: false, timeout: requestTimeoutMs });
  const setup = new StreamSetup(nats, manager, { node, replicas, logger });
  const attempts = new AttemptRunner({ socket, nats, manager, setup, logger });
  void watchConnection(nats, logger, () => attempts.abortAll(new Error("the connection to NATS was lost")));

  // A refusal ends the bridge only here. Later it may concern one room, and the others have to carry on.
  const prepareAll = untilRefused(async () => {
    for (const shared of sharedRooms) await setup.prepare(shared);
  });
  await retryWithBackoff(`use the stream ${stream}`, logger, prepareAll);
  logger({
    level: "info",
    event: "ready",
    msg: `Sharing ${rooms.join(", ")} as ${cluster}, through the stream ${stream}.`,
  });
  const loops = sharedRooms.flatMap((shared) => [
    retryWithBackoff(`export ${shared.room}`, logger, (onProgress) =>
      attempts.run(shared, exportRoom, onProgress),
    ),
    retryWithBackoff(`import ${shared.room}`, logger, (onProgress) =>
      attempts.run(shared, importRoom, onProgress),
    ),
  ]);
  const reason = await Promise.race([nats.closed(), ...loops]);
  throw new ChatError(
    "unreachable",
    `NATS closed the connection permanently: ${messageOf(reason ?? "no reason given")}.`,
  );
}

import { jetstream, jetstreamManager } from "@nats-io/jetstream";
import { ChatError, connect } from "../../client/index.js";
import { messageOf } from "../../errors.js";
import { exportRoom } from "./export.js";
import { checkMayImport, importRoom } from "./import.js";
import type { Log } from "./log.js";
import { connectNats, type NatsAccess, reportStatus } from "./nats.js";
import { keepTrying } from "./retry.js";
import type { Route } from "./route.js";
import { StreamSetup } from "./stream.js";
import type { Share } from "./subjects.js";

export interface BridgeOptions {
  socket: string | undefined;
  nats: NatsAccess;
  stream: string;
  replicas: number | undefined;
  cluster: string;
  /** Each with its #. */
  rooms: string[];
  log: Log;
}

const requestMs = 5000;

/** Finds the daemon, and fails at once if there is none or this user may not import. */
async function meetDaemon(socket: string | undefined, shares: Share[]) {
  const daemon = await connect({ socket });
  try {
    const { node } = await daemon.call("status", {});
    for (const share of shares.slice(0, 1)) await checkMayImport(daemon, share);
    return { node, socket: daemon.socket };
  } finally {
    daemon.close();
  }
}

/** Shares the rooms until the process ends. It keeps no state, so it may be killed at any moment. */
export async function runBridge(options: BridgeOptions): Promise<never> {
  const { stream, cluster, rooms, replicas, log } = options;
  const shares = rooms.map((room) => ({ stream, cluster, room }));
  const { node, socket } = await meetDaemon(options.socket, shares);
  const nats = await connectNats(options.nats, `rdma-chat bridge of ${cluster}`, log);
  log({ level: "info", event: "connected", msg: `Connected to NATS at ${nats.getServer()}.` });
  const manager = await jetstreamManager(nats, { checkAPI: false, timeout: requestMs });
  const setup = new StreamSetup(nats, manager, { node, replicas, log });
  const tries = new Set<AbortController>();
  void reportStatus(nats, log, () => {
    for (const attempt of tries) attempt.abort(new Error("the NATS server went away"));
  });

  const travel = async (share: Share, direction: (route: Route) => Promise<void>, working: () => void) => {
    const daemon = await connect({ socket });
    const attempt = new AbortController();
    const { signal } = attempt;
    const aborted = new Promise<never>((_, reject) => {
      signal.addEventListener("abort", () => {
        // Were the client to redial, a later import could overtake the ones that failed.
        daemon.close();
        reject(signal.reason);
      });
    });
    daemon.on("disconnect", (reason) => attempt.abort(reason));
    tries.add(attempt);
    const surroundings = {
      share,
      daemon,
      jetstream: jetstream(nats, { timeout: requestMs }),
      manager,
      log,
      signal,
      working,
    };
    try {
      await Promise.race([
        aborted,
        setup.prepare(share).then((prepared) => direction({ ...surroundings, ...prepared })),
      ]);
    } finally {
      tries.delete(attempt);
      attempt.abort();
    }
  };

  await keepTrying(`use the stream ${stream}`, log, async () => {
    for (const share of shares) await setup.prepare(share);
  });
  log({
    level: "info",
    event: "ready",
    msg: `Sharing ${rooms.join(", ")} as ${cluster}, through the stream ${stream}.`,
  });
  const loops = shares.flatMap((share) => [
    keepTrying(`export ${share.room}`, log, (working) => travel(share, exportRoom, working)),
    keepTrying(`import ${share.room}`, log, (working) => travel(share, importRoom, working)),
  ]);
  const reason = await Promise.race([nats.closed(), ...loops]);
  throw new ChatError(
    "unreachable",
    `NATS closed the connection for good: ${messageOf(reason ?? "no reason given")}.`,
  );
}

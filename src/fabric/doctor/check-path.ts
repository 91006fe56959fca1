// The checks that use the network. Each makes a connection, and exchanges a small and a full-size message.
import { once } from "node:events";
import { isIP } from "node:net";
import { connect, RdmaError, resolveRoute } from "../../rdma/index.js";
import { formatBytes, formatDuration } from "../../text/units.js";
import { counterDeltas, sampleCounters } from "../inventory/counters.js";
import { portName } from "../inventory/ports.js";
import { localMachine } from "../inventory/sysfs.js";
import { CHECK_GREETING, createCheckServer, FILLER_BYTES, isGreeting, readReply } from "./check-protocol.js";
import { diagnose, mtuRemedy } from "./diagnosis.js";
import { type Fault, type Finding, faultFinding, okFinding } from "./finding.js";

export interface PathOptions {
  host: string;
  port: number;
  localAddress?: string;
  tos?: number;
  /** The time limit for each step. */
  timeoutMs: number;
}

const elapsedSince = (startMs: number) => formatDuration(Math.ceil(performance.now() - startMs));

function replyFault(peer: string, reply: Buffer | "ended" | "silent"): Fault {
  if (reply === "silent") {
    return {
      code: "no-reply",
      cause: `The adapter of ${peer} accepted the message, but no program replied. Either the daemon is stuck, or the program there is not rdma-chat.`,
      remedy:
        "On that node, run `rdma-chat status`. To see which program has the port, run `rdma resource show cm_id`.",
    };
  }
  return {
    code: "not-rdma-chat",
    cause: `Something that is not rdma-chat is on ${peer}: it ${reply === "ended" ? "hung up" : "gave a wrong reply"}.`,
    remedy: "Check the port. On that node, `rdma resource show cm_id` names the program.",
  };
}

/** Connects and exchanges both messages. It stops after the first failure. */
async function* exchange(options: PathOptions, netdev: string | undefined): AsyncGenerator<Finding> {
  const { host, port, timeoutMs } = options;
  const peer = `${host} port ${port}`;
  let step: Finding["check"] = "connect";
  const mtuFault = {
    code: "mtu",
    cause:
      "Small messages arrive, but full-size ones do not. Either the MTUs differ along the path, or the path loses many packets.",
    remedy: await mtuRemedy(netdev, localMachine),
  };
  const socket = connect(options).on("error", () => {});
  try {
    let startMs = performance.now();
    await once(socket, "connect");
    yield okFinding(step, `Connected to ${peer} in ${elapsedSince(startMs)}.`);

    step = "small";
    startMs = performance.now();
    socket.write(CHECK_GREETING);
    const reply = await readReply(socket, CHECK_GREETING.length, timeoutMs);
    if (!isGreeting(reply)) return yield faultFinding(step, replyFault(peer, reply));
    yield okFinding(step, `${CHECK_GREETING.length} bytes went there and back in ${elapsedSince(startMs)}.`);

    step = "full";
    startMs = performance.now();
    socket.write(Buffer.alloc(FILLER_BYTES));
    // If only the return path drops packets, the other side gives up, and this side sees the stream end.
    if (typeof (await readReply(socket, FILLER_BYTES, timeoutMs)) === "string")
      return yield faultFinding(step, mtuFault);
    yield okFinding(step, `${formatBytes(FILLER_BYTES)} went there and back in ${elapsedSince(startMs)}.`);
  } catch (error) {
    const dropped = step === "full" && error instanceof RdmaError && error.code !== "EDEVICEREMOVED";
    yield faultFinding(step, dropped ? mtuFault : await diagnose(error, host));
  } finally {
    socket.destroy();
  }
}

export async function* checkHost(options: PathOptions): AsyncGenerator<Finding> {
  const { host } = options;
  const route = await resolveRoute(options).catch((error: unknown) => diagnose(error, host));
  if ("cause" in route) return yield faultFinding("route", route);
  const isRoutePort = ({ device, port }: { device: string; port: number }) =>
    device === route.device && port === route.devicePort;
  const netdev = Object.entries(localMachine.interfaces()).find(([, all]) =>
    all?.some(({ address }) => address === route.localAddress),
  )?.[0];
  const hostLabel = isIP(host) ? host : `${host} (${route.remoteAddress})`;
  const routePortName = portName({ device: route.device, port: route.devicePort });
  yield okFinding("route", `${hostLabel} is reached through ${routePortName}, from ${route.localAddress}.`);

  const [before] = await sampleCounters({ filter: isRoutePort });
  for await (const finding of exchange(options, netdev ?? before?.netdev ?? undefined)) {
    yield finding;
    if (finding.status === "fail") return;
  }
  const [after] = await sampleCounters({ filter: isRoutePort });
  // A healthy InfiniBand port waits to send whenever it is busy.
  const increased =
    before && after
      ? counterDeltas(before, after).counters.filter(
          ({ name, trouble, value }) => trouble && value && name !== "sendWaits",
        )
      : [];
  if (increased.length === 0) return;
  const cause = `During the check, these counters of ${routePortName} rose (they cover all programs): ${increased.map(({ label, value }) => `${label} ${value}`).join(", ")}.`;
  yield faultFinding(
    "loss",
    { code: "loss", cause, remedy: "Run `rdma-chat counters --watch` to see whether they keep rising." },
    "warn",
  );
}

/** Tests a real connection between two local addresses, which may be the same. It needs no other node. */
export async function checkSelf(address: string, timeoutMs: number, from = address): Promise<Finding> {
  const server = createCheckServer();
  try {
    await once(server.listen(0, address), "listening");
    const port = server.address()?.port ?? 0;
    for await (const finding of exchange({ host: address, localAddress: from, port, timeoutMs }, undefined))
      if (finding.status === "fail") return { ...finding, check: "self" };
    return okFinding(
      "self",
      `A connection from ${from} to ${from === address ? "itself" : address} carried a small and a full-size message.`,
    );
  } catch (error) {
    return faultFinding("self", await diagnose(error, null));
  } finally {
    server.close();
  }
}
